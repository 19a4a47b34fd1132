"""The weekly emulation of PyPI's newest plugins goes red when a result changes, and only then."""

import itertools
import re
import runpy

import pytest

from support.project import CHECKOUT
from support.records import emulated, record, stage, wheel_set
from support.stand_in import needs_the_emulator
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace

JOB = (CHECKOUT / ".github/workflows/compile.yml").read_text().partition("\n  emulate:\n")[2]


def on(jax, stages, name="pinned", target="gfx1151", env=(), **fields):
    pinned = wheel_set(name, target=target, packages=[f"jaxlib=={jax}"], env=dict(env))
    return emulated(name, stages, set=pinned, **fields)


@pytest.fixture
def job(project, monkeypatch):
    def job(earlier, stages, status=0):
        def run(argv):
            if stages:
                project.keep(on("0.12.0", stages, "latest", variant="JAX 0.12.0"))
            return status

        for each in earlier:
            project.keep(each)
        monkeypatch.setenv("WHEELPROOF_ROOT", str(project.root))
        monkeypatch.setattr("subprocess.call", run)
        return runpy.run_path(str(CHECKOUT / ".github/emulate_newest.py"))["main"]("latest")

    return job


def test_each_job_has_a_set_that_follows_pypi():
    targets, rocms = (re.search(rf"{key}: \[(.*)\]", JOB)[1] for key in ("target", "rocm"))
    assert "NAME: ${{ matrix.target }}-latest-${{ matrix.rocm }}\n" in JOB
    for target, rocm in itertools.product(targets.split(", "), rocms.split(", ")):
        found = find_set(Workspace(CHECKOUT), f"{target}-latest-{rocm}")
        assert (found.latest, found.target, found.index) == (True, target, [])


@needs_the_emulator
def test_the_step_is_red_until_its_record_is_kept(project, pypi):
    pypi.add("jax", "1.0", {"jax/__init__.py": ""})
    pypi.add("jaxlib", "1.0", requires=["jax>=2"])
    project.session("s", ["jax", "jaxlib"], 'target = "gfx1151"\nlatest = true', "rocm")
    line = re.search(r"\n +run: (.*)", JOB)[1]
    step = ["bash", "-ec", f'cd "$0"; SUITE=default; {line}', CHECKOUT]
    assert "::error::install is fail" in project.call(*step, NAME="s", status=1).stdout
    assert project.records()[0].record.kind == "emulated"
    project.call(*step, NAME="s", status=0)
    project.call(*step, NAME="no-such-set", status=2)


@pytest.mark.parametrize(
    ("before", "now", "is_red"),
    [
        ("ok", "ok", False),
        ("fault", "fault", False),
        ("emulator-incomplete", "emulator-incomplete", False),
        ("ok", "fail", True),
        ("fail", "ok", True),
        ("fail", "fault", True),
        ("ok", "emulator-incomplete", True),
        ("ok", "not-emulated", True),
        ("not-emulated", "fail", True),
        ("not-emulated", "ok", False),
        ("not-started", "ok", False),
        ("disk-full", "disk-full", True),
    ],
)
def test_a_new_release_is_compared_with_the_one_before(job, capsys, before, now, is_red):
    assert job([on("0.11.1", {"sort": before})], {"sort": now}, status=1) == is_red
    assert ("::error::sort is " in capsys.readouterr().out) == is_red


@pytest.mark.parametrize(("now", "status"), [("ok", 0), ("fail", 1), ("emulator-failed", 1)])
def test_without_a_baseline_only_a_pass_is_green(job, capsys, now, status):
    assert job([], {"sort": now}) == status
    assert "::warning::No earlier result of install, link, sort" in capsys.readouterr().out


@pytest.mark.parametrize("now", ["fail", "emulator-failed", "emulation-too-slow"])
def test_only_a_lasting_result_can_be_accepted(job, capsys, now):
    assert job([on("0.11.1", {"sort": "ok"})], {"sort": now}) == 1
    assert ("To accept that" in capsys.readouterr().out) == (now == "fail")


def test_each_stage_has_the_nearest_baseline(job):
    right, wrong = {"sort": "fail"}, {"sort": "ok"}
    earlier = [
        on("0.11.1", right, "latest", variant="JAX 0.11.1"),
        on("0.11.1", wrong | {"matmul": "fail"}),
        on("0.9.2", wrong | {"matmul": "ok"}),
        on("0.13.0", wrong),
        on("0.12.0", wrong, target="gfx1100"),
        on("0.12.0", wrong, variant="XLA_FLAGS=--a"),
        on("0.12.0", wrong, "flagged", env={"XLA_FLAGS": "--a"}),
        record("gpu", wrong, set=wheel_set("gpu", packages=["jaxlib==0.12.0"])),
    ]
    assert job(earlier, right | {"matmul": "fail"}) == 0


def test_a_pass_on_the_host_alone_was_not_emulated(job):
    cholesky = stage("cholesky", "ok")
    cholesky.details = {"host_calls": ["hipsolverSpotrf"]}
    assert job([on("0.11.1", {"cholesky": cholesky})], {"cholesky": "not-emulated"}) == 0


@pytest.mark.parametrize(("stages", "status"), [(None, 3), ({"sort": "ok"}, 130)])
def test_a_run_that_did_not_end_is_red(job, stages, status):
    assert job([on("0.12.0", {"sort": "ok"}, "latest")], stages, status) == status
