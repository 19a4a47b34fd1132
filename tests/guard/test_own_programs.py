"""--command, --stall and --for, and scripts that end in unusual ways."""

import signal
import sys
import time

import pytest

from support.project import wait_until

pytestmark = pytest.mark.processes

CHATTY = "for n in range(600): print('step', n); time.sleep(0.1)"
OUTLASTED = f"""
import threading
threading.Thread(target=exec, args=[{CHATTY!r}, globals()]).start()
sys.exit(1)
"""

# As much of JAX as the guard looks at.
BRIDGE = """
import os, types
_backends = {}
def backends():
    name = os.environ.get("OPENS", "cpu")
    if name == "nothing":
        raise RuntimeError("no luck")
    device = types.SimpleNamespace(platform=name, device_kind=name)
    return _backends.setdefault(name, types.SimpleNamespace(devices=lambda: [device]))
def _get_backend_uncached(): return backends()
"""
JAX = """
from jax._src import xla_bridge
def devices(): return xla_bridge._get_backend_uncached().devices()
"""
USE_JAX = "python -c 'import jax; jax.devices()'"


def command(project, line, *arguments, **options):
    check = ["check", "--platform", "cpu", "--command", line]
    project.last = project.run(*check, *arguments, **options)
    return project.stage("command") if project.records() else None


@pytest.fixture
def with_jax(project):
    project.write("jax/__init__.py", JAX)
    project.write("jax/_src/xla_bridge.py", BRIDGE)


def test_a_command_is_split_as_by_a_shell_shown_live_and_logged(project):
    project.write(
        "train.py",
        """
        import os, sys, time
        print(sys.argv[1:], sys.prefix, "\\x1b[2Jé")
        while not os.path.exists("go"): time.sleep(0.02)
        """,
    )
    line = """python train.py 'a b' "$(touch x)" *"""
    checker = project.start(*project.command("check", "--platform", "cpu", "--command", line))
    expected = f"['a b', '$(touch x)', '*'] {sys.prefix} é\n"
    assert expected in checker.stdout  # Line by line, while it still runs.
    project.write("go", "")
    assert "its device is not proven" in checker.stdout.read()
    assert checker.wait(60) == 0
    assert project.log("command") == "['<secret>', '<secret>', '*'] <venv> é\n"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--command", "python 'x"], "no closing quotation"),
        (["--command", " "], "it is empty"),
        (["--command", "python x ';' >log"], "a shell, which > needs"),
        (["--command", "A=1 python x"], "Put `env` in front"),
        (["--command", "train-nothing"], "train-nothing is not installed"),
        (["--stall", "5"], "only to your own program"),
        (["--command", "true", "--for", "5", "--timeout", "4"], "before --for"),
    ],
)
def test_what_cannot_work_is_refused(project, arguments, complaint):
    assert complaint in project.run("check", "--platform", "cpu", *arguments, status=2).stderr


def test_a_stall_ends_it_with_the_stack_even_below_a_shell(project):
    project.write(
        "hang.py", "import time\ndef stuck_here(): time.sleep(600)\nprint(1); stuck_here()"
    )
    stage = command(project, "sh -c 'python hang.py; true'", "--stall", "2", status=1)
    assert (stage.status, stage.cause) == ("timeout", "stalled")
    assert "stuck_here" in project.last.stdout
    report = project.json("report", project.records()[0].path, status=0)["report"]
    assert "\n    YOUR-COMMAND\n" in report
    assert "--stall 2" in report


def test_a_program_that_is_still_printing_is_no_hang(project):
    stage = project.guard(CHATTY, "--timeout", "4", "--stall", "3", status=1)
    assert (stage.cause, "still printing" in stage.error) == ("out-of-time", True)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        (CHATTY, "ok"),
        ("sys.exit(1)", "fail"),
        ("print(1); time.sleep(600)", "timeout"),
        (OUTLASTED, "timeout"),
        ("raise ValueError(os.fsdecode(b'\\xff'))", "fail"),
    ],
)
def test_lasting_is_a_pass_unless_it_has_fallen_silent(project, source, status):
    assert project.guard(source, "--for", "1.5", "--stall", "2.5").status == status


def test_runs_of_an_edited_script_are_not_counted_with_the_earlier_ones(project):
    project.guard("pass", status=0)
    refused = project.run(*project.guarding("1"), "--resume", "--repeat", "2", status=2)
    assert "has changed since" in refused.stderr
    assert len(project.guard("pass", "--resume", "--repeat", "2", status=0).attempts) == 2


def test_time_spent_suspended_does_not_count(project):
    source = "open('started', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    checker = project.start(*project.script(source, "--stall", "4"))
    wait_until((project.root / "started").exists)
    checker.send_signal(signal.SIGSTOP)
    time.sleep(4.2)  # The limit itself has to pass.
    checker.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    project.write("go", "")
    assert checker.wait(60) == 0


@pytest.mark.parametrize(
    "source",
    [
        "if len(sys.argv) == 1: os.execv(sys.executable, [sys.executable, __file__, 'again'])",
        "import atexit, pickle\nclass A: pass\n"
        "atexit.register(lambda: os._exit(0 if pickle.dumps(A()) else 1))\n"
        "atexit.register(lambda: open('saved', 'wb').write(pickle.dumps(A())))",
    ],
    ids=["re-exec", "pickling at exit"],
)
def test_a_script_runs_as_python_would_run_it(project, source):
    project.guard(source, status=0)
    assert ("pickle" in source) == any(path.stat().st_size for path in project.root.glob("saved"))


def test_a_linked_script_imports_its_neighbour(project):
    project.write("real/neighbour.py", "")
    (project.root / "link.py").symlink_to(project.write("real/main.py", "import neighbour"))
    project.run("check", "--platform", "cpu", "--script", "link.py", status=0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (USE_JAX, None),
        (f"env OPENS=tpu {USE_JAX}", "cpu-fallback"),
        ("env OPENS=tpu python -c 'import jax, os; jax.devices(); os._exit(0)'", "cpu-fallback"),
        (f'sh -c "OPENS=tpu {USE_JAX}; true"', "cpu-fallback"),
        (f'sh -c "OPENS=tpu {USE_JAX}; {USE_JAX}; true"', None),
        (f'sh -c "OPENS=nothing {USE_JAX}; true"', "unknown"),
    ],
)
def test_the_device_is_proven_wherever_python_runs(project, with_jax, line, cause):
    stage = command(project, line, status=int(cause is not None))
    assert (stage.cause, stage.details["device_proven"]) == (cause, cause is None)


def test_the_jax_of_another_python_is_no_result(project, with_jax):
    command(project, USE_JAX.replace("python", sys._base_executable), status=3)
    assert "another Python" in project.last.stderr


def test_the_users_own_sitecustomize_still_runs(project):
    project.write("site/sitecustomize.py", "MINE = 1")
    line = "python -c 'import sitecustomize; sitecustomize.MINE'"
    assert command(project, line, PYTHONPATH="site").status == "ok"


@pytest.mark.wheels
@pytest.mark.parametrize("first_use", ["jax.devices()", "jax.numpy.ones(3)", "jax.devices('cpu')"])
def test_the_device_of_real_jax_is_proven(project, jax_venv, first_use):
    stage = command(project, f'python -c "import jax; {first_use}"', "--python", jax_venv, status=0)
    assert stage.details["device_proven"]
