import re

import pytest

from support.advice import names, record, session_file, wheel_set
from support.machines import amd_gpu
from support.project import CHECKOUT, PYTHON
from support.records import HEALTHY, matrix_of, stage
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.needs import stages_in
from wheelproof.records.model import Source

SETS = [wheel_set("a"), wheel_set("b"), wheel_set("c", preferred=True)]
BROKEN = HEALTHY | {"mjx_reset": "fault", "mjx_step": "skipped"}
REPORTED = {"kind": "reported", "source": Source(credit="A. Tester")}


def advice(*records, needs=()):
    found = recommend("gfx1151", matrix_of(*records).rows, SETS, needs)
    return (
        found.best and found.best.row.name,
        [a.row.name for a in found.avoid],
        names(found.to_try),
    )


def with_ppo(name, **outcome):
    training = [stage("ppo", **outcome), stage("ppo_robot", **outcome)]
    return record(name, [*(stage(*pair) for pair in HEALTHY.items()), *training])


def test_with_no_evidence_it_names_what_to_try():
    assert advice() == (None, [], ["c", "b", "a"])


def test_a_set_that_works_beats_a_preferred_one_that_does_not():
    assert advice(record("a"), record("c", BROKEN)) == ("a", ["c"], ["b"])


def test_a_link_check_or_a_lone_stage_is_no_recommendation():
    records = record("a", {"link": "ok"}, kind="link-only"), record("b", {"devices": "ok"})
    assert advice(*records)[0] is None


def test_a_failure_that_is_not_needed_does_not_rule_a_set_out():
    assert advice(record("a", HEALTHY | {"sort": "fail"}), needs=["mjx"])[:2] == ("a", [])
    assert advice(record("a", HEALTHY | {"sort": "fail"}), needs=["sort"])[:2] == (None, ["a"])


def test_a_need_that_is_untested_is_not_met():
    assert advice(record("a"), needs=["ppo"]) == (None, [], ["a", "c", "b"])


def test_a_workaround_counts_only_against_what_is_needed():
    records = with_ppo("a", status="ok"), with_ppo("c", status="fail", cure="autotuning-off")
    assert advice(*records)[0] == "c"
    assert advice(*records, needs=["ppo"])[0] == "a"
    assert advice(records[1], needs=["ppo"])[0] == "c"


def test_our_own_failing_run_overrules_a_report():
    assert advice(record("a", **REPORTED), record("a", BROKEN))[:2] == (None, ["a"])


def test_a_short_run_does_not_clear_a_reported_fault():
    short = record("a", {"devices": "ok", "matmul": "ok"})
    assert advice(record("a", BROKEN, **REPORTED), short)[:2] == (None, ["a"])
    others = [record("a", machine=machine) for machine in ("m2", "m3")]
    assert advice(record("a", BROKEN, **REPORTED), *others)[:2] == ("a", [])


def test_stand_in_meshes_do_not_clear_a_fault_that_was_seen_with_real_ones():
    passing = record("a")
    passing.stage("mjx_reset").details["meshes"] = "stand-in"
    assert advice(record("a", BROKEN, **REPORTED), passing)[:2] == (None, ["a"])


def test_a_working_gpu_overrules_link_unless_the_rocm_was_not_the_sets():
    healthy = [stage(*pair) for pair in HEALTHY.items()]
    assert advice(record("a", [stage("link", "fail", cause="missing-library"), *healthy]))[0] == "a"
    assert advice(record("a", [stage("link", "fail", cause="system-rocm"), *healthy]))[0] is None


@pytest.fixture
def strix_halo(project, amd, pypi):
    """The shipped sets and reports, with loopback indexes in place of the real ones."""
    for name in ("gfx1151-jax0.11.1", "gfx1151-jax0.9.1", "gfx1151-jax0.9.2-nightly"):
        session = (CHECKOUT / f"sessions/{name}.toml").read_text()
        project.write(f"sessions/{name}.toml", re.sub(r'https?://[^"]+', amd.url, session))
        report = f"results/{name}/20260911-strix-halo-jax.json"
        project.write(report, re.sub(r'https?://[^"]+', amd.url, (CHECKOUT / report).read_text()))
    amd_gpu(project.sysroot)
    return project


def test_the_answer_for_a_strix_halo(strix_halo):
    answer = strix_halo.json("recommend", status=0)
    assert (answer["best"]["set"], answer["best"]["reported"]) == ("gfx1151-jax0.11.1", True)
    assert "rocm[libraries]==7.13.0" in answer["best"]["commands"]
    assert {entry["set"] for entry in answer["avoid"]} == {
        "gfx1151-jax0.9.1",
        "gfx1151-jax0.9.2-nightly",
    }
    assert (
        "with ppo, try gfx1151-jax0.11.1"
        in strix_halo.run("recommend", "--need", "ppo", status=0).stdout
    )
    assert "Did you mean 'mjx'" in strix_halo.run("recommend", "--need", "mjxx", status=2).stderr


def test_a_bare_run_makes_the_same_choice_and_a_known_fault_warns_first(strix_halo):
    (strix_halo.sysroot / "dev/kfd").unlink()  # So that it ends early, with status 3.
    assert strix_halo.run("run", status=3).stdout.startswith("gfx1151-jax0.11.1:")
    assert "known to fault" in strix_halo.run("run", "gfx1151-jax0.9.2-nightly", status=3).stdout


def test_sets_says_what_is_known_of_an_onnx_runtime_set(project):
    project.session("ort", ["onnxruntime"])
    ort = wheel_set("ort", platform="cpu", target=None, packages=["onnxruntime"], python=PYTHON)
    stages = dict.fromkeys(["ort_provider", *stages_in("ONNX")], "ok")
    project.keep(record(stages=stages, set=ort, gpu=None))
    assert project.json("sets", status=0)["sets"][0]["known"].startswith("works")


@pytest.mark.parametrize(
    ("is_tested", "mark"), [(True, "recommended;"), (False, "try this first;")]
)
def test_sets_marks_the_set_that_recommend_names(project, is_tested, mark):
    session_file(project, "a", "preferred = true")
    b = session_file(project, "b")
    if is_tested:
        project.keep(record(set=b))
    name = project.json("recommend", "--target", "gfx1151", status=0)["answer"]["set"]
    table = project.run("sets", "--all", status=0).stdout.splitlines()
    assert [line.split()[0] for line in table if mark in line] == [name]
    assert name == ("b" if is_tested else "a")
