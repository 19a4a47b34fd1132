"""The real command against processes that really misbehave."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support.project import CHECKOUT, is_running, wait_until
from wheelproof import guard
from wheelproof.guard import keeper

pytestmark = pytest.mark.processes

FAULT = "Memory access fault by GPU node-1 (Agent handle: 0x55) on address 0x7f"
HANG = "time.sleep(600)"
FAMILY = """
import subprocess
sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
children = [subprocess.Popen(sleep), subprocess.Popen(sleep, start_new_session=True)]
pids = [os.getpid(), *(child.pid for child in children)]
if sys.platform == "linux":  # An orphan that has also shed the environment.
    orphan = "setsid env -i sleep 600 >/dev/null & echo $!"
    pids.append(int(subprocess.check_output(orphan, shell=True)))
with open("draft", "w") as file:
    print(*pids, file=file)
os.rename("draft", "pids")
"""


def family(project):
    wait_until((project.root / "pids").exists)
    return (project.root / "pids").read_text().split()


@pytest.mark.parametrize(
    "write",
    [
        f"print({FAULT!r})",
        f"print({FAULT!r}, file=sys.stderr)",
        f"os.write(2, {FAULT.encode()!r})",
        f"os.write(1, b'\\xff\\xfe\\x80' + {FAULT.encode()!r} + b'\\xc3')",
        f"import ctypes; ctypes.CDLL(None).printf({FAULT.encode()!r})",
        f"for c in {FAULT!r}[:30]: os.write(1, c.encode()); os.write(2, b'x'); time.sleep(0.01)",
    ],
    ids=["stdout", "stderr", "no newline", "invalid UTF-8", "C stdio", "in pieces"],
)
def test_fault_text_kills_the_stage(project, write):
    stage = project.guard(f"{write}\n{HANG}", status=1)
    assert (stage.status, stage.cause, stage.attempts[0].exit_code) == ("fault", "page-fault", None)


def test_the_lines_that_follow_a_fault_are_kept(project):
    stage = project.guard(
        f"""
        print("GPU core dump failed")
        time.sleep(0.05)
        print("Queue aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION")
        print("Kernel Name: input_scatter_fusion_5")
        {HANG}
        """
    )
    assert stage.cause == "aperture-violation"
    assert "input_scatter_fusion_5" in project.log()


def test_a_fault_counts_even_after_exit_0(project):
    assert project.guard(f"print({FAULT!r})", status=1).status == "fault"


def test_alarming_but_harmless_text_does_not_stop_a_stage(project):
    text = "HSA_STATUS_ERROR\nXlaRuntimeError\nrocblaslt error\namdgpu: [gfxhub] page fault"
    source = f"print({text!r}); time.sleep(0.6); open('finished', 'w')"
    assert project.guard(source, status=0).status == "ok"
    assert (project.root / "finished").exists()


@pytest.mark.parametrize(
    ("hang", "busy"),
    [("re.match('(a+)+b', 'a' * 99)", True), ("ctypes.PyDLL(None).sleep(600)", False)],
)
def test_a_silent_hang_that_holds_the_gil_and_ignores_signals(project, hang, busy):
    source = f"""
        import ctypes, re
        for name in ("SIGTERM", "SIGINT", "SIGUSR1", "SIGUSR2", "SIGALRM"):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
        def stuck_here(): {hang}
        stuck_here()
    """
    stage = project.guard(source, "--timeout", "2", status=1)
    assert (stage.status, stage.attempts[0].phase) == ("timeout", "running")
    assert stage.attempts[0].using_cpu is busy
    assert "stuck_here" in stage.stack


@pytest.mark.parametrize(("ending", "status"), [("", "ok"), (f"print({FAULT!r}); {HANG}", "fault")])
def test_no_descendant_is_left_or_blocks_the_guard(project, ending, status):
    assert project.guard(FAMILY + ending).status == status
    assert not any(map(is_running, family(project)))


def test_the_sweep_for_systems_without_a_subreaper_finds_a_marked_process(project):
    marked = project.start("sleep", "600", **{keeper.MARKER: str(project.root)})
    other = project.start("sleep", "600")
    assert keeper.kill_marked(str(project.root))
    assert marked.wait(30) == -signal.SIGKILL
    assert other.poll() is None


@pytest.fixture
def freezer():
    """Only version 1 of the freezer holds a process through SIGKILL."""
    group = Path(f"/sys/fs/cgroup/freezer/wheelproof-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError:
        pytest.skip("no cgroup freezer that this user may write")
    yield group
    (group / "freezer.state").write_text("THAWED")
    wait_until(lambda: not (group / "tasks").read_text())
    group.rmdir()


def test_a_process_that_outlives_sigkill_stops_the_run(project, freezer):
    source = f"""
        open("{freezer}/cgroup.procs", "w").write(str(os.getpid()))
        open("{freezer}/freezer.state", "w").write("FROZEN")
        {HANG}
    """
    stage = project.guard(source, "--timeout", "1", "--repeat", "3", status=1)
    assert [(a.status, a.outlived_sigkill) for a in stage.attempts] == [("timeout", True)]
    assert "reboot" in project.last.text


def test_a_flood_keeps_head_tail_and_the_fault_in_bounded_memory(project):
    source = f"""
        print("the first line")
        block = b"\\xff a line of noise, and no more than that\\n" * 25_000
        for _ in range(120): os.write(1, block)  # More than the bound on memory.
        print({FAULT!r})
        while True: os.write(1, block)
    """
    checker = project.start(*project.script(source))
    peak = 0
    while checker.poll() is None:
        peak = max(peak, psutil.Process(checker.pid).memory_info().rss)
        with contextlib.suppress(subprocess.TimeoutExpired):
            checker.wait(0.1)
    log = project.log()
    assert project.stage("script").status == "fault"
    assert log.startswith("the first line")
    assert FAULT in log
    assert len(log.encode()) <= 2_000_000
    assert 0 < peak < 100_000_000


def test_a_signal_with_no_text_is_named_and_dumps_no_core(project):
    stage = project.guard("os.kill(os.getpid(), signal.SIGSEGV)", status=1)
    assert (stage.status, stage.cause) == ("fail", "host-segfault")
    assert "SIGSEGV" in stage.error
    assert not list(project.root.glob("core*"))


@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        ("os._exit(0)", "ok", None),
        ("sys.exit(0)", "ok", None),
        ("sys.exit(7)", "fail", "unknown"),
        ("input()", "fail", "unknown"),
        ('print(\'{"result": {"ok": true}}\'); os._exit(1)', "fail", "unknown"),
        ("import atexit; atexit.register(os.abort)", "fail", "crash-at-exit"),
        ("import atexit; atexit.register(time.sleep, 600)", "timeout", "hang-at-exit"),
        (f"os.closerange(0, 99); {HANG}", "timeout", "hang"),
        (f"os.kill(os.getpid(), signal.SIGSTOP); {HANG}", "timeout", "hang"),
        (f"os.kill(os.getppid(), signal.SIGKILL); {HANG}", "fail", "crash"),
    ],
)
def test_other_endings(project, source, status, cause):
    stage = project.guard(source, "--timeout", "3", status=int(status != "ok"))
    assert (stage.status, stage.cause) == (status, cause)
    assert ("at exit" in (stage.error or "")) == ("atexit" in source)


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("under_nox", [False, True])
def test_stopping_the_checker_leaves_nothing_running(project, pypi, signum, under_nox):
    command = project.script(FAMILY + HANG)
    if under_nox:
        project.session("tiny", ["pip"])
        command = [CHECKOUT / "scripts/run", "nox", "-s", "tiny", "--", "--script", "program.py"]
    checker = project.start(*command)
    pids = family(project)
    assert project.stage("script").status == "incomplete"
    (os.killpg if signum == signal.SIGINT else os.kill)(checker.pid, signum)
    checker.communicate(timeout=60)
    assert checker.returncode != 0
    wait_until(lambda: not any(map(is_running, pids)))
    killed = signum == signal.SIGKILL and not under_nox
    assert len(project.records()) == killed  # It tested nothing, so the next run removes that.


def test_a_checker_that_was_suspended_past_the_deadline_blames_nothing(project):
    source = "open('started', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    checker = project.start(*project.script(source, "--timeout", "3"))
    wait_until((project.root / "started").exists)
    checker.send_signal(signal.SIGSTOP)
    project.write("go", "")
    time.sleep(3.5)  # The deadline itself has to pass.
    checker.send_signal(signal.SIGCONT)
    assert checker.wait(60) == 0


def test_a_reader_that_leaves_costs_no_result(project):
    checker = project.start(*project.script("time.sleep(0.3)"))
    checker.stdout.close()
    assert checker.wait(60) == 0
    assert project.stage("script").status == "ok"


def test_a_fault_is_on_disk_before_the_kill_so_ctrl_c_cannot_erase_it(project, freezer):
    source = f"""
        open("{freezer}/cgroup.procs", "w").write(str(os.getpid()))
        print({FAULT!r})
        open("{freezer}/freezer.state", "w").write("FROZEN")
    """
    checker = project.start(*project.script(source))
    wait_until(lambda: project.records() and project.stage("script").status == "fault")
    checker.send_signal(signal.SIGINT)
    (freezer / "freezer.state").write_text("THAWED")  # Or the keeper would wait for it in vain.
    assert checker.wait(60) == 130
    assert FAULT in project.log()


def test_a_process_starts_as_a_shell_would_start_it():
    assert guard.run(["sh", "-c", "kill -PIPE $$"], 30).exit_code == -signal.SIGPIPE
    assert guard.run(["sh", "-c", "kill -XFSZ $$"], 30).exit_code == -signal.SIGXFSZ
    source = "import os; print(sum(os.path.exists(f'/dev/fd/{n}') for n in range(999)))"
    # The three streams and the side channel. With the keeper's report, it could forge its end.
    assert guard.run([sys.executable, "-c", source], 30).log == "4\n"


@pytest.mark.parametrize(
    "where",
    [{"argv": ["/no/such"]}, {"argv": ["true", "\0"]}, {"argv": ["true"], "cwd": "/no/such"}],
)
def test_a_process_that_cannot_start_says_so(where):
    outcome = guard.run(timeout=30, **where)
    assert (outcome.exit_code, outcome.log.startswith("cannot start")) == (127, True)
