"""Playground as it comes, in the venv that `install` built from PyPI."""

import os
import re

import numpy as np
import pytest

from support.project import QUICK_TO_COMPILE
from wheelproof.sets.installing.contents import stamps

pytestmark = pytest.mark.wheels

FIRST_LINE = "from mujoco_playground import registry; registry.load('CartpoleBalance')"


@pytest.fixture(autouse=True)
def _as_a_user_has_it(project):
    for name in ("WHEELPROOF_DEFAULTS", "DISPLAY"):
        project.env.pop(name, None)


def test_playgrounds_first_line_works_thanks_to_the_defaults(project, jax_venv):
    python = jax_venv / "bin/python"
    project.call(python, "-c", FIRST_LINE, status=0)
    plain = project.call(python, "-c", FIRST_LINE, status=1, WHEELPROOF_DEFAULTS="off")
    assert "AttributeError" in plain.stderr


def test_the_printed_command_learns_resumes_and_leaves_the_venv_alone(project, jax_venv):
    printed = jax_venv.with_name(f"{jax_venv.name}.txt").read_text()
    assert "It computes on its device" in printed
    commands, before = printed[printed.index("source ") :], stamps(jax_venv)
    project.env |= QUICK_TO_COMPILE | {"JAX_COMPILATION_CACHE_DIR": str(project.root / "compiled")}
    done = project.call("bash", "-ec", commands, status=0, timeout=900)
    rewards = [int(each) for each in re.findall(r"steps: reward (\d+)", done.stdout)]
    assert rewards[0] < 200 < 400 < rewards[-1]
    assert done.stdout.splitlines()[-1].startswith("It learned: the saved policy earns ")

    folder = project.root / "cartpole-1"
    (folder / "reward-614400.png").unlink()  # As if it had been killed in its last save.
    os.truncate(folder / "checkpoint-000006.npz", 9000)
    done = project.call("bash", "-ec", commands, status=0, timeout=900)
    assert re.findall(r"(\S+) steps: reward", done.stdout) == ["614,400"]
    with np.load(folder / "checkpoint-000007.npz") as saved:
        # Brax counts one observation in four steps, so this shows that it went on from the last.
        assert 614_400 // 4 in [each for each in saved.values() if each.ndim == 0]
    assert (folder / "reward-614400.png").read_bytes().startswith(b"\x89PNG")
    assert stamps(jax_venv) == before


def test_pip_installs_into_the_active_venv(project, jax_venv):
    where = project.call("bash", "-c", 'source "$0"/bin/activate; pip --version', jax_venv).stdout
    assert str(jax_venv) in where
