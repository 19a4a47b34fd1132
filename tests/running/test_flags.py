"""A wrong result tries the flags that have cured one, where they can have an effect."""

import os

import pytest

from support.canned import FAULT, OK, WRONG, CannedSource, dies, raises
from wheelproof.diagnosis import workaround_named
from wheelproof.report.assessment import assess
from wheelproof.report.rows import collate
from wheelproof.report.words import outcome_of
from wheelproof.running.plan import suite_jobs
from wheelproof.stages import JAX

NO_SHIM = raises("AttributeError: jax has no attribute 'device_put_replicated'")


@pytest.mark.parametrize("platform", ["rocm", "cuda"])
def test_the_flags_are_tried_in_turn_until_one_cures(canned, platform):
    canned.outcomes = {"sort": WRONG, "fft": WRONG, "fft+command-buffers-off": WRONG}
    canned.go("fft sort", source=CannedSource(platform=platform))
    assert canned.launched == [
        *("fft", "fft+command-buffers-off", "fft+triton-gemm-off"),
        *("fft", "fft+triton-gemm-off") * 2,
        *("sort", "sort+command-buffers-off") * 3,
    ]
    assert outcome_of(canned.record().stage("fft")) == "fail 3 of 3 times; ok with Triton GEMM off"


@pytest.mark.parametrize("plain", [[WRONG, OK], [WRONG, WRONG, OK], [WRONG, FAULT]])
def test_a_flag_gets_no_credit_unless_the_control_runs_are_wrong_too(canned, plain):
    canned.outcomes = {"sort": list(plain)}
    canned.go("sort")
    assert canned.launched.count("sort") == len(plain)
    assert canned.record().stage("sort").cures == []


def test_a_race_that_comes_back_under_a_flag_is_not_cured_by_it(canned):
    canned.outcomes = {"sort": WRONG, "sort+command-buffers-off": [OK, OK, WRONG]}
    canned.go("sort")
    assert canned.record().stage("sort").cures == ["triton-gemm-off"]


@pytest.mark.parametrize(("repeat", "cures"), [(4, []), (8, ["command-buffers-off"])])
def test_enough_repeats_show_that_a_flag_cures_a_race(canned, repeat, cures):
    canned.outcomes = {"sort": [WRONG, OK] * 4}
    canned.go("sort", repeat=repeat)
    assert canned.record().stage("sort").cures == cures


def test_a_flag_that_can_change_nothing_gets_no_chance_of_the_credit(canned):
    canned.outcomes = {"sort": WRONG, "ort_matmul": WRONG}
    canned.go("sort", source=CannedSource(platform="cpu"))
    assert canned.launched == ["sort"]
    canned.go("ort_matmul", source=CannedSource(frozenset(["onnx", "onnxruntime", "numpy"])))
    assert canned.launched == ["ort_matmul"]
    in_force = {"XLA_FLAGS": "--xla_gpu_enable_command_buffer="}
    canned.go("sort", source=CannedSource(env=in_force))
    assert canned.launched == ["sort", "sort+triton-gemm-off"] * 3


def test_a_known_defect_is_tried_once(canned):
    name = suite_jobs("defects", JAX)[-1].name
    for outcome in (WRONG, dies("", 11)):
        canned.outcomes[name] = outcome
        canned.go(name)
        assert canned.launched == [name]


def test_nan_under_the_shim_tries_the_flags_on_top_of_it_and_both_are_advised(canned, monkeypatch):
    canned.outcomes = {"ppo": NO_SHIM, "ppo+brax-shim": WRONG}
    result = canned.go("devices matmul ppo")
    assert canned.launched[2:] == [
        "ppo",
        *("ppo+brax-shim", "ppo+brax-shim+command-buffers-off") * 3,
    ]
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
