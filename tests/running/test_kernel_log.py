"""A pass stands unless the kernel logged a GPU fault of the stage's own process."""

import os
import time
from dataclasses import replace

import pytest

from support.canned import OK, CannedSource, FakeBackend
from support.machines import amd_gpu, put
from wheelproof.host.kernel_log import KernelLog
from wheelproof.hunting.generator import generate
from wheelproof.hunting.trials import Faulted, Lane
from wheelproof.running.harness import Harness
from wheelproof.running.jobs import job_for
from wheelproof.running.observer import Observer
from wheelproof.running.request import Options, Request
from wheelproof.stages import GENERATED

# The forms of these lines are those of ROCm/TheRock issue 1271, freebsd/drm-kmod issue 78,
# keybase/client issue 25070, tinygrad issue 6947 and NVIDIA/open-gpu-kernel-modules issue 1150.
AMD = "amdgpu 0000:c2:00.0: amdgpu: "
PAGE_FAULT = AMD + "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32773)"
NAMED = AMD + " Process python pid 5578 thread python pid 5578"
OLD_PAGE_FAULT = (
    AMD + "[gfxhub0] retry page fault (src_id:0 ring:0 vmid:5 pasid:32772, "
    "for process python pid 5578 thread python pid 5590)"
)
TIMED_OUT = "[drm:amdgpu_job_timedout [amdgpu]] *ERROR* "
TIMEOUT = TIMED_OUT + "ring gfx_0.0.0 timeout, signaled seq=40735, emitted seq=40738"
TIMEOUT_NAMED = TIMED_OUT + "Process information: process python pid 5578 thread python pid 5590"
RESET = AMD + "GPU reset begin!"
XID = "NVRM: Xid (PCI:0000:01:00): {}, pid=5578, name=python, Ch 00000030"
ROUTINE = "amdgpu: Freeing queue vital buffer 0x7f444d000000, queue evicted"
HOSTS_PIDS = "pid:[4026531836]"


class Notes(Observer):
    def __init__(self):
        self.heard = []

    def note(self, text, *, once=False):
        self.heard.append(text)


def in_namespace(sysroot, namespace):
    link = sysroot / "proc/self/ns/pid"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(namespace)


@pytest.fixture
def sysroot(canned, tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    in_namespace(tmp_path, HOSTS_PIDS)
    return tmp_path


@pytest.fixture
def matmul(canned, sysroot):
    """Have process 5578 pass matmul while the kernel logs these lines. Give its stage and notes."""

    def run(*lines, outcome=OK, **options):
        canned.outcomes["matmul"] = replace(outcome, pids=frozenset([5578]))
        canned.kernel_messages, notes = list(lines), Notes()
        made = canned.go("matmul", observer=notes, **options).stored.record
        return made.stage("matmul"), notes.heard

    return run


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([PAGE_FAULT, NAMED], "page-fault"),
        ([PAGE_FAULT, NAMED.replace("Process", "in process")], "page-fault"),
        ([OLD_PAGE_FAULT], "page-fault"),
        ([*[ROUTINE] * 40, PAGE_FAULT, NAMED], "page-fault"),
        ([PAGE_FAULT, NAMED.replace("5578", "77"), PAGE_FAULT, NAMED], "page-fault"),
        ([TIMEOUT, TIMEOUT_NAMED, RESET], "gpu-hang"),
        ([XID.format(31)], "page-fault"),
        ([XID.format(13)], "kernel-exception"),
    ],
)
def test_a_fault_that_names_the_stages_process_is_no_pass(matmul, lines, cause):
    stage, notes = matmul(*lines)
    assert (stage.status, stage.cause, notes) == ("fault", cause, [])
    assert "pid" in stage.error
    assert ROUTINE not in stage.kernel_log


@pytest.mark.parametrize(
    "lines",
    [
        [PAGE_FAULT, NAMED.replace("5578", "55780")],
        [PAGE_FAULT, AMD + " Process Xorg pid 90 thread Xorg:cs0 pid 5578"],
        [PAGE_FAULT],
        [RESET],
        [XID.format(45) + " caused by previous Xid 149"],
    ],
)
def test_any_other_fault_is_kept_and_told_beside_the_pass(matmul, lines):
    stage, notes = matmul(ROUTINE, *lines)
    assert (stage.status, stage.kernel_log[0]) == ("ok", lines[0])
    assert len(stage.kernel_log) == len(lines)
    (note,) = notes
    assert "another program" in note
    assert lines[0] in note


