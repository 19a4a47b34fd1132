"""How a stage of cases ends when its workers die, hang or are slow. The cases are made up."""

import dataclasses
import json
import os
import sys
import time
from pathlib import Path

import pytest

from support.canned import EMULATED
from wheelproof import stages
from wheelproof.guard import Guarded
from wheelproof.running.judging import judge
from wheelproof.stages.protocol import Order, Turn

pytestmark = pytest.mark.processes

FAKE_CASES = """
import atexit, os, signal, sys, time, types

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def stuck_in_a_case():
    time.sleep(600)

def run_cases(check, family):
    cases, start = check.params["cases"], check.params["start"]
    if cases[start] == "no restart":
        die()
    check.send_details({"names": cases})
    for case in cases[start:]:
        action, _, phase = case.partition(" while ")
        if phase:
            check.phase(phase)
        actions = {
            "die": die,
            "hang": stuck_in_a_case,
            "slow": lambda: time.sleep(0.5),
            "crash at exit": lambda: atexit.register(die),
            "hang at exit": lambda: atexit.register(stuck_in_a_case),
        }
        actions.get(action, list)()
        ending = ("wrong", "1 is not 2") if case == "wrong" else ("agreed", "")
        check.send_details(dict(zip(["ending", "reason"], ending)))

sys.modules["wheelproof_stages.primitives.cases"] = types.SimpleNamespace(run_cases=run_cases)
sys.modules["wheelproof_stages.primitives.workers"]._SECONDS_FOR_THE_GUARD = 0
"""


@pytest.fixture
def run(tmp_path):
    for module in ("jax", "absl", "scipy"):
        (tmp_path / f"{module}.py").touch()

    def run(*cases, emulated=False, case_seconds=60, seconds=600, exit_seconds=60):
        """The guard's own limit is shorter than any sleep, and no test should reach it."""
        name = "prim_linalg"
        timeout = 2 * stages.STAGES[name].time_factor * case_seconds
        order = Order(name, "rocm", None, [], FAKE_CASES, timeout, exit_seconds, None, not emulated)
        boot = Path(stages.__file__).with_name("boot.py")
        argv = [sys.executable, "-u", boot, json.dumps(dataclasses.asdict(order))]
        turn = json.dumps(dataclasses.asdict(Turn(name, {"cases": cases}, time.time() + seconds)))
        with Guarded(argv, os.environ | {"PYTHONPATH": str(tmp_path)}, tmp_path) as process:
            verdict = judge(process.watch(100, release=f"{turn}\n".encode()))
        return EMULATED.judge(name, verdict) if emulated else verdict

    return run


def test_sound_cases_pass(run):
    assert run("fine", "fine").status == "ok"


def test_a_wrong_case_outlives_a_worker_that_cannot_start(run):
    assert run("wrong", "die while compiling", "no restart").cause == "wrong-result"


def test_a_death_in_the_cpus_turn_is_unsettled(run):
    verdict = run("fine", "die", "fine")
    assert verdict.details["endings"] == {"agreed": 2, "unsettled": 1}
    assert verdict.excuse.cause == "cases-not-judged"


@pytest.mark.parametrize(
    ("phase", "emulated", "endings"),
    [
        ("running", False, {"failed to run": 1, "not finished": 1}),
        ("running", True, {"failed to run": 1, "agreed": 1}),
        ("compiling", False, {"did not compile": 1, "agreed": 1}),
    ],
)
def test_only_a_death_on_a_real_device_ends_the_stage(run, phase, emulated, endings):
    assert run(f"die while {phase}", "fine", emulated=emulated).details["endings"] == endings


@pytest.mark.parametrize(
    ("first", "cause"), [("fine", "cases-not-judged"), ("wrong", "wrong-result")]
)
def test_running_out_of_time_is_no_hang(run, first, cause):
    verdict = run(first, *["slow"] * 100, seconds=1.2 * 60 + 3)
    assert verdict.cause == cause
    assert verdict.details["endings"]["not finished"]


def test_a_case_that_hangs_is_named_with_its_stack(run):
    verdict = run("fine", "hang while running", "fine", case_seconds=3)
    assert (verdict.status, verdict.cause) == ("timeout", "hang")
    assert "no result of hang while running after 3 s" in verdict.error
    assert "stuck_in_a_case" in verdict.outcome.stack


def test_in_emulation_a_hang_is_no_verdict_and_hides_none(run):
    excuse = run("fine", "hang while running", emulated=True, case_seconds=3).excuse
    assert excuse.cause == "emulation-too-slow"
    assert "hang while running" in excuse.reason
    verdict = run("wrong", "hang while running", emulated=True, case_seconds=3)
    assert (verdict.cause, verdict.excuse) == ("wrong-result", None)


def test_the_last_workers_exit_counts(run):
    assert run("crash at exit").cause == "crash-at-exit"
    assert run("hang at exit", exit_seconds=0.1).cause == "hang-at-exit"
    verdict = run("wrong", "hang at exit", emulated=True, exit_seconds=0.1)
    assert (verdict.cause, verdict.excuse) == ("wrong-result", None)
