"""Drive the real commands in a workspace of their own.

`Project.run` calls a command in this process. `start` and `call` start a process, for a test of
signals, of streams or of another program.
"""

import contextlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest

from wheelproof.cli import main
from wheelproof.guard import Guarded
from wheelproof.records import store
from wheelproof.sets.environment import without_interference

CHECKOUT = Path(__file__).parents[2]
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
QUICK_TO_COMPILE = {"XLA_FLAGS": "--xla_backend_optimization_level=0"}
"""For tests that spend minutes compiling a program, and moments running it."""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def time_limit(seconds):
    def give_up(*_):
        pytest.fail(f"the command took more than {seconds} s")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def bytecode_on_demand():
    """A context in which `install` compiles no bytecode: of real wheels, most is never imported."""
    start = Guarded.__init__

    def without_the_flag(self, argv, *rest, **options):
        start(self, [word for word in argv if word != "--compile-bytecode"], *rest, **options)

    return mock.patch.object(Guarded, "__init__", without_the_flag)


def files_of(venv):
    return {path for path in venv.rglob("*") if "__pycache__" not in path.parts}


def ended(argv, returncode, stdout, stderr, status):
    done = subprocess.CompletedProcess(argv, returncode, stdout, stderr)
    done.text = stdout + stderr
    assert "wheelproof/cli/main.py" not in stderr, f"a traceback reached the user:\n{stderr}"
    assert status in (None, returncode), done.text
    return done


class Project:
    def __init__(self, root):
        self.root = root
        self.sysroot = root / "machine"
        (root / "sessions").mkdir(parents=True, exist_ok=True)
        self.sysroot.mkdir(exist_ok=True)
        self.started = []
        inherited = without_interference(os.environ)
        dropped = ("VIRTUAL_ENV", "MENAGERIE_ROOT", "FORCE_COLOR")
        self.env = {
            k: v for k, v in inherited.items() if k not in dropped and "VISIBLE_DEV" not in k
        }
        self.env |= {
            "WHEELPROOF_ROOT": str(root),
            "WHEELPROOF_SYSROOT": str(self.sysroot),
            "WHEELPROOF_LOCK": str(root / "gpu.lock"),
            "XDG_STATE_HOME": str(root / "state"),
            "UV_PYTHON_DOWNLOADS": os.environ.get("UV_PYTHON_DOWNLOADS", "automatic"),
        }

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def session(self, name, packages, rest="", platform="cpu"):
        head = f'platform = "{platform}"\npython = "{PYTHON}"\npackages = {json.dumps(packages)}\n'
        return self.write(f"sessions/{name}.toml", head + textwrap.dedent(rest))

    def copy_session(self, name, index_url=None):
        """Copy a real session file, with `index_url` or an empty folder for each address."""
        text = (CHECKOUT / f"sessions/{name}.toml").read_text()
        nowhere = (self.root / "no-index").as_uri() + "/"
        text = re.sub(r"https://[^\s\"]*/", lambda _: index_url or nowhere, text)
        return self.write(f"sessions/{name}.toml", text)

    def keep(self, record):
        path = store.record_path(self.root / "results", record)
        store.write(path, record)
        return path

    def _require_no_address_of_amd(self):
        """Whatever the code under test does, it is given no address of AMD's to go to."""
        for path in self.root.glob("sessions/*"):
            assert not re.search(rb"(amd|radeon)\.com", path.read_bytes()), path

    def start(self, *argv, **env):
        self._require_no_address_of_amd()
        process = subprocess.Popen(
            [str(word) for word in argv],
            cwd=self.root,
            env=self.env | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def stop_all(self):
        for process in self.started:
            with process:
                process.kill()

    def call(self, *argv, status=None, stdin="", timeout=180, **env):
        process = self.start(*argv, **env)
        stdout, stderr = process.communicate(stdin, timeout)
        return ended(argv, process.returncode, stdout, stderr, status)

    def command(self, *arguments):
        return [sys.executable, "-I", "-m", "wheelproof", *arguments]

    def run(self, *arguments, status=None, stdin="", timeout=180, **env):
        self._require_no_address_of_amd()
        argv = [str(word) for word in arguments]
        env = {name: str(value) for name, value in (self.env | env).items()}
        with (
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.object(tempfile, "tempdir", None),  # It remembers TMPDIR.
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
            contextlib.redirect_stdout(io.StringIO(newline=None)) as stdout,
            contextlib.redirect_stderr(io.StringIO(newline=None)) as stderr,
            contextlib.chdir(self.root),
            time_limit(timeout),
        ):
            returncode = main.call(argv)
        return ended(argv, returncode, stdout.getvalue(), stderr.getvalue(), status)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def script(self, source, *arguments):
        """The command that guards `source` with jaxcheck."""
        return self.command(*self.guarding(source), *arguments)

    def guarding(self, source):
        """The arguments of that command."""
        path = self.write("program.py", "import os, signal, sys, time\n" + textwrap.dedent(source))
        return ["check", "--platform", "cpu", "--script", path]

    def guard(self, source, *arguments, **options):
        """Guard `source`, and return its stage."""
        self.last = self.run(*self.guarding(source), *arguments, **options)
        return self.stage("script")

    def records(self):
        records = [store.read(path) for path in store.record_paths([self.root / "results"])]
        return sorted(records, key=lambda stored: stored.record.started)

    def stage(self, name):
        return self.records()[-1].record.stage(name)

    def log(self, name="script"):
        return self.records()[-1].log_path(self.stage(name).log).read_text()

    def statuses(self):
        return {stage.name: stage.status for stage in self.records()[-1].record.stages}
