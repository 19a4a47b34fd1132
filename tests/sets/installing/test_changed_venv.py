"""A --venv that changes during a run keeps its results, which count for no set."""

import pytest

from support.project import wait_until
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.pooling import has_definition
from wheelproof.records import checks
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace

PROGRAM = """
    import os, time
    if os.path.exists("wait"):
        open("started", "w").close()
        time.sleep(60)
    open("v/mesh.stl", "w").close()
    if os.environ.get("FAULT"):
        print("Memory access fault by GPU node-1")
    open("wait", "w").close()
"""


@pytest.fixture
def run(project, pypi):
    """The words that test the set `s` in its venv, with a program that writes into that."""
    pypi.add("jax", "1.0", {"jax/__init__.py": ""})
    pypi.add("jaxlib", "1.0", {"jaxlib/__init__.py": ""})
    project.session("s", ["jax==1.0", "jaxlib==1.0"])
    project.run("install", "s", "--venv", "v")
    script = project.write("program.py", PROGRAM)
    return "run", "s", "--venv", "v", "--stages", "link", "--script", script


def counts_for_the_set(project, stored):
    (row,) = collate([stored]).rows
    return has_definition(row, find_set(Workspace(project.root), "s"))


def test_a_fault_and_its_log_are_kept_and_marked(project, run):
    done = project.run(*run, status=1, FAULT="1")
    assert "mesh.stl was added" in done.text
    assert project.statuses() == {"install": "ok", "link": "ok", "script": "fault"}
    assert "Memory access fault" in project.log()
    (stored,) = project.records()
    assert (stored.record.variant, stored.record.set.pins["jax"]) == ("changed venv", "1.0")
    assert not counts_for_the_set(project, stored)
    assert [each for each in checks.problems(stored) if "simulated" not in each.problem] == []


def test_a_replay_is_of_the_plain_set(project, run):
    done = project.run(*run, status=1, FAULT="1")
    assert "Next: \n" not in done.text
    assert "VENV_CHANGED" not in project.run("report", "s", status=0).stdout
    project.run("replay", "s", "--yes", status=0)
    replayed = project.records()[-1]
    assert replayed.record.variant is None
    assert counts_for_the_set(project, replayed)


def test_a_run_that_is_killed_later_is_marked_already(project, run):
    process = project.start(*project.command(*run, "--repeat", "2"))
    wait_until((project.root / "started").exists)
    process.kill()
    assert not counts_for_the_set(project, *project.records())


def test_what_was_found_before_a_resume_still_counts(project, run):
    wait = project.write("wait", "")
    process = project.start(*project.command(*run))
    wait_until((project.root / "started").exists)
    process.terminate()
    process.wait(60)
    wait.unlink()

    assert "count for no set" in project.run(*run, "--resume", status=3).stderr
    before, after = project.records()
    assert [stored.record.stage("script").status for stored in (before, after)] == ["skipped", "ok"]
    assert [counts_for_the_set(project, stored) for stored in (before, after)] == [True, False]
