"""What depends on the device or the build: MJX's limits, f64, Pallas and SciPy."""

import json
import re
import subprocess
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.advice import record, wheel_set
from support.canned import COMPILED, DEVICE, EMULATED, FAULT, OK, status_of
from support.records import HEALTHY, matrix_of
from wheelproof import stages
from wheelproof.evidence.advice import recommend
from wheelproof.guard import Outcome
from wheelproof.stages import STAGES, boot, extras
from wheelproof.stages.check import Check, NotOffered
from wheelproof.stages.defects import rare


def on(platform, architecture=None):
    check = Check(platform)
    check.opened = [SimpleNamespace(**{"compute_capability": architecture} if architecture else {})]
    return check


@pytest.mark.parametrize(
    ("platform", "architectures", "may"),
    [
        ("cpu", [None], False),
        ("rocm", ["gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a:xnack-", "gfx950"], False),
        ("rocm", ["gfx942:sramecc+", "gfx1250", "gfx1300", None], True),
        ("cuda", ["6.1", "7.5"], False),
        ("cuda", ["8.0", "9.0", "12.0", None], True),
        ("mps", [None], True),
    ],
)
def test_only_gpus_with_tf32_and_unknown_ones_are_allowed_it(platform, architectures, may):
    assert {on(platform, each).may_use_tf32() for each in architectures} == {may}


@pytest.mark.parametrize(
    ("platform", "architecture", "has_triton", "outcome"),
    [
        ("cpu", None, True, "no Pallas compiler for cpu"),
        ("metal", None, True, "no Pallas compiler for metal"),
        ("rocm", "gfx1151", True, "Triton"),
        ("rocm", "gfx1151", False, "no Pallas compiler for AMD"),
        ("cuda", "7.5", True, "needs compute capability 8.0"),
        ("cuda", "8.6", True, "Triton"),
        ("cuda", "8.6", False, "needs compute capability 9.0"),
        ("cuda", "12.0", False, "Mosaic GPU"),
    ],
)
def test_pallas_takes_the_compiler_that_jax_has_for_the_device(
    monkeypatch, platform, architecture, has_triton, outcome
):
    monkeypatch.setattr(extras, "jax", SimpleNamespace(__version__="1"))
    monkeypatch.setattr(extras, "find_spec", lambda name: has_triton or None)
    check = on(platform, architecture)
    try:
        extras._choose_back_end(check)
        said = check.details["compiler"]
    except NotOffered as reason:
        said = str(reason)
    assert outcome in said


@pytest.mark.parametrize(("platform", "ending"), [("cuda", NotOffered), ("rocm", RuntimeError)])
def test_an_nvidia_model_that_pallas_does_not_list_is_no_failure(monkeypatch, platform, ending):
    def refuse(check):
        raise RuntimeError("No supported GPU devices found, please specify an abstract GPU device")

    monkeypatch.setattr(extras, "jax", SimpleNamespace(__version__="1"))
    monkeypatch.setattr(extras, "_choose_back_end", lambda check: refuse)
    with pytest.raises(ending):
        extras.pallas(on(platform))


def without_f64():
    with pytest.raises(NotOffered) as raised:
        on("mps").in_f64()
    report = boot._report_of(stages, raised.value, {})
    return Outcome("", 1.0, 1, phase="compiling", result=asdict(report))


@pytest.mark.parametrize("backend", [DEVICE, COMPILED, EMULATED])
def test_what_is_not_offered_is_skipped_with_its_reason(canned, backend):
    canned.outcomes = {"f64": without_f64()}
    result = canned.go("f64,matmul", backend=backend)
    skipped = canned.record().stage("f64")
    assert (skipped.status, skipped.error) == ("skipped", "Apple's GPUs have no f64")
    assert canned.record().stage("matmul").status == "ok"
    assert status_of(result) == 0


def test_a_fault_outweighs_the_skip(canned):
    canned.outcomes = {"f64": replace(without_f64(), fault=FAULT.fault), "probe": OK}
    canned.go("f64")
    assert canned.record().stage("f64").status == "fault"


def test_extras_count_only_for_those_who_ask_for_them():
    quick = {name: "ok" for name, stage in STAGES.items() if stage.suite == "quick"}
    results = quick | HEALTHY | {"ppo": "ok", "ppo_robot": "ok", "pallas": "fail", "f64": "fail"}
    rows = matrix_of(record(stages=results)).rows
    for needs in ([], ["math"], ["training"], ["pallas"], ["f64"]):
        advice = recommend("gfx1151", rows, [wheel_set()], needs)
        assert bool(advice.best) == (needs not in (["pallas"], ["f64"]))


def test_a_rare_defect_gets_all_its_calls_on_a_gpu_unless_time_runs_out(monkeypatch):
    assert len(list(rare._rounds(on("rocm"), 120))) == 120
    monkeypatch.setattr(rare, "MOST_SECONDS", -1)
    slow = on("rocm")
    assert (list(rare._rounds(slow, 120)), slow.details) == ([1], {"rounds": 1})


def test_only_stages_that_say_so_need_scipy_which_jax_may_not_install():
    folder = Path(stages.__file__).parent
    using = [it for it in folder.rglob("*.py") if re.search(r"(?<!jax\.)\bscipy", it.read_text())]
    assert {path.parent for path in using} == {folder / "primitives"}
    assert all("scipy" in it.imports for it in stages.STAGES.values() if it.has_cases)


@pytest.fixture(scope="module")
def report(jax_venv):
    command = [jax_venv / "bin/python", "-I", Path(__file__).with_name("sabotage_extras.py")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.wheels
def test_an_error_that_tf32_could_explain_fails_mjx_on_rdna_and_not_on_gfx942(report):
    step, rollout = report["gfx1151"]
    assert step.startswith("qacc : 1 of")
    assert rollout.startswith("force in call 1: 1 of")
    assert report["gfx942"] == [None, None]


@pytest.mark.wheels
def test_pallas_notices_one_wrong_element(report):
    assert (len(report["pallas"]["caught"]), report["pallas"]["missed"]) == (3, [])


@pytest.mark.wheels
def test_f64_notices_the_precision_of_f32_and_leaves_no_setting_changed(report):
    assert (report["f32"], report["x64 is left on"]) == ("wrong-result", False)


@pytest.mark.wheels
def test_sort_notices_two_rows_of_trainings_shuffle_in_each_others_place(report):
    assert report["swapped"].startswith("training's shuffle of 8192 ")


@pytest.mark.wheels
def test_the_references_agree_with_scipy(report):
    assert report["unlike SciPy"] == []
