"""What counts against a set in emulation, and what follows. Outcomes are canned."""

import functools
from dataclasses import replace

import pytest

from support.bisecting import bisect
from support.canned import EMULATED, FAULT, HANG, OK, WRONG, dies, raises, status_of
from support.machines import BOOT_ID, put
from wheelproof.errors import BadInput, CannotJudge
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.records import store
from wheelproof.running.judging import judge


def said(message, outcome=None):
    """An outcome with a message of the emulator's, which by default ended the process."""
    outcome = outcome or Outcome("", 1.0, 71, phase="running")
    return replace(outcome, log=f"\nwheelproof emulator: {message}\n{outcome.log}")


BAD_ADDRESS = said("fault: `global_load_b32 v2, v[2:3], off` at +4 in kernel my_fusion reads 0x1")
NO_KERNELS = "no built-in kernels for: gfx1151"
ONLY_ON_THE_HOST = said("ran on the host: hipfftExecC2C", OK)
UNKNOWN_INSTRUCTION = said("not emulated: the instruction `v_new_b32 v0` at +4 in kernel k")
OWN_CRASH = said("failed: it crashed in its own code", dies("", 11))
OLD_BRAX = raises("AttributeError: jax.device_put_replicated is deprecated")
REFUSED_TARGET = "device (0) is of unsupported AMDGPU version 'gfx1102' ."
SETS_FAILURES = {
    "a bad address": (BAD_ADDRESS, "fault", "emulated-fault"),
    "a wrong value": (WRONG, "fail", "wrong-result"),
    "a wrong value for want of kernels": (said(NO_KERNELS, WRONG), "fail", "no-kernels"),
    "an error for want of kernels": (
        said(NO_KERNELS, raises("hipErrorNoBinaryForGpu")),
        "fail",
        "no-kernels",
    ),
    "a crash of the compiler": (replace(dies("", 11), phase="compiling"), "fail", "host-segfault"),
    "an abort of the compiler": (replace(dies(""), phase="compiling"), "fail", "crash"),
    "an error of the compiler": (raises("no good", phase="compiling"), "fail", "unknown"),
    "a refused target": (
        raises("Unable to initialize backend 'rocm'", REFUSED_TARGET, phase="opening"),
        "fail",
        "arch-unsupported",
    ),
}
LIMITS = {
    "an unknown instruction": (
        UNKNOWN_INSTRUCTION,
        "emulator-incomplete",
        "lacks the instruction `v_new",
    ),
    "an unknown call": (
        said("not emulated: the call hipNew"),
        "emulator-incomplete",
        "the call hipNew",
    ),
    "the time limit": (HANG, "emulation-too-slow", "no result in emulation after 600 s"),
    "the time limit, after doing without a kernel": (
        said(NO_KERNELS, HANG),
        "emulation-too-slow",
        "after 600 s",
    ),
    "a slow compiler": (replace(HANG, phase="compiling"), "emulation-too-slow", "after 600 s"),
    "its own crash": (OWN_CRASH, "emulator-failed", "it crashed in its own code"),
    "its own crash while compiling": (
        replace(OWN_CRASH, phase="compiling"),
        "emulator-failed",
        "it crashed in its own code",
    ),
    "any crash while running": (dies("", 11), "emulator-failed", "killed by SIGSEGV"),
    "any error while running": (raises("no good"), "emulator-failed", "no good"),
    "an error of HIP's while compiling": (
        raises("hipErrorNotFound", phase="compiling"),
        "emulator-failed",
        "hipErrorNotFound",
    ),
    "the autotuner": (
        raises("no good", cause="autotune-failed", phase="compiling"),
        "emulator-failed",
        "no good",
    ),
    "a fault of a real runtime's": (FAULT, "emulator-failed", "Memory access fault"),
}


@pytest.fixture
def go(canned):
    return functools.partial(canned.go, backend=EMULATED)


@pytest.mark.parametrize(("outcome", "status", "cause"), SETS_FAILURES.values(), ids=SETS_FAILURES)
def test_what_the_plugin_did_fails_the_stage(canned, go, capsys, outcome, status, cause):
    canned.outcomes["matmul"] = outcome
    assert status_of(go("matmul sort")) == 1
    assert canned.verdicts() == {"matmul": (status, cause), "sort": ("ok", None)}
    assert f"matmul: {status} in emulation ({cause})" in capsys.readouterr().out