def test_in_a_container_the_same_number_is_another_process(matmul, sysroot):
    in_namespace(sysroot, "pid:[4026532714]")
    stage, notes = matmul(PAGE_FAULT, NAMED)
    assert (stage.status, stage.kernel_log[0], len(notes)) == ("ok", PAGE_FAULT, 1)


def test_a_program_that_we_killed_at_work_is_not_blamed(matmul):
    stage, _ = matmul(PAGE_FAULT, NAMED, outcome=replace(OK, exit_code=None, lasted=True))
    assert (stage.status, stage.kernel_log[0]) == ("ok", PAGE_FAULT)


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        ([ROUTINE, NAMED], {}),
        ([PAGE_FAULT, NAMED], {"source": CannedSource(platform="cpu")}),
        ([PAGE_FAULT, NAMED], {"backend": FakeBackend()}),
    ],
)
def test_routine_lines_and_runs_without_a_gpu_leave_no_trace(matmul, lines, options):
    stage, notes = matmul(*lines, **options)
    assert (stage.status, stage.kernel_log, notes) == ("ok", [], [])


def test_the_gpu_is_probed_before_the_next_stage(canned, sysroot):
    canned.outcomes["matmul"] = replace(OK, pids=frozenset([5578]))
    canned.kernel_messages = [PAGE_FAULT, NAMED]
    canned.go("matmul sort")
    assert canned.launched == ["matmul", "probe", "sort"]


def test_the_lines_of_a_later_repeat_are_kept(canned, sysroot):
    def with_a_reset(before_kill):
        canned.kernel_messages = [RESET]
        return OK

    canned.outcomes["matmul"] = [OK, with_a_reset]
    assert canned.go("matmul", repeat=2).stored.record.stage("matmul").kernel_log == [RESET]


def test_a_hunt_stops_at_its_own_fault_and_only_tells_of_anothers(canned, sysroot):
    source, notes = CannedSource(), Notes()
    request = Request(source=source, jobs=[job_for(GENERATED)], results=sysroot, options=Options())
    prepared = source.prepare(request, sysroot, notes)
    lane = Lane(Harness(request, prepared.subject, prepared.record, canned, canned, notes))
    canned.kernel_messages = [PAGE_FAULT, NAMED]
    passed = replace(OK, phase="calling", exit_code=None, goes_on=True)
    canned.outcomes["generated"] = [replace(passed, pids=frozenset([n])) for n in (77, 5578)]
    assert lane.search(generate(0, 1)).verdict.status == "ok"
    assert ["another program" in note for note in notes.heard] == [True]
    with pytest.raises(Faulted, match=r"^it passed, but the kernel logged"):
        lane.search(generate(0, 2))


@pytest.mark.processes
def test_the_child_of_a_real_program_is_tied_to_its_fault(project):
    amd_gpu(project.sysroot)
    in_namespace(project.sysroot, HOSTS_PIDS)
    put(project.sysroot, "dev/kmsg")
    lines = f"3,1,1,-;{PAGE_FAULT}\n3,2,2,-;{NAMED}\n"
    source = f"""
        if os.fork():
            os.wait()
        else:
            open("machine/dev/kmsg", "a").write({lines!r}.replace("5578", str(os.getpid())))
            time.sleep(1.5)
            os._exit(0)
    """
    stage = project.guard(source, "--platform", "rocm")
    assert (stage.status, stage.cause, project.last.returncode) == ("fault", "page-fault", 1)


def test_the_journal_is_asked_after_the_stage_and_from_its_start(sysroot, monkeypatch):
    put(sysroot, "journalctl", f'#!/bin/sh\necho "amdgpu $4"\ncat {sysroot}/journal')
    (sysroot / "journalctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{sysroot}{os.pathsep}{os.environ['PATH']}")
    before = time.time()
    with KernelLog() as log:
        started = time.time()
        put(sysroot, "journal", f"NVRM: GPU Board Serial Number: 1\nusb 1-1: new\n{RESET}")
        asked, *lines = log.messages()
    assert lines == [RESET]
    assert before - 1e-5 <= float(asked.removeprefix("amdgpu --since=@")) <= started + 1e-5


def test_a_log_that_cannot_be_read_is_empty(sysroot, monkeypatch):
    monkeypatch.setenv("PATH", str(sysroot))
    assert KernelLog().messages() == []
