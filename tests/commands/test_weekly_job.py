"""The weekly job of a set goes red when something new has broken, and only then."""

import sys

import pytest

from support.project import CHECKOUT

SCRIPT = CHECKOUT / ".github/check_set.py"


@pytest.fixture
def job(project, pypi):
    for name in ("jax", "jaxlib"):
        pypi.add(name, "0.9.2", {f"{name}/__init__.py": ""})
    project.session("s", ["jax==0.9.2", "jaxlib==0.9.2"])
    return lambda status: project.call(sys.executable, SCRIPT, "s", "--no-gpu", status=status)


def test_the_workflow_runs_this_script():
    workflow = (CHECKOUT / ".github/workflows/sessions.yml").read_text()
    assert 'run: scripts/run python .github/check_set.py "$NAME" "$MODE"\n' in workflow


def test_a_dead_index_is_noticed(job, pypi):
    job(0)
    pypi.override = lambda path: (404, b"")
    job(3)


def test_a_failure_is_news_until_its_record_is_kept(project, job, pypi):
    job(0)
    pypi.add("jaxlib", "0.9.2", requires=["jax>=1"])
    assert "s newly fails install" in job(1).stdout
    job(0)
    (only,) = project.records()
    assert only.record.stage("install").status == "fail"


def test_a_set_that_this_runner_could_never_test_is_left_out(project, job):
    project.session("s", ["jax==0.9.2"], 'target = "gfx1151"\nsystem_rocm = true\n', "rocm")
    assert "Leaving out s: it uses the system's ROCm" in job(0).stdout