@pytest.mark.parametrize(("outcome", "cause", "reason"), LIMITS.values(), ids=LIMITS)
def test_what_may_be_the_emulators_doing_is_not_judged(canned, go, outcome, cause, reason):
    canned.outcomes["matmul"] = outcome
    with pytest.raises(CannotJudge, match=reason) as raised:
        status_of(go("matmul sort"))
    assert "says nothing about the set" in raised.value.remedy
    assert canned.verdicts() == {"matmul": ("skipped", cause), "sort": ("ok", None)}
    error = canned.record().stage("matmul").error
    assert reason in error
    (log,) = canned.results.glob(f"*/{error.rpartition('its log is ')[2]}")
    assert outcome.log.strip() in log.read_text()


def test_a_failure_outweighs_a_stage_that_was_not_judged(canned, go):
    canned.outcomes = {"matmul": UNKNOWN_INSTRUCTION, "sort": WRONG}
    assert status_of(go("matmul sort")) == 1
    assert [stage.name for stage in canned.record().set_failures] == ["sort"]


def test_link_and_amds_libraries_are_skipped_and_the_run_passes(canned, go):
    canned.outcomes["fft"] = ONLY_ON_THE_HOST
    assert status_of(go("link matmul fft")) == 0
    assert canned.launched == ["matmul", "fft"]
    assert [status for status, _ in canned.verdicts().values()] == ["skipped", "ok", "skipped"]
    assert "AMD's hipfftExecC2C" in canned.record().stage("fft").error


@pytest.mark.parametrize("stages", ["link fft", "devices fft"])
def test_a_run_in_which_no_kernel_ran_does_not_pass(canned, go, stages):
    canned.outcomes["fft"] = ONLY_ON_THE_HOST
    with pytest.raises(BadInput, match="none of what this run is for"):
        status_of(go(stages))


def test_a_stage_that_does_without_a_missing_kernel_passes(canned, go):
    canned.outcomes["matmul"] = said(NO_KERNELS, OK)
    assert status_of(go("matmul")) == 0


@pytest.mark.parametrize("outcome", [OK, WRONG, BAD_ADDRESS])
def test_the_record_lists_the_calls_that_ran_on_the_host(canned, go, outcome):
    for call in ("rocblas_strsm", "hipblasLtMatmul", "rocblas_strsm"):
        outcome = said(f"ran on the host: {call}", outcome)
    canned.outcomes["matmul"] = outcome
    matmul, sort = go("matmul sort").stored.record.stages
    assert matmul.details == {"host_calls": ["hipblasLtMatmul", "rocblas_strsm"]}
    assert sort.details == {}


def test_a_stage_whose_whole_work_ran_on_the_host_has_no_pass(canned, go):
    canned.outcomes = {
        "matmul": said("ran on the host: hipblasLtMatmul", OK),
        "matmul_f16": said("ran on the host: hipblasLtMatmul", OK),
        "matmul_bf16": OK,  # The plugin compiled a kernel for it.
        "lu": said("ran on the host: hipblasSgetrfBatched", BAD_ADDRESS),
    }
    go("matmul matmul_f16 matmul_bf16 lu")
    assert canned.verdicts() == {
        "matmul": ("ok", None),
        "matmul_bf16": ("ok", None),
        "matmul_f16": ("skipped", "not-emulated"),
        "lu": ("fault", "emulated-fault"),
    }
    assert "hipblasLtMatmul, which ran on the host" in canned.record().stage("matmul_f16").error


FAILED_TESTS = Outcome("2 failed, 3 passed", 1.0, 1, phase="exiting")
STACK = 'Current thread 0x7f (most recent call first):\n  File "compiler.py", line 3 in {}\n'
PROGRAMS = {
    "an error": (raises("ValueError: no good"), "fail"),
    "failed tests": (FAILED_TESTS, "fail"),
    "a crash of the compiler": (dies(STACK.format("backend_compile_and_load"), 11), "fail"),
    "a fault that it ignored": (said("fault: in kernel k", OK), "fault"),
    "another crash": (dies(STACK.format("__call__"), 11), "emulator-failed"),
    "a child's crash": (
        replace(FAILED_TESTS, stack="Fatal Python error: Aborted"),
        "emulator-failed",
    ),
    "an error of HIP's in a test": (
        replace(FAILED_TESTS, log="hipErrorNotFound"),
        "emulator-failed",
    ),
    "a missing call in a test": (said("not emulated: hipNew", FAILED_TESTS), "emulator-incomplete"),
    "a missing call that it ignored": (said("not emulated: ncclSend", OK), "emulator-incomplete"),
    "the time limit": (HANG, "emulation-too-slow"),
    "a pass": (said("ran: kernels", ONLY_ON_THE_HOST), "ok"),
    "a pass with only library work": (ONLY_ON_THE_HOST, "nothing-emulated"),
    "a pass on the CPU's device": (OK, "nothing-emulated"),
}


