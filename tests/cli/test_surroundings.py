"""No home, no working directory, and output that goes nowhere."""

import json
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.wiring import RUN, tiny_set
from wheelproof import workspace
from wheelproof.errors import BadInput, CannotJudge

HOME_VARIABLES = ("HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "USER", "LOGNAME", "PYENV_ROOT")
AS_NAMELESS_USER = ["unshare", "--user", "--map-user=54321"]
PRINTING = [  # One for each thing that prints: argparse, Terminal, print_json, and either tool.
    "wheelproof run --help",
    "wheelproof sets --all",
    "wheelproof sets --json",
    "invoke --version",
    "invoke sets --json",
    "nox --list",
]


def shell(project, script, **options):
    """Run `script`, in which `run` is scripts/run, and check that Python made no noise."""
    define = 'run() { "$PYTHON_TO_USE" "$0" "$@"; }; set -o pipefail; '
    done = project.call("bash", "-c", define + script, RUN, PYTHON_TO_USE=sys.executable, **options)
    assert_no_noise(done)
    return done


def assert_no_noise(done):
    for noise in ("Traceback", "Exception ignored", "Logging error"):
        assert noise not in done.text, done.text


@pytest.mark.processes
@pytest.mark.parametrize("line", PRINTING)
def test_output_that_nobody_reads_is_dropped(project, line):
    assert shell(project, f"run {line} >&- <&-", status=0).stderr == ""
    unread = shell(project, f"run {line} | true")
    assert (unread.returncode, unread.stderr) in [(0, ""), (141, "")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
class TestFull:
    @pytest.mark.processes
    @pytest.mark.parametrize("line", PRINTING)
    def test_output_that_is_lost_is_an_error(self, project, line):
        assert "No space left" in shell(project, f"run {line} >/dev/full", status=3).stderr

    @pytest.mark.processes
    @pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
    @pytest.mark.parametrize(
        ("line", "status"),
        [
            ("", 2),
            ("wheelproof run --nonsense", 2),
            ("jaxcheck --python nope", 2),
            ("invoke nope", 2),
            ("nox -s nope", 3),
            ("nox -- --help", 0),
        ],
    )
    def test_lost_errors_change_no_status(self, project, line, status, redirection):
        done = shell(project, f"run {line} {redirection}", status=status)
        assert "error:" not in done.stdout

    @pytest.mark.processes
    @pytest.mark.parametrize(("redirection", "status"), [(">&- 2>&-", 0), (">/dev/full", 3)])
    def test_a_run_keeps_its_record(self, project, redirection, status):
        command = project.script("print('words')")
        assert_no_noise(
            project.call("sh", "-c", f'"$@" {redirection}', "-", *command, status=status)
        )
        assert project.stage("script").status == "ok"


@pytest.mark.processes
@pytest.mark.parametrize("line", ["jaxcheck", "rocm-run true", "invoke sets", "nox --list"])
def test_a_deleted_working_directory_is_named(project, line):
    done = shell(project, f"mkdir gone; cd gone; rmdir ../gone; run {line}", status=2)
    assert "the working directory has been deleted" in done.stderr


@pytest.mark.processes
def test_the_working_directory_may_go_during_a_run(project):
    project.write("p.py", "import os; os.rmdir(os.getcwd())")
    line = 'jaxcheck --platform cpu --script "$OLDPWD/p.py" --out "$OLDPWD/results"'
    shell(project, f"mkdir gone; cd gone; run {line}", status=0)
    assert project.stage("script").status == "ok"


@pytest.mark.processes
def test_an_error_of_the_system_is_json_too(project):
    project.write("file", "")
    answer = project.json("site", "--out", "file/site", status=2)
    assert answer.keys() == {"error", "fix"}
    done = shell(project, "mkdir gone; cd gone; rmdir ../gone; run wheelproof sets --json")
    assert "deleted" in json.loads(done.stdout)["error"]


def test_the_users_folders_without_a_home(monkeypatch, tmp_path):
    for name in HOME_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert workspace.home() is None
    with pytest.raises(BadInput):
        workspace.expand_home(Path("~/venv"))
    for locate, variable in (
        (workspace.cache_path, "XDG_CACHE_HOME"),
        (workspace.state_path, "XDG_STATE_HOME"),
    ):
        with pytest.raises(CannotJudge) as refusal:
            locate()
        assert variable in refusal.value.remedy
        monkeypatch.setenv(variable, str(tmp_path))
        assert locate() == tmp_path / "wheelproof"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "invoke sets matrix",
        "wheelproof doctor",
        "invoke run tiny --no-gpu",
        "jaxcheck --platform cpu --script p.py",
        "rocm-run true",
        "nox -s tiny -- --no-gpu",
        "invoke install tiny --venv ~/venv",
    ],
)
def test_a_user_without_a_name_or_a_home(project, pypi, line):
    if not shutil.which("unshare") or subprocess.run([*AS_NAMELESS_USER, "true"]).returncode:
        pytest.skip("needs user namespaces")
    tiny_set(project, pypi, "tiny")
    project.write("p.py", "")
    for name in HOME_VARIABLES:
        project.env.pop(name, None)
    assert_no_noise(project.call(*AS_NAMELESS_USER, sys.executable, RUN, *line.split()))


@pytest.mark.processes
@pytest.mark.parametrize("line", ["wheelproof doctor --json", "invoke sets", "nox --list"])
def test_home_may_be_unset(project, line):
    assert shell(project, f"unset HOME; run {line}").stdout
