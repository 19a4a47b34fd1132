"""A wrong result tries the flags that have cured one, where they can have an effect."""

import os
import runpy
from collections import Counter
from itertools import chain, cycle, repeat

import pytest

from support.canned import FAULT, OK, WRONG, CannedSource, dies, raises
from support.project import CHECKOUT
from support.records import assess
from wheelproof.cli.display.summary import inconclusive
from wheelproof.diagnosis import catalogue, workaround_named
from wheelproof.evidence.matrix import collate
from wheelproof.pages.words import outcome_of
from wheelproof.records.attempts import fold, untried
from wheelproof.running.jobs import named_jobs, suite_jobs
from wheelproof.running.judging import judge
from wheelproof.running.request import Options, Request
from wheelproof.running.schedule import next_attempt
from wheelproof.sets.environment import DEFAULTS
from wheelproof.stages import JAX

NO_SHIM = raises("AttributeError: jax has no attribute 'device_put_replicated'")


@pytest.mark.parametrize("platform", ["rocm", "cuda"])
def test_the_flags_are_tried_in_turn_until_one_cures(canned, platform):
    canned.outcomes = {"sort": WRONG, "fft": WRONG, "fft+command-buffers-off": WRONG}
    canned.go("fft sort", source=CannedSource(platform=platform))
    assert canned.launched[:3] == ["fft", "fft+command-buffers-off", "fft+triton-gemm-off"]
    runs = Counter(canned.launched)
    assert (runs["fft+command-buffers-off"], runs["sort+triton-gemm-off"]) == (1, 0)
    assert canned.record().stage("sort").cures == ["command-buffers-off"]
    assert outcome_of(canned.record().stage("fft")) == "fail 4 of 4 times; ok with Triton GEMM off"


@pytest.mark.parametrize(
    ("plain", "runs", "words"),
    [([WRONG, WRONG], 18, "passed 9 times with"), ([WRONG, FAULT], 3, "passed once with")],
)
def test_a_flag_gets_no_credit_unless_the_control_runs_are_wrong_too(canned, plain, runs, words):
    canned.outcomes = {"sort": chain(plain, repeat(OK))}
    canned.go("sort")
    stage = canned.record().stage("sort")
    assert (len(canned.launched), stage.cures) == (runs, [])
    assert f"{words} command buffers off" in outcome_of(stage)


def test_a_race_that_comes_back_under_a_flag_is_not_cured_by_it(canned):
    canned.outcomes = {"sort": WRONG, "sort+command-buffers-off": [OK, OK, WRONG]}
    canned.go("sort")
    assert canned.record().stage("sort").cures == ["triton-gemm-off"]


def test_an_inconclusive_search_says_what_would_decide_and_that_does(canned):
    canned.outcomes = {"sort": cycle([WRONG, OK, OK])}
    canned.go("sort")
    words = inconclusive(canned.record().stage("sort"))
    assert "failed 3 of 9 runs without command buffers off and 0 of 9 with" in words
    canned.go("sort", resume=True, budget=int(words.rstrip(".").split()[-1]))
    assert canned.record().stage("sort").cures == ["command-buffers-off"]


def search_for_cures(outcomes, sweep):
    """Schedule and fold the attempts of sort, with no record. `outcomes` are by workaround."""
    (job,) = named_jobs(["sort"])
    request = Request(source=CannedSource(), jobs=[job], results=None, options=Options(sweep=sweep))
    stage = untried(job.name)
    while due := next_attempt(job, stage, request, "rocm", DEFAULTS):
        verdict = judge(next(outcomes[due.workaround]))
        stage = fold(stage, verdict.as_attempt(workaround=due.workaround), verdict)
    return stage


@pytest.mark.parametrize("cure", [None, "autotuning-off"])
def test_a_sweep_credits_only_the_flag_that_cures_one_failure_in_five(cure):
    outcomes = {way: cycle([OK, OK, OK, WRONG, OK]) for way in catalogue().workarounds}
    outcomes[cure] = repeat(OK)
    outcomes[None] = cycle([WRONG, OK, OK, OK, OK])
    stage = search_for_cures(outcomes, sweep=True)
    assert stage.cures == ([cure] if cure else [])
    order = "".join("w" if attempt.workaround else "p" for attempt in stage.attempts)
    assert "p" * 5 not in order  # The plain stage and the workarounds take turns.


