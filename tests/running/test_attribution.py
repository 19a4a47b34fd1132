"""The wheels or the machine? The machine is blamed only when a fresh look at it agrees."""

import signal
from dataclasses import replace

import pytest

from support.canned import FAULT, HANG, OK, WRONG, dies, raises
from wheelproof.diagnosis import catalogue, finding
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.running.judging import Facts, attribute, judge

NO_GPU = Obstacle("no-device", "no GPU", "", "gpu", "opening")
LOW_MEMORY = Obstacle("host-out-of-memory", "low memory", "", "memory")
LOW_DISK = Obstacle("disk-full", "little room", "", "disk")
HALF_HELD = Obstacle("out-of-memory", "half is held", "", "gpu-memory")
ALL_HELD = replace(HALF_HELD, explains="everything")
NOEXEC = Obstacle("noexec", "noexec", "", "noexec", "everything")
NO_LIBATOMIC = Obstacle("missing-library", "", "", "system-library", library="libatomic.so.1")

RESOURCES = "Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES"
ABORT = "Queue 0x7f Aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime failed"
NO_BACKEND = "RuntimeError: Backend 'rocm' is not in the list of known backends"
NO_DEVICE = raises(NO_BACKEND, log="No visible GPU devices", phase="opening")


def unlinked(library):
    return raises(f"not found: {library}", cause="missing-library", library=[library])


def cause(outcome, *obstacles, **facts):
    """The cause of the failed stage, or the obstacle."""
    found = attribute(judge(outcome), Facts(obstacles, **facts))
    return found.excuse or found.cause


# What a stage printed, the obstacle that would explain it, and its cause without that obstacle.
COMPLAINTS = [
    (dies("what():  std::bad_alloc"), LOW_MEMORY, "memory-request-failed"),
    (raises("MemoryError: "), LOW_MEMORY, "memory-request-failed"),
    (raises("OSError: [Errno 28] No space left on device"), LOW_DISK, "write-failed"),
    (dies(RESOURCES), HALF_HELD, "runtime-refused"),
    (raises(RESOURCES, phase="opening"), NO_GPU, "runtime-refused"),
    (raises("CUDA driver version is insufficient", phase="opening"), NO_GPU, "runtime-refused"),
    (NO_DEVICE, NO_GPU, "device-not-found"),
    (raises("RESOURCE_EXHAUSTED: Out of memory"), HALF_HELD, "out-of-memory"),
    (Outcome(ABORT, 1.0, -6, fault=ABORT), HALF_HELD, "out-of-memory"),
    (raises("ValueError: Failed to create a stream"), ALL_HELD, "unknown"),
    (dies("", signal.SIGSEGV), ALL_HELD, "host-segfault"),
    (unlinked("libatomic.so.1"), NO_LIBATOMIC, "missing-library"),
    (raises("x.so: failed to map segment from shared object"), NOEXEC, "memory-request-failed"),
]


@pytest.mark.parametrize(("outcome", "obstacle", "otherwise"), COMPLAINTS)
def test_the_machine_is_blamed_only_if_a_look_agrees(outcome, obstacle, otherwise):
    assert cause(outcome, obstacle) == obstacle
    assert cause(outcome) == otherwise
    assert not finding(otherwise).cause.is_the_machines


@pytest.mark.parametrize(("outcome", "obstacle", "otherwise"), COMPLAINTS)
def test_a_result_stays_whatever_the_next_stage_prints(canned, outcome, obstacle, otherwise):
    canned.outcomes = {"matmul": WRONG, "sort": outcome}
    canned.found = [obstacle]
    assert canned.go("matmul sort random").obstacle.problem.startswith(obstacle.problem)
    assert canned.verdicts() == {
        "matmul": ("fail", "wrong-result"),
        "sort": ("skipped", obstacle.cause),
        "random": ("skipped", obstacle.cause),
    }
    canned.outcomes = {}
    canned.go("matmul", resume=True)
    assert canned.launched == ["sort", "random"]
    assert [stage.status for stage in canned.record().stages] == ["fail", "ok", "ok"]


