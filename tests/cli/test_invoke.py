"""The tasks, as invoke offers them."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest

from support.project import CHECKOUT, is_running, wait_until
from support.wiring import LAUNCH, RUN
from wheelproof.cli.usage import COMMANDS
from wheelproof.cli.wiring.invoke_tasks import split_chain


def invoke(project, line, **options):
    return project.call(*LAUNCH, "invoke", *shlex.split(line), **options)


@pytest.mark.parametrize(
    "steps",
    [
        "matrix | site",
        "matrix --check | site --out docs | docs",
        "run | submit",
        "run x --stages a b | submit --dry-run | matrix",
        "run --stages a b --no-gpu x | matrix",
        "run --env=K=V | matrix",
        "run --stages=a x | matrix",
        "run bench | bench bench",  # A set has that name.
        "run x | bench x",
        "run x y --suite quick | matrix",
        "run --all | matrix",
        "sets a bench b | doctor",
        "sets | doctor",
        "recommend --need mjx install | doctor",
        "recommend --need site | doctor",
        "explain - --json | doctor",
        "explain site | site",
        "explain '-a b' | site",
        "diff run --json check | check",
        "submit bench | submit | site",
        "bisect site --stage install --good 1 --bad 2 | site",
        "check --label=--help | site",
    ],
)
def test_where_one_task_ends_and_the_next_begins(project, monkeypatch, steps):
    project.session("bench", ["jax"])
    monkeypatch.setenv("WHEELPROOF_ROOT", str(project.root))
    found, others = split_chain(shlex.split(steps.replace("|", "")), COMMANDS)
    assert " | ".join(map(shlex.join, found)) == steps
    assert not others


@pytest.mark.processes
def test_invoke_knows_the_tasks_and_their_options(project):
    listed = json.loads(invoke(project, "--list --list-format=json", status=0).stdout)
    assert {task["name"] for task in listed["tasks"]} == COMMANDS.keys()
    for line in ("--help explain", "matrix explain -h"):
        assert "standard input" in invoke(project, line, status=0).stdout
    assert not (project.root / "MATRIX.md").exists()


@pytest.mark.processes
@pytest.mark.parametrize(
    ("line", "offered", "not_offered"),
    [
        ("run --", "--emulate", "--check"),
        ("run x --stages a b matrix --", "--check", "--stages"),
        ("diff --j", "--json", "matrix"),
        ("run x", "matrix", "--stages"),
        ("--", "--dry", "--json"),
    ],
)
def test_completion(project, line, offered, not_offered):
    words = invoke(project, f"--complete -- invoke {line}", status=0).stdout.split()
    assert offered in words
    assert not_offered not in words


@pytest.mark.processes
def test_tasks_chain_until_one_fails(project):
    invoke(project, "matrix --check site", status=1)
    invoke(project, "explain nothing.log site", status=2)
    invoke(project, "site matrix --nonsense", status=2)
    assert not (project.root / "site").exists()
    invoke(project, "matrix site", status=0)
    assert (project.root / "MATRIX.md").exists()
    assert (project.root / "site/index.html").exists()


@pytest.mark.processes
@pytest.mark.parametrize(
    "line", ["matirx", "''", "run --timeout", "install x", "run -- --no-gpu x"]
)
def test_bad_usage_is_status_2(project, line):
    assert "Traceback" not in invoke(project, line, status=2).stderr


@pytest.mark.processes
@pytest.mark.parametrize(
    ("line", "variables"),
    [
        ("--dry matrix site --out 'a b'", {}),
        ("matrix site --dry --out 'a b'", {}),
        ("matrix -R site --out 'a b'", {}),
        ("matrix site --out 'a b'", {"INVOKE_RUN_DRY": "1"}),
    ],
)
def test_dry_shows_the_commands_and_changes_nothing(project, line, variables):
    before = set(project.root.rglob("*"))
    first, second = invoke(project, line, status=0, **variables).stdout.splitlines()
    assert shlex.split(first) == [str(RUN), "wheelproof", "matrix"]
    assert shlex.split(second) == [str(RUN), "wheelproof", "site", "--out", "a b"]
    assert set(project.root.rglob("*")) == before


@pytest.mark.processes
def test_dry_submit_is_its_dry_run(project):
    done = invoke(project, "--echo submit --dry", status=2)  # It ran, and found nothing to submit.
    assert done.stdout.endswith("wheelproof submit --dry-run\n")


@pytest.mark.processes
def test_arguments_reach_the_command_as_they_were_typed(project):
    assert '"fault": true' in invoke(project, "explain - --json", stdin="NVRM: Xid").stdout
    assert invoke(project, "--dry sets -- docs --dry").stdout.endswith(" sets -- docs --dry\n")
    assert "-a b; c:" in invoke(project, "explain -- '-a b; c'", status=2).stderr
    substituted = project.call("bash", "-c", '"$0" invoke explain <(echo NVRM: Xid)', RUN, status=0)
    assert "a GPU fault" in substituted.stdout
    project.session("site", ["jax"])
    line = "run --env=XLA_FLAGS=--json --no-gpu site"
    assert invoke(project, f"--dry {line}", status=0).stdout.endswith(f" wheelproof {line}\n")


@pytest.mark.processes
def test_other_tasks_can_call_these_and_join_their_chain(project):
    source = f"""
        import runpy
        from invoke import task

        namespace = runpy.run_path({str(CHECKOUT / "tasks.py")!r})["namespace"]

        @task
        def mine(context, word):
            namespace["run"](context, word, stages=["a", "b"], no_gpu=True, sweep=False, repeat=2)

        namespace.add_task(mine)
    """
    project.write("tasks.py", source)
    done = project.call(sys.executable, "-m", "invoke", "--dry", "sets", "mine", "x", status=0)
    first, second = done.stdout.splitlines()
    assert first.endswith("wheelproof sets")
    assert second.endswith("wheelproof run x --stages=a --stages=b --no-gpu --repeat=2")


@pytest.mark.processes
def test_the_command_keeps_the_terminal(project):
    screen, terminal = pty.openpty()
    env = project.env | {"TERM": "xterm", "NO_COLOR": ""}
    subprocess.run([RUN, "invoke", "explain", "x"], stderr=terminal, env=env, timeout=60)
    assert b"\x1b[31merror" in os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)


@pytest.mark.processes
@pytest.mark.parametrize(
    ("send", "signum"),
    [
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
    ],
)
def test_stopping_invoke_stops_the_command_and_lets_it_clear_up(project, send, signum):
    source = "import os, time\nopen('new', 'w').write(str(os.getpid()))\nos.rename('new', 'pid')"
    project.write("program.py", f"{source}\ntime.sleep(600)")
    line = "check --platform cpu --script program.py site"
    process = project.start(*LAUNCH, "invoke", *line.split())
    wait_until((project.root / "pid").exists)
    send(process.pid, signum)
    if signum != signal.SIGKILL:
        assert process.wait(60) == 128 + signum
        assert project.records() == []
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert project.records() == []
    assert not is_running((project.root / "pid").read_text())
    assert not (project.root / "site").exists()


@pytest.mark.processes
def test_the_list_has_every_task_and_the_everyday_ones_first(project):
    listing = invoke(project, "--list", status=0).stdout
    names = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    assert (names[:3], sorted(names)) == (["recommend", "install", "run"], sorted(COMMANDS))
    assert names[-3:] == ["matrix", "site", "docs"]
    assert invoke(project, "", status=0).stdout == listing