@pytest.mark.parametrize(("period", "sweep"), [(5, True), (4, True), (2, True), (2, False)])
def test_a_failure_that_comes_in_step_with_the_rounds_credits_no_flag(period, sweep):
    for first in range(period):
        outcomes = cycle([WRONG if run == first else OK for run in range(period)])
        stage = search_for_cures(dict.fromkeys([None, *catalogue().workarounds], outcomes), sweep)
        assert (stage.cures, stage.broken_by) == ([], [])


@pytest.mark.parametrize(("failures", "harmful"), [(99, ["autotuning-off"]), (1, [])])
def test_a_flag_is_blamed_by_the_same_rule(canned, failures, harmful):
    canned.outcomes = {"sort+autotuning-off": chain([WRONG] * failures, repeat(OK))}
    canned.go("sort", sweep=True, budget=30)
    assert canned.record().stage("sort").broken_by == harmful


def test_both_error_rates_stay_low_in_a_seeded_simulation():
    simulation = runpy.run_path(str(CHECKOUT / "benchmarks/error_rates.py"))
    false, missed, false_by_itself, _, wrong_version, unsure = simulation["error_rates"](60, 0.2)
    assert max(false, false_by_itself, wrong_version) < 0.05
    assert max(missed, unsure) < 0.2


def test_a_flag_that_can_change_nothing_gets_no_chance_of_the_credit(canned):
    canned.outcomes = {"sort": WRONG, "ort_matmul": WRONG}
    canned.go("sort", source=CannedSource(platform="cpu"))
    assert canned.launched == ["sort"]
    canned.go("ort_matmul", source=CannedSource(frozenset(["onnx", "onnxruntime", "numpy"])))
    assert canned.launched == ["ort_matmul"]
    in_force = {"XLA_FLAGS": "--xla_gpu_enable_command_buffer="}
    canned.go("sort", source=CannedSource(env=in_force))
    assert set(canned.launched) == {"sort", "sort+triton-gemm-off"}


def test_a_known_defect_is_tried_once(canned):
    name = suite_jobs("defects", JAX)[-1].name
    for outcome in (WRONG, dies("", 11)):
        canned.outcomes[name] = outcome
        canned.go(name)
        assert canned.launched == [name]


def test_nan_under_the_shim_tries_the_flags_on_top_of_it_and_both_are_advised(canned, monkeypatch):
    canned.outcomes = {"ppo": NO_SHIM, "ppo+brax-shim": WRONG}
    result = canned.go("devices matmul ppo")
    assert canned.launched[2:4] == ["ppo", "ppo+brax-shim"]
    assert set(canned.launched[4:]) == {"ppo+brax-shim", "ppo+brax-shim+command-buffers-off"}
    assert outcome_of(canned.record().stage("ppo")) == (
        "fail; ok with the Brax shim and command buffers off; "
        "fail with the Brax shim (wrong-result)"
    )
    (row,) = collate([result.stored]).rows
    (name,) = assess(row, ["ppo"]).workarounds
    variables, _, shim = workaround_named(name).recipe.partition("import jax")
    monkeypatch.setenv("XLA_FLAGS", "--mine")
    exec(variables)
    assert os.environ["XLA_FLAGS"] == "--mine --xla_gpu_enable_command_buffer="
    assert "device_put_replicated" in shim


def test_a_fault_under_the_shim_tries_no_flag_unless_asked(canned):
    canned.outcomes = {"ppo": NO_SHIM, "ppo+brax-shim": FAULT}
    canned.go("ppo")
    assert canned.launched == ["ppo", "ppo+brax-shim"]
    canned.go("ppo", retry_faults=True)
    assert canned.launched[-1] == "ppo+brax-shim+command-buffers-off"
