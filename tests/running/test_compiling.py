"""The runner's part in --compile-only. The outcomes are canned."""

from dataclasses import replace

import pytest

from support.canned import COMPILED, HANG, OK, dies, raises
from wheelproof.errors import BadInput, CannotJudgeSet, Interrupted

MISCOMPILE = raises("poison", cause="miscompile", phase="checking", kernel=["fusion_5"])


def test_only_what_compiles_runs_and_no_failure_skips_or_probes(canned):
    canned.outcomes = {
        "mjx_reset": MISCOMPILE,
        "matmul": replace(HANG, phase="compiling"),
        "sort": replace(dies("", 11), phase="compiling"),
    }
    record = canned.go(
        "link devices matmul mjx_reset mjx_step sort ppo", backend=COMPILED
    ).stored.record
    assert canned.launched == ["matmul", "mjx_reset", "mjx_step", "sort"]
    assert record.kind == "compile-only"
    assert "fusion_5" in record.stage("mjx_reset").explanation


def test_a_run_in_which_nothing_could_compile_is_no_pass(canned):
    assert canned.go("link devices", backend=COMPILED).stored.record.tested_nothing


@pytest.mark.parametrize(
    "outcome",
    [
        raises("unable to find ld.lld", phase="opening"),
        replace(dies("", 11), phase="opening"),
        replace(HANG, phase="importing"),
    ],
)
def test_a_compiler_that_does_not_start_counts_against_no_set(canned, outcome):
    canned.outcomes["matmul"] = outcome
    with pytest.raises(CannotJudgeSet):
        canned.go("matmul", backend=COMPILED)


@pytest.mark.parametrize(
    "outcome",
    [
        raises("no optimised IR", cause="scan-incomplete", phase="checking"),
        raises("KeyError: '%switch'", phase="checking"),
        raises("No FFI handler registered for hipsolver_getrf_ffi", phase="compiling"),
        replace(HANG, phase="checking"),
        replace(OK, exit_code=-11, phase="exiting"),
    ],
)
def test_trouble_outside_the_compiler_skips_only_its_stage(canned, outcome):
    canned.outcomes["matmul"] = outcome
    assert canned.go("matmul sort", backend=COMPILED).obstacle.cause == "scan-incomplete"
    assert canned.verdicts() == {"matmul": ("skipped", "scan-incomplete"), "sort": ("ok", None)}


def test_a_program_that_the_plugin_cannot_tune_without_a_gpu_needs_execution(canned):
    """Plugin 0.12.0 aborts so on a convolution, since MIOpen offers no algorithm."""
    abort = dies("@ 0x7fa9 xla::ConfigAssigner::AssignConfigs()\n@ 0x7faa PyObject_Vectorcall")
    canned.outcomes["convolution"] = replace(abort, phase="compiling")
    assert canned.go("sort convolution", backend=COMPILED).obstacle is None
    assert canned.verdicts()["convolution"] == ("skipped", "needs-execution")


def test_compiling_and_running_never_resume_each_other(canned):
    canned.outcomes["sort"] = [Interrupted(2), MISCOMPILE]
    with pytest.raises(Interrupted):
        canned.go("matmul sort", backend=COMPILED)
    with pytest.raises(BadInput, match="nothing to resume"):
        canned.go("sort", resume=True)
    canned.go("sort", backend=COMPILED, resume=True)
    assert canned.verdicts()["sort"] == ("fail", "miscompile")


def test_a_known_defect_that_cannot_be_scanned_does_not_spoil_the_run(canned):
    name = "defect_broadcast_sum"
    canned.outcomes[name] = raises("no IR", cause="scan-incomplete", phase="checking")
    result = canned.go(f"matmul {name}", backend=COMPILED)
    assert result.obstacle is None
    assert canned.verdicts()[name] == ("skipped", "scan-incomplete")
