"""examples/train.py around a made-up learner. test_training.py runs it with the real one."""

import math
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from support.project import CHECKOUT

LIBRARIES = """jax mujoco_playground matplotlib.figure brax.envs.wrappers.training brax.training
    brax.training.acme brax.training.agents.ppo"""
STEPS = [102_400 * number for number in range(7)]


class Learner:
    """Its policy is one number, which is also its reward."""

    untrained = (np.zeros(2), np.array(50.0), np.zeros(3))
    gain, idle, stops_at = 75, 110, None

    def train(self, params, done, rounds, after_round):
        for steps in STEPS[1 : rounds + 1]:
            if done + steps == self.stops_at:
                raise KeyboardInterrupt
            params = (params[0], np.minimum(params[1] + self.gain, 500), params[2])
            after_round(done + steps, params)

    def play(self, params):
        return float(params[1]) or self.idle


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    for name in LIBRARIES.split():
        monkeypatch.setitem(sys.modules, name, mock.MagicMock())
    sys.modules["mujoco_playground"].wrapper.Wrapper = object
    jax, figure = sys.modules["jax"], sys.modules["matplotlib.figure"].Figure()
    jax.config.jax_platforms = None
    jax.devices.return_value = [SimpleNamespace(platform="cpu", device_kind="cpu")]
    jax.tree = SimpleNamespace(
        leaves=list,
        flatten=lambda params: (list(params), tuple),
        unflatten=lambda structure, leaves: structure(leaves),
        map=lambda function, leaf: function(leaf),
    )
    main, learner = runpy.run_path(CHECKOUT / "examples/train.py")["main"], Learner()
    main.__globals__["Agent"] = lambda seed: learner
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status):
        monkeypatch.setattr(sys, "argv", ["train.py", *arguments])
        opened, real = [], os.open
        with mock.patch.object(os, "open", lambda *a: opened.append(real(*a)) or opened[-1]):
            try:
                assert main() == status
            except SystemExit as stop:
                assert stop.code == status  # noqa: PT017
        for descriptor in opened:  # As the end of its process would.
            os.close(descriptor)
        return "".join(capsys.readouterr())

    def drawn():
        return list(zip(*figure.subplots().plot.call_args.args, strict=True))

    return SimpleNamespace(run=run, drawn=drawn, learner=learner, jax=jax, names=main.__globals__)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def stopped_after_three_rounds(example):
    example.learner.stops_at = STEPS[4]
    assert example.run(status=130).endswith("Run this again to resume.\n")
    example.learner.stops_at = None


@pytest.mark.parametrize("kept", [1, 0.5, 0], ids=["whole", "half written", "empty"])
def test_it_resumes_from_the_newest_whole_checkpoint_and_draws_all_rounds(example, kept):
    stopped_after_three_rounds(example)
    newest = Path("cartpole-1/checkpoint-000003.npz")
    os.truncate(newest, int(newest.stat().st_size * kept))
    before = files()
    assert f"Resuming after {STEPS[3 if kept == 1 else 2]:,} steps" in example.run(status=0)
    assert example.drawn() == list(zip(STEPS, range(50, 501, 75), strict=True))
    assert before.items() < files().items()


def test_a_policy_that_is_good_already_need_not_improve(example):
    example.learner.gain = 500
    stopped_after_three_rounds(example)
    example.learner.gain = 0
    assert "It learned" in example.run(status=0)


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ({"gain": 0}, "earns 50 of 500"),
        ({"gain": math.nan}, "not finite"),
        ({"idle": 500}, "a sound simulation cannot give"),
        ({"play": lambda params: float(params[1]) * 1e6}, "a sound simulation cannot give"),
    ],
)
def test_the_last_line_calls_out_what_is_broken(example, broken, words):
    vars(example.learner).update(broken)
    last = example.run(status=1).splitlines()[-1]
    assert last.startswith("It did not learn: ")
    assert words in last
    assert "jaxcheck --python" in last


def test_it_is_the_saved_policy_that_is_judged(example):
    save = example.names["save"]
    example.names["save"] = lambda folder, _, curve: save(folder, Learner.untrained, curve)
    assert "reward 500 of 500" in example.run(status=1)


def test_an_earlier_run_does_not_answer_for_this_one_unless_it_is_named(example):
    example.run(status=0)
    example.learner.gain = 0
    assert "in cartpole-2." in example.run(status=1)
    before = files()
    assert "only judged again" in example.run("cartpole-1", status=0)
    assert files() == before


def test_no_file_of_the_users_changes(example):
    for name in ("checkpoint-000000.npz", "checkpoint-best.npz", "reward-614400.png"):
        Path(name).write_text("mine")
    before = files()
    example.run(".", status=0)
    assert before.items() < files().items()


def test_a_folder_that_will_not_do_is_refused(example, monkeypatch):
    Path("file").touch()
    assert "'file'. Name another folder" in example.run("file", status=2)
    stopped_after_three_rounds(example)
    example.learner.untrained = (np.zeros(9), *Learner.untrained[1:])
    assert "networks of other sizes" in example.run(status=2)
    example.names["claim"](Path("busy"))
    assert "in use by another run" in example.run("busy", status=2)
    monkeypatch.setattr(sys, "prefix", str(Path.cwd()))
    assert "inside the venv" in example.run("new", status=2)
    assert not Path("new").exists()


@pytest.mark.parametrize(("platforms", "status"), [(None, 3), ("cuda,cpu", 3), ("cpu", 0)])
def test_with_a_gpu_plugin_it_takes_the_cpu_only_if_told_to(
    example, tmp_path, monkeypatch, platforms, status
):
    Path("jax_plugins").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    example.jax.config.jax_platforms = platforms
    assert ("The GPU cannot be used" in example.run(status=status)) == (status == 3)
    assert Path("cartpole-1").exists() == (status == 0)