def test_every_complaint_about_the_machine_has_a_cause_for_a_sound_one():
    for each in catalogue().causes:
        if each.is_the_machines and each.patterns:
            assert each.confirmed_by, each.id
            assert not finding(each.otherwise).cause.is_the_machines, each.id


@pytest.mark.parametrize(
    ("outcome", "obstacle", "expected"),
    [
        (dies("what():  std::bad_alloc"), LOW_DISK, "memory-request-failed"),
        (raises("AssertionError: "), HALF_HELD, "unknown"),
        (raises("AssertionError: "), NO_GPU, "unknown"),
        (unlinked("librocblas.so.5"), NO_LIBATOMIC, "missing-library"),
        (WRONG, ALL_HELD, "wrong-result"),
        (FAULT, ALL_HELD, "page-fault"),
        (HANG, ALL_HELD, "hang"),
    ],
)
def test_an_obstacle_excuses_no_other_failure(outcome, obstacle, expected):
    assert cause(outcome, obstacle) == expected


@pytest.mark.parametrize("noise", ["MemoryError", "No space left on device", RESOURCES])
def test_a_complaint_that_was_caught_is_not_the_cause(noise):
    assert cause(raises("AssertionError: 1 != 2", log=noise)) == "unknown"
    assert cause(dies(f"{noise}\nstep 2", signal.SIGSEGV)) == "host-segfault"


def test_a_plugin_that_cannot_load_is_a_result_even_with_no_gpu():
    link = judge(unlinked("librocblas.so.5")).finding
    assert cause(NO_DEVICE, NO_GPU, link_failure=link) == "missing-library"
    link = judge(unlinked("libatomic.so.1")).finding
    assert cause(NO_DEVICE, NO_LIBATOMIC, link_failure=link) == NO_LIBATOMIC


def test_link_runs_unasked_only_when_the_device_does_not_open(canned):
    canned.outcomes = {"devices": NO_DEVICE, "link": unlinked("librocblas.so.5")}
    canned.go("devices")
    assert canned.launched == ["devices", "link"]
    assert canned.verdicts() == {"devices": ("fail", "missing-library")}


def test_sigkill_is_the_machines_only_if_the_kernel_ran_out_of_memory():
    killed = dies("", signal.SIGKILL)
    assert cause(killed) == "crash"
    assert cause(killed, kernel_ran_out_of_memory=True).cause == "host-out-of-memory"


def test_in_a_benchmark_running_out_of_memory_is_a_result():
    outcome = raises("MemoryError: ")
    found = attribute(judge(outcome), Facts([LOW_MEMORY]), memory_is_a_result=True)
    assert (found.cause, found.excuse) == ("host-out-of-memory", None)
    outcome = raises("RESOURCE_EXHAUSTED: Out of memory")
    found = attribute(judge(outcome), Facts([ALL_HELD]), memory_is_a_result=True)
    assert found.excuse == ALL_HELD


def test_wsl_excuses_only_a_gpu_that_is_not_found():
    hidden = Obstacle("no-device", "WSL does not show", "", "hidden-gpu")
    assert cause(NO_DEVICE, hidden) == hidden
    assert cause(raises(RESOURCES), hidden) == "runtime-refused"


@pytest.mark.parametrize("result", [None, {}, {"ok": "yes"}, [1]])
def test_a_report_of_another_shape_is_no_pass(result):
    assert judge(replace(OK, result=result)).cause == "no-result"


def test_an_abort_is_described_by_its_failed_check_and_not_by_the_stack_trace():
    log = (
        "F1226 07:50:46.796452    9635 algebraic_simplifier.cc:616] Check failed: shapes[0] agree\n"
        "*** Check failure stack trace: ***\n"
        "    @     0x7fbade77050f  PyObject_Vectorcall\n"
    )
    error = judge(dies(log, signal.SIGABRT)).error
    assert error == "killed by SIGABRT, after: Check failed: shapes[0] agree"
