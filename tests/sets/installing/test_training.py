"""Playground as it comes, in the venv that `install` built from PyPI."""

import re

import pytest

from support.project import QUICK_TO_COMPILE

pytestmark = pytest.mark.wheels

FIRST_LINE = "from mujoco_playground import registry; registry.load('CartpoleBalance')"
# The last of a repeated flag counts. The printed sizes would take minutes on two cores.
SMALLER = "--num_timesteps 1 --num_evals 1 --episode_length 8 --unroll_length 2"
# The trainer compiles its physics several times. The `ppo` stage's test trains on the cartpole.
SMALLER += " --env_name PendulumSwingup"


@pytest.fixture(autouse=True)
def _as_a_user_has_it(project):
    for name in ("WHEELPROOF_DEFAULTS", "DISPLAY"):
        project.env.pop(name, None)


def test_playgrounds_first_line_works_thanks_to_the_defaults(project, jax_venv):
    python = jax_venv / "bin/python"
    project.call(python, "-c", FIRST_LINE, status=0)
    plain = project.call(python, "-c", FIRST_LINE, status=1, WHEELPROOF_DEFAULTS="off")
    assert "AttributeError" in plain.stderr


def test_the_printed_command_trains_with_the_stock_trainer(project, jax_venv):
    printed = jax_venv.with_name(f"{jax_venv.name}.txt").read_text()
    assert "It computes on its device" in printed
    commands = printed[printed.index("source ") :].strip()
    assert "--env_name CartpoleBalance " in commands
    done = project.call(
        "bash", "-ec", f"{commands} {SMALLER}", status=0, timeout=900, **QUICK_TO_COMPILE
    )
    assert re.search(r"^[1-9]\d*: reward=\d", done.stdout, re.MULTILINE)
    assert list(project.root.glob("logs/PendulumSwingup-*/checkpoints/0*"))


def test_pip_installs_into_the_active_venv(project, jax_venv):
    where = project.call("bash", "-c", 'source "$0"/bin/activate; pip --version', jax_venv).stdout
    assert str(jax_venv) in where
