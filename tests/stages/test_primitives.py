"""--suite primitives: samples of JAX's cases on a made-up GPU, and what their endings count for."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from support import stand_in
from support.canned import EMULATED, WRONG, CannedSource, raises, status_of
from support.machines import amd_gpu
from support.records import record
from wheelproof import stages
from wheelproof.errors import CannotJudge
from wheelproof.evidence.matrix import collate
from wheelproof.records.store import Stored
from wheelproof.running import jobs
from wheelproof.stages.check import Check, StageFailure
from wheelproof.stages.primitives.tally import CaseEnding, Result, Tally

WITH_ABSL = CannedSource(modules=frozenset(["jax", "absl", "scipy"]))
LACKING = "\nwheelproof emulator: not emulated: the call hipNew\n"


def on_the_stand_in(test):
    return pytest.mark.wheels(stand_in.needs_the_emulator(test))


@pytest.fixture
def run_sample(project, rocm_venv, monkeypatch):
    """Run the cases of a stage whose names match, and return the stage's result."""
    amd_gpu(project.sysroot)
    project.env |= stand_in.variables()

    def run(name, matching, every=1, **options):
        params = {"matching": matching, "every": every}
        monkeypatch.setattr(jobs, "job_for", lambda stage: jobs.Job(stage.name, stage, params))
        project.last = project.run("check", "--python", rocm_venv, "--stages", name, **options)
        return project.stage(name)

    return run


@on_the_stand_in
def test_a_sample_agrees_with_the_cpu(run_sample):
    stage = run_sample("prim_reductions", "float32", every=30, status=0)
    assert stage.details["endings"] == {"agreed": stage.details["cases"]}
    assert stage.details["cases"] > 15


@on_the_stand_in
def test_kernels_that_compute_nothing_are_wrong(run_sample):
    stage = run_sample("prim_elementwise", "^(sin|neg)_.*float32", status=1, STANDIN_IDLE_KERNEL="")
    assert (stage.cause, len(stage.attempts)) == ("wrong-result", 1)
    assert stage.details["endings"] == {"wrong": 2}
    assert "NumPy" in stage.error


@on_the_stand_in
def test_a_case_that_aborts_on_a_gpu_is_named_and_no_other_runs(run_sample):
    matching = "^conv.*_preferred_lhs_float64|^eigh?_shape_float32_(5_5|2_20)"
    stage = run_sample("prim_linalg", matching, every=9, status=1)
    assert stage.details["endings"] == {"failed to run": 1, "not finished": 2}
    (name,) = stage.details["named"]["failed to run"]
    assert name.startswith("conv_general_dilated_preferred_lhs_float64")


@on_the_stand_in
def test_after_a_fault_on_a_gpu_the_results_so_far_stay_and_nothing_runs(project, run_sample):
    matching = "^(abs|neg|sin)_.*float32"
    stage = run_sample("prim_elementwise", matching, status=1, STANDIN_FAULT="negate")
    assert stage.status == "fault"
    assert stage.details["endings"] == {"agreed": 1, "not finished": 2}
    assert "It stopped at neg_shape_float32" in project.last.stdout


@on_the_stand_in
def test_a_cpu_is_not_compared_with_itself(project, rocm_venv):
    arguments = ["--python", rocm_venv, "--platform", "cpu", "--stages", "prim_scatter"]
    assert "has only the CPU" in project.run("check", *arguments, status=2).stderr
    assert not project.records()


@on_the_stand_in
def test_numpy_tells_which_side_is_wrong(project, rocm_venv):
    settled = ["sin_", "pow_", "cumsum", "scatter_add", "gather", "pad", "dot_gen", "conv_gen"]
    settled += ["svd", "eigh", "lu_", "sort"]
    matching = f"^({'|'.join(settled)}|select_and_gather|random_gamma).*float32(?!_0)"
    script, folder = Path(__file__).with_name("primitive_verdicts.py"), Path(stages.__file__).parent
    command = [rocm_venv / "bin/python", script, folder, matching, 60]
    verdicts = json.loads(project.call(*command, status=0, JAX_PLATFORMS="cpu").stdout)

    def endings(damage, *groups):
        return {each[damage] for name, each in verdicts.items() if each and name.startswith(groups)}

    for group in settled:
        assert endings("device", group) == {"wrong"}, group
        assert endings("cpu", group) == {"right where the CPU is off"}, group
    assert endings("both", "sin_", "scatter_add", "dot_gen", "svd") == {"unsettled"}
    assert endings("device", "select_and_gather") == {"unsettled"}
    assert endings("device", "random_gamma") == {"free to differ"}
    assert endings("nan", "random_gamma") == {"unsettled"}
    assert endings("last digit", "sin_", "cumsum", "dot_gen", "svd") == {"agreed"}
    assert endings("last digit", "gather") == {"wrong"}


