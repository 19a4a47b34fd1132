"""The weekly job of a set goes red when something new has broken, and only then."""

import runpy
import sys

import pytest

from support.project import CHECKOUT
from support.records import record, stage
from wheelproof.records.model import Attempt, skipped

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


@pytest.mark.parametrize(
    ("under_the_shim", "rest", "status"),
    [("ok", [], 0), ("fault", [], 1), ("ok", [skipped("sort", "disk-full", "")], 3)],
)
def test_a_known_failure_hides_no_news(project, job, monkeypatch, under_the_shim, rest, status):
    def ppo(ending):
        failed = stage("ppo", "fail", cause="brax-needs-old-jax")
        failed.attempts.append(Attempt(status=ending, workaround="brax-shim"))
        return failed

    def run(argv):
        project.keep(record("s", [ppo(under_the_shim), *rest]))
        return 1

    project.keep(record("s", [ppo("ok")]))
    monkeypatch.setenv("WHEELPROOF_ROOT", str(project.root))
    monkeypatch.setattr("subprocess.call", run)
    assert runpy.run_path(str(SCRIPT))["main"]("s", "--suite=full") == status


def test_a_set_that_this_runner_could_never_test_is_left_out(project, job):
    project.session("s", ["jax==0.9.2"], 'target = "gfx1151"\nsystem_rocm = true\n', "rocm")
    assert "Leaving out s: it uses the system's ROCm" in job(0).stdout
