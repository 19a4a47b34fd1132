"""Hints and usage lines name the command that the user typed."""

import shlex

import pytest

from support.project import CHECKOUT
from support.wiring import LAUNCH, RUN, hints_in, tiny_set
from wheelproof.cli import hints

DIRECT = ":"
INVOKE = "invoke:inv"
NOX = "nox:scripts/run nox"


@pytest.fixture
def started_by(monkeypatch):
    def take(caller):
        monkeypatch.setenv(hints.CALLER_VARIABLE, caller)
        hints.take_caller()

    yield take
    take(DIRECT)


@pytest.mark.parametrize(
    ("caller", "written", "expected"),
    [
        (DIRECT, "wheelproof run x", "scripts/run wheelproof run x"),
        (DIRECT, "wheelproof-like", "wheelproof-like"),
        (INVOKE, "wheelproof run x --suite full", "inv run x --suite full"),
        (INVOKE, "wheelproof --help", "inv --list"),
        (INVOKE, "jaxcheck --platform cpu", "scripts/run jaxcheck --platform cpu"),
        (NOX, "wheelproof run", "scripts/run nox"),
        (NOX, "wheelproof run x", "scripts/run nox -s x"),
        (NOX, "wheelproof run --resume", "scripts/run nox -- --resume"),
        (NOX, "wheelproof run x --env K=V", "scripts/run nox -s x -- --env K=V"),
        (NOX, "wheelproof submit", "scripts/run invoke submit"),
        (NOX, "rocm-run", "scripts/run rocm-run"),
    ],
)
def test_spelling(monkeypatch, started_by, caller, written, expected):
    monkeypatch.chdir(CHECKOUT)
    started_by(caller)
    respelt = hints.respell_hints(f"`{written}` wheelproof `{written}`.")
    assert respelt == f"`{expected}` wheelproof `{expected}`."


def test_the_launcher_can_be_run_from_its_own_folder(monkeypatch):
    monkeypatch.chdir(RUN.parent)
    assert hints.spell("jaxcheck") == "./run jaxcheck"


@pytest.mark.processes
@pytest.mark.parametrize(
    ("line", "tool"),
    [
        ("wheelproof run nope", "wheelproof"),
        ("invoke run nope", "invoke"),
        ("nox -- nope", "invoke"),
    ],
)
def test_a_hint_runs(project, line, tool):
    [hint] = hints_in(project.call(*LAUNCH, *line.split()).stderr)
    assert shlex.split(hint) == [str(RUN), tool, "sets", "--all"]
    project.call("sh", "-c", hint, status=0)


@pytest.mark.processes
def test_a_hint_for_nox_runs(project, started_by):
    project.session("tiny", ["jax"])
    started_by(f"nox:{shlex.quote(str(RUN))} nox")
    done = project.call("sh", "-c", hints.spell("wheelproof run tiny --stages nope"), status=1)
    assert "Running session tiny" in done.stderr
    assert "'nope'" in done.stderr


@pytest.mark.processes
@pytest.mark.parametrize(
    ("line", "usage"),
    [
        ("wheelproof run", "wheelproof run"),
        ("invoke run", "invoke run"),
        ("jaxcheck", "jaxcheck"),
        ("nox --", "nox [-s NAME] --"),
    ],
)
def test_the_usage_line(project, line, usage):
    done = project.call("sh", "-c", f'cd "$0" && scripts/run {line} --help', CHECKOUT, status=0)
    assert done.stdout.startswith(f"usage: scripts/run {usage} [")


@pytest.mark.parametrize("line", ["invoke check --platform cpu", "nox -s tiny --"])
def test_no_program_inherits_what_wheelproof_was_told_of_its_caller(project, pypi, line):
    tiny_set(project, pypi, "tiny")
    source = """
        import os
        assert not {"WHEELPROOF_CALLER", "WHEELPROOF_PARENT"} & os.environ.keys()
    """
    project.call(*LAUNCH, *line.split(), "--script", project.write("program.py", source), status=0)


def test_an_installed_program_that_path_does_not_find_is_named_by_its_path(monkeypatch, tmp_path):
    monkeypatch.setattr(hints, "LAUNCHER", tmp_path / "no clone")
    monkeypatch.chdir(tmp_path)
    own = tmp_path / "bin"
    own.mkdir()
    for program in ("jaxcheck", "uv"):
        (own / program).touch(0o755)
    monkeypatch.setattr("sysconfig.get_path", lambda name: own)
    text = "`jaxcheck -h`, `uv cache clean`"
    monkeypatch.setenv("PATH", str(own))
    assert hints.respell_hints(text) == text
    monkeypatch.setenv("PATH", str(tmp_path))
    assert hints.respell_hints(text) == "`bin/jaxcheck -h`, `bin/uv cache clean`"
