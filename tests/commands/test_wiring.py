"""nox, invoke, the launcher and the installed package."""

import json
import shutil
import sys

import pytest
from uv import find_uv_bin

from support.project import CHECKOUT
from wheelproof.cli import TASKS

RUN = CHECKOUT / "scripts/run"


def test_a_faulty_file_takes_no_other_session_down(project, pypi):
    project.session("sound", ["pip"])
    project.write("sessions/typo.toml", 'platfrom = "cpu"')
    project.write("sessions/garbled.toml", "[[[")
    listed = project.call(RUN, "nox", "--list", status=0).stdout
    assert all(name in listed for name in ("sound", "typo", "garbled -> Faulty", "tests", "lint"))
    project.call(RUN, "nox", "-s", "sound", "--", "--no-gpu", status=0)
    assert "Did you mean 'platform'" in project.call(RUN, "nox", "-s", "typo", status=1).stderr


def test_nox_runs_only_the_session_that_was_named(project, pypi):
    for name in ("jax-0.1", "jax-0.10"):
        project.session(name, ["pip"])
    project.call(RUN, "nox", "-s", "jax-0.10", "--", "--no-gpu", status=0)
    assert [stored.record.set.name for stored in project.records()] == ["jax-0.10"]


def test_invoke_lists_every_task_and_forwards_what_its_parser_cannot(project):
    listed = json.loads(
        project.call(RUN, "invoke", "--list", "--list-format=json", status=0).stdout
    )
    assert {task["name"] for task in listed["tasks"]} == TASKS.keys()
    assert "standard input" in project.call(RUN, "invoke", "explain", "--help", status=0).stdout
    assert (
        '"fault": true'
        in project.call(RUN, "invoke", "explain", "-", "--json", stdin="NVRM: Xid").stdout
    )
    project.call(RUN, "invoke", "recommend", "--target", "gfx1", "--need", "mjx", "ppo", status=0)
    assert "a b; c" in project.call(RUN, "invoke", "explain", "a b; c", status=2).stderr


def test_every_task_has_help_and_json(project):
    for task in TASKS:
        assert "--json" in project.run(task, "--help", status=0).stdout


def test_the_launcher_execs_and_leaves_the_callers_venv(project):
    show = "import os; print(os.getpid(), os.environ['VIRTUAL_ENV'])"
    process = project.start(sys.executable, RUN, "python", "-c", show, VIRTUAL_ENV="/mine")
    assert process.communicate(timeout=120)[0].split() == [str(process.pid), "/mine"]


@pytest.mark.wheels
def test_the_wiring_needs_only_nox_invoke_and_uv(project):
    project.call(find_uv_bin(), "venv", "--python", sys.executable, "bare", status=0)
    project.call(
        find_uv_bin(), "pip", "install", "--python", "bare", "nox", "invoke", "uv", status=0
    )
    project.copy_session("gfx1151-jax0.11.1")
    done = project.call(
        "bare/bin/nox", "-f", CHECKOUT / "noxfile.py", "-s", "gfx1151-jax0.11.1", status=1
    )
    assert "no AMD GPU" in done.stderr
    project.call("bare/bin/invoke", "-r", CHECKOUT, "matrix", status=0)


@pytest.mark.wheels
def test_the_installed_package_holds_the_sets_and_the_results(project):
    source = project.root / "source"
    shutil.copytree(
        CHECKOUT, source, ignore=shutil.ignore_patterns(".tools", ".git", ".*_cache", ".venv")
    )
    project.write("source/results/results.jsonl", "private")
    project.call(find_uv_bin(), "venv", "--python", sys.executable, "own", status=0)
    project.call(find_uv_bin(), "pip", "install", "--python", "own", source, status=0, timeout=600)
    shutil.rmtree(source)
    del project.env["WHEELPROOF_ROOT"]
    answer = project.call("own/bin/wheelproof", "recommend", "--target", "gfx1151", status=0).stdout
    assert "`wheelproof install gfx1151-" in answer
    project.call("own/bin/wheelproof", "site", status=0)
    project.call(
        "own/bin/jaxcheck", "--platform=cpu", "--script", project.write("p.py", ""), status=0
    )
    project.call("own/bin/rocm-run", "--help", status=0)
    assert not list(project.root.glob("own/**/results.jsonl"))
