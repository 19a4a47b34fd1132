"""Variables that are only named like those which change a verdict."""

import json

import pytest

from wheelproof.sets.environment import interfering, relevant, without_interference

HARMLESS = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1", "CUDA_VERSION": "13.0"}


def test_they_are_dropped_without_a_word_and_not_recorded():
    assert interfering(HARMLESS) == []
    assert relevant(HARMLESS) == without_interference(HARMLESS) == {}


@pytest.mark.parametrize(
    "name",
    ["PYTHONPATH", "PYTHONOPTIMIZE", "PYTHONWARNINGS", "PYTHON_GIL", "TF_CPP_MIN_LOG_LEVEL"],
)
def test_one_that_can_change_a_verdict_is_dropped_and_named(name):
    assert interfering({name: "1"}) == [name]
    assert without_interference({name: "1"}) == {}


def test_a_session_names_only_the_others(project, pypi):
    pypi.add("jax", "1.0")
    project.session("s", ["jax"])
    program = project.write("program.py", "")
    done = project.run("run", "s", "--script", program, status=0, PYTHONOPTIMIZE="1", **HARMLESS)
    assert "Ignoring PYTHONOPTIMIZE from" in done.text


@pytest.mark.processes
def test_they_do_not_split_jaxchecks_rows(project):
    project.guard("", status=0)
    project.guard("", status=0, **HARMLESS)
    first, second = (stored.record for stored in project.records())
    assert (first.set, first.environment) == (second.set, second.environment)


@pytest.mark.processes
def test_an_older_record_that_holds_one_can_be_resumed(project):
    project.guard("", status=0)
    path = project.records()[0].path
    data = json.loads(path.read_text())
    data["environment"] |= HARMLESS
    data["stages"][0] |= {"status": "skipped", "cause": "interrupted", "attempts": []}
    path.write_text(json.dumps(data))
    assert project.guard("", "--resume", status=0).status == "ok"
