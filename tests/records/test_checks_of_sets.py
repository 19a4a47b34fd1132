"""`validate` holds a record's date and set to account, and a name must fit its pins."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from support.records import record, wheel_set
from wheelproof.records import checks
from wheelproof.records.model import Source
from wheelproof.records.store import Stored
from wheelproof.sets.model import Index
from wheelproof.sets.validation import name_contradiction


def problems_of(run):
    stored = Stored(Path(run.set.name, f"{run.run_id}.json"), run)
    return [error.problem for error in checks.problems(stored)]


@pytest.mark.parametrize(("ahead", "is_refused"), [(timedelta(hours=13), 0), (timedelta(2), 1)])
def test_a_date_in_the_future_is_refused(ahead, is_refused):
    problems = problems_of(replace(record(), started=datetime.now(UTC) + ahead))
    assert ["in the future" in problem for problem in problems] == [True] * is_refused


@pytest.mark.parametrize(
    "kind", [{}, {"existing_environment": True}, {"kind": "reported", "source": Source(credit="X")}]
)
@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("env", {"env": {"PROMPT_COMMAND": "echo hello"}}),
        ("env", {"env": {"A;B": "1"}}),
        ("packages", {"packages": ["--index-url=https://example.org/"]}),
        ("index", {"index": [Index("ftp://example.org/", ["rocm"])]}),
        ("symlinks", {"symlinks": {"../link": "file"}}),
        ("name", {"name": "gfx1151-jax0.11.2", "packages": ["jax==0.11.1"]}),
    ],
)
def test_a_records_set_is_held_to_the_rules_of_session_files(key, change, kind):
    (problem,) = problems_of(record(set=wheel_set(**change), **kind))
    assert f": set.{key}: " in problem


@pytest.mark.parametrize(
    ("name", "pin", "fits"),
    [
        ("cpu-jax0.11.1", "jax==0.11.1", True),
        ("cpu-jax0.11", "jax==0.11.1", True),
        ("cpu-jax0.11.0", "jax==0.11", True),
        ("cpu-jax0.11.2", "jax", True),
        ("cpu-jax0.1", "jax==0.11.1", False),
        ("CPU-JAX0.11.2", "jax==0.11.1", False),
        ("gfx1151-rocm7.14.0", "rocm[libraries]==7.14.0a20260608", True),
        ("gfx1151-rocm7.14.1", "rocm[libraries]==7.14.0", False),
    ],
)
def test_a_name_must_fit_the_pins(name, pin, fits):
    assert (name_contradiction(wheel_set(name, packages=[pin])) is None) == fits


def test_an_unedited_copy_under_another_version_does_not_run(project):
    project.copy_session("cpu-jax0.11.1")
    made = project.run("new-session", "cpu-jax0.11.2", "--like", "cpu-jax0.11.1", status=0)
    assert "It will be refused" in made.stdout
    refusal = project.run("run", "cpu-jax0.11.2", status=2).stderr
    assert "cpu-jax0.11.2.toml: name: 'cpu-jax0.11.2' says jax 0.11.2, but it pins" in refusal