@on_the_stand_in
def test_a_bitcast_may_not_flush_subnormal_numbers(project, rocm_venv):
    script, folder = Path(__file__).with_name("primitive_verdicts.py"), Path(stages.__file__).parent
    command = [rocm_venv / "bin/python", script, folder, "^bitcast.*uint16.*_float16", 1]
    verdicts = json.loads(project.call(*command, status=0, JAX_PLATFORMS="cpu").stdout)
    assert {each["zeros"] for each in verdicts.values()} == {"wrong"}


def tally_of(*endings):
    results = [
        Result(ending, "" if ending is CaseEnding.AGREED else "why " * 500) for ending in endings
    ]
    return Tally([f"{number}{'x' * 500}" for number in range(len(results))], results)


@pytest.mark.parametrize(
    ("endings", "cause"),
    [
        ([CaseEnding.AGREED, CaseEnding.NOT_EMULATED, CaseEnding.WRONG], "wrong-result"),
        ([CaseEnding.AGREED, CaseEnding.UNSETTLED], "cases-not-judged"),
        ([CaseEnding.AGREED, CaseEnding.NOT_EMULATED], "cases-not-judged"),
        ([CaseEnding.AGREED, CaseEnding.CPU_IS_OFF, CaseEnding.UNSUPPORTED], "cases-not-judged"),
        ([CaseEnding.AGREED, CaseEnding.MAY_DIFFER, CaseEnding.CPU_REFUSES], "cases-not-judged"),
        ([CaseEnding.UNIMPLEMENTED], "cases-not-judged"),
        ([CaseEnding.CPU_REFUSES, CaseEnding.UNSUPPORTED], "cases-not-judged"),
    ],
)
def test_the_worst_case_decides(endings, cause):
    with pytest.raises(StageFailure) as raised:
        tally_of(*endings).conclude(Check("rocm"))
    assert raised.value.cause == cause


def test_half_of_the_cases_that_jax_implements_are_enough():
    tally_of(CaseEnding.AGREED, CaseEnding.CPU_REFUSES, *[CaseEnding.UNIMPLEMENTED] * 3).conclude(
        Check("rocm")
    )


def test_the_details_count_every_case_and_stay_small():
    details = tally_of(*[CaseEnding.UNSETTLED] * 4000, CaseEnding.WRONG).details()
    assert details["endings"] == {"unsettled": 4000, "wrong": 1}
    assert len(details["named"]["wrong"]) == 1
    assert len(json.dumps(details)) < 60_000


@pytest.mark.parametrize("names", ["prim_linalg", "prim_linalg prim_scatter"])
def test_a_stage_that_is_not_judged_keeps_its_details(canned, names):
    outcome = raises("1 of 9 cases not emulated", LACKING, cause="cases-not-judged")
    outcome.result["details"] = details = {"endings": {"agreed": 8, "not emulated": 1}}
    canned.outcomes["prim_linalg"] = outcome
    with pytest.raises(CannotJudge, match="1 of 9 cases not emulated"):
        status_of(canned.go(names, source=WITH_ABSL, backend=EMULATED))
    stage = canned.record().stage("prim_linalg")
    assert (stage.status, stage.details) == ("skipped", details)


@pytest.mark.parametrize("log", [LACKING, "wheelproof emulator: failed: it broke\n"])
def test_a_case_that_is_not_emulated_hides_no_wrong_one(canned, log):
    canned.outcomes["prim_linalg"] = replace(WRONG, log=log)
    assert status_of(canned.go("prim_linalg", source=WITH_ABSL, backend=EMULATED)) == 1


def test_the_matrix_and_the_advice_leave_them_out():
    made = record("gfx1151-jax0.11.1", {"devices": "ok", "prim_scatter": "fault"})
    (row,) = collate([Stored(Path("made.json"), made)]).rows
    assert "devices" in row.stages
    assert "prim_scatter" not in row.stages
    assert not [job for job in jobs.suite_jobs("full", stages.JAX) if job.stage.has_cases]
