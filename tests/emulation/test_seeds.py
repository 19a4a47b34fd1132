"""Which seed each attempt gets, and how the user repeats one. JAX is empty, and so no wave runs."""

import re

import pytest

from support.records import emulated, matrix_of, stage
from support.stand_in import needs_the_emulator
from support.wiring import tiny_set
from wheelproof.emulator import environment, messages, seeds
from wheelproof.pages.bug_report import bug_report
from wheelproof.records.model import MAX_SEED, Attempt

pytestmark = needs_the_emulator

PROGRAM = f"""
import os, sys
seed = os.environ["{seeds.VARIABLE}"]
print(seed, file=open("seeds", "a"))
print("\\nwheelproof emulator: ran: kernels")
sys.exit(seed == "8")
"""


@pytest.fixture
def run(project, pypi, monkeypatch):
    """Run a command on PROGRAM, and return the seeds that it got."""

    def install(site_packages, *_):
        messages.create_folder(messages.folder_in(site_packages))

    def run(line, status=0, seed=""):
        project.write("seeds", "")
        words = [*line.split(), "--script", "p.py"]
        project.last = project.run(*words, status=status, **{seeds.VARIABLE: seed})
        return list(map(int, (project.root / "seeds").read_text().split()))

    monkeypatch.setattr(environment, "install", install)
    monkeypatch.setattr(environment, "device_variables", lambda *_: {seeds.VARIABLE: "0"})
    monkeypatch.setattr(seeds, "draw", iter(range(100, 10_000, 100)).__next__)
    project.write("p.py", PROGRAM)
    for name in ("a", "b"):
        tiny_set(project, pypi, name, 'target = "gfx1151"', "rocm")
    return run


def test_each_run_draws_a_seed_that_changes_nothing_else(project, run):
    (first,), (second,) = run("run a --emulate"), run("run a --emulate")
    a, b = project.records()
    assert a.record.emulator_seed == first != second == b.record.emulator_seed
    assert (a.record.variant, a.record.environment) == (None, b.record.environment)
    assert a.record.set == b.record.set
    project.run("diff", "--check", a.path, b.path, status=0)


def test_replay_and_resume_go_on_from_the_records_seed(project, run):
    (seed,) = run("run a --emulate")
    assert run("replay a --yes") == [seed]
    assert run("run a --emulate --resume --repeat 3", status=2, seed="5") == []
    assert f"that run had the seed {seed}" in project.last.stderr
    assert run("run a --emulate --resume --repeat 3") == [seed + 1, seed + 2]
    assert project.records()[-1].record.emulator_seed == seed
    assert run("replay a --yes", seed="0") == [0]


def test_a_replay_meets_the_order_that_failed_in_a_later_repeat(project, run):
    assert run("run a --emulate --repeat 3", status=1, seed="6") == [6, 7, 8]
    assert run("replay a --yes", status=1) == [6, 7, 8]
    assert "Each stage runs 3 times" in project.last.stdout
    assert run("replay a --yes --repeat 2") == [6, 7]


def test_a_failure_names_the_seed_that_repeats_it(project, run):
    assert run("run a --emulate --repeat 3", status=1, seed="7") == [7, 8, 9]
    named = re.search(rf"seed: {seeds.VARIABLE}=(\d+) ", project.last.stdout)[1]
    report = project.run("report", "a", status=0).stdout
    assert f"\n{seeds.VARIABLE}=8 wheelproof run a --emulate --script repro.py\n" in report
    assert run("run a --emulate", status=1, seed=named) == [8]


def test_the_sets_of_a_comparison_get_the_same_seeds(run):
    got = run("run a b --emulate --repeat 2")
    assert got == [got[0], got[0] + 1] * 2
    assert run("run a b --emulate --repeat 2", seed=MAX_SEED) == [MAX_SEED, 0] * 2


@pytest.mark.parametrize("seed", ["-1", "1.5", "²", str(MAX_SEED + 1)])
@pytest.mark.parametrize("sets", ["a", "a b"])
def test_a_bad_seed_is_refused_before_any_download(project, pypi, run, sets, seed):
    run(f"run {sets} --emulate", status=2, seed=seed)
    assert project.last.text.count(f"'{seed}' is not a whole number from 0 to {MAX_SEED}") == 1
    assert pypi.requests == []


def test_a_seed_makes_no_variant(project, run):
    run(f"run a --emulate --env {seeds.VARIABLE}=1", status=2)
    assert "Set it in your shell" in project.last.stderr


def test_a_workaround_meets_the_same_seeds_as_the_plain_stage():
    ppo = stage("ppo", "fail", cause="brax-needs-old-jax", tries=["fail"] * 3)
    ppo.attempts += [Attempt(status=each, workaround="brax-shim") for each in ("ok", "fault")]
    made = emulated(stages={"ppo": ppo}, emulator_seed=40)
    assert seeds.after(made, ppo.attempts[:3], "brax-shim") == 40
    assert f"{seeds.VARIABLE}=41 wheelproof run" in bug_report(
        matrix_of(made).rows[0].newest, ppo, []
    )