@pytest.mark.parametrize(("outcome", "result"), PROGRAMS.values(), ids=PROGRAMS)
def test_the_users_program_fails_only_for_what_is_not_the_emulators_doing(outcome, result):
    verdict = EMULATED.judge("command", judge(outcome))
    assert (verdict.excuse.cause if verdict.excuse else verdict.status) == result


def test_a_plugin_that_does_not_start_ends_the_run_with_no_record(canned, go):
    canned.outcomes["matmul"] = raises("Unable to initialize backend 'rocm'", phase="opening")
    with pytest.raises(CannotJudge, match="did not start in emulation"):
        go("matmul sort")
    assert canned.launched == ["matmul"]
    assert store.record_paths([canned.results]) == []


def test_an_obstacle_on_the_machine_ends_the_run(canned, go):
    canned.outcomes["matmul"] = raises("no good", phase="compiling")
    canned.found = [Obstacle("disk-full", "the disk is full", "Free some.", explains="everything")]
    with pytest.raises(CannotJudge, match="the disk is full"):
        go("matmul sort")
    assert canned.launched == ["matmul"]


def test_a_fault_names_its_kernel_and_calls_for_no_lock_recovery_or_flag(canned, go, tmp_path):
    canned.outcomes["matmul"] = BAD_ADDRESS
    go("matmul sort")
    assert canned.launched == ["matmul", "sort"]
    assert not list(tmp_path.glob("gpu.lock*"))
    assert "In emulation, my_fusion used an address" in canned.record().stage("matmul").explanation


def test_the_brax_shim_is_tried(canned, go):
    canned.outcomes["ppo"] = OLD_BRAX
    go("ppo")
    assert canned.launched == ["ppo", "ppo+brax-shim"]
    assert canned.record().stage("ppo").cures == ["brax-shim"]


@pytest.mark.parametrize("limit", [HANG, UNKNOWN_INSTRUCTION])
def test_a_limit_with_the_brax_shim_leaves_no_failure(canned, go, limit):
    canned.outcomes = {"ppo": OLD_BRAX, "ppo+brax-shim": limit}
    record = go("matmul ppo").stored.record
    assert canned.launched == ["matmul", "ppo", "ppo+brax-shim"]
    assert (record.stage("ppo").status, record.failures) == ("skipped", [])


def test_resume_does_not_forget_an_instruction_that_is_lacking(canned, go):
    canned.outcomes = {"matmul": UNKNOWN_INSTRUCTION, "sort": [HANG, OK]}
    go("matmul scatter_add sort")
    with pytest.raises(CannotJudge, match="lacks the instruction"):
        status_of(go("matmul scatter_add sort", resume=True))


def test_resume_tries_again_only_what_could_end_otherwise(canned, go):
    canned.outcomes = {
        "matmul": [HANG, OK],
        "scatter_set": [OWN_CRASH, OK],
        "fft": ONLY_ON_THE_HOST,
    }
    stages = "matmul scatter_set scatter_add fft"
    go(stages, timeout=1)
    assert status_of(go(stages, resume=True)) == 0
    assert canned.launched == ["matmul", "scatter_set"]


def test_a_run_on_a_gpu_does_not_resume_one_in_emulation(canned, go):
    canned.outcomes["sort"] = HANG
    go("matmul sort")
    with pytest.raises(BadInput, match="nothing to resume"):
        canned.go("matmul sort", resume=True)


def test_a_reboot_during_a_stage_counts_against_no_set(canned, go, tmp_path):
    on_disk = {}

    def note_what_is_on_disk(_):
        on_disk.update({path: path.read_bytes() for path in canned.results.glob("*/*.*")})
        return OK

    put(tmp_path / "machine", BOOT_ID, "first")
    canned.outcomes["sort"] = [note_what_is_on_disk, OK]
    go("matmul sort")
    for path, content in on_disk.items():
        path.write_bytes(content)
    put(tmp_path / "machine", BOOT_ID, "second")
    assert canned.verdicts()["sort"][0] == "incomplete"

    assert status_of(go("matmul sort", resume=True)) == 0
    assert canned.launched == ["sort"]


@pytest.mark.parametrize("middle", [UNKNOWN_INSTRUCTION, HANG, OWN_CRASH])
def test_bisect_finds_the_fault_and_blames_no_version_for_a_limit(canned, middle):
    found = bisect(canned, OK, OK, middle, BAD_ADDRESS, BAD_ADDRESS, backend=EMULATED)
    assert (found.last_good, found.unknown, found.first_bad) == ("1", ["2"], "3")
    assert (found.cause, found.confirmed) == ("emulated-fault", True)
