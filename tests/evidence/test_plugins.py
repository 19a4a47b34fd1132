"""What emulation or the compiler shows of a plugin holds for every set with that plugin."""

import pytest
from msgspec.structs import replace

from support.advice import names, why
from support.records import (
    HEALTHY,
    cell,
    compiled,
    emulated,
    matrix_of,
    record,
    record_in,
    stage,
    wheel_set,
)
from wheelproof.evidence.advice import recommend
from wheelproof.pages.answer import Answer
from wheelproof.pages.cautions import known_danger
from wheelproof.pages.cells import stage_cell
from wheelproof.pages.reasons import reasons_for
from wheelproof.pages.rows import RowView
from wheelproof.records import places
from wheelproof.sets.model import Index, Package

JAX = ["jax==1", "jaxlib==1"]
PLUGIN = ["jax-rocm7-plugin==1", "jax-rocm7-pjrt==1"]
MUJOCO = ["mujoco==3", "playground==1"]
ROCM = Index("https://amd.invalid/", ["rocm==7"])
SYSTEM = wheel_set(
    "system", packages=[*JAX, *PLUGIN, *MUJOCO], system_rocm=True, env={"ROCM_PATH": "/opt/rocm"}
)
OWN = wheel_set("own", packages=SYSTEM.packages, index=[ROCM])
FAULTING = HEALTHY | {"mjx_reset": "fault"}
ON_STAND_INS = replace(stage("mjx_reset", "ok"), details={"meshes": "stand-in"})


def advice(*records, sets=(SYSTEM, OWN), needs=()):
    return recommend(sets[-1].target, matrix_of(*records).rows, sets, needs)


def danger(of, *records):
    return known_danger(of, [row.newest for row in matrix_of(*records).rows])


def test_a_pass_speaks_for_a_set_with_another_rocm():
    answer = Answer(advice(emulated(set=SYSTEM)))
    assert (answer.verb, answer.pick.name) == ("try", "own")
    assert answer.pick.proofs["Simulation"].text == "passes in emulation"
    assert [origin.name for origin in answer.pick.origins] == ["system"]


def test_so_does_a_failure_and_it_is_a_danger():
    failing = emulated(stages=FAULTING, set=SYSTEM)
    found = advice(failing)
    assert (found.offered, names(found.avoid)) == ([], ["system", "own"])
    assert reasons_for(found.avoid[1])[0] == "has the plugin of system"
    assert "so it may fault a GPU" in danger(OWN, failing)


@pytest.mark.parametrize(
    "change",
    [
        {"packages": ["jax==1", "jaxlib==2", *PLUGIN, *MUJOCO]},
        {"packages": [*JAX, "jax-rocm10-plugin==1", "jax-rocm10-pjrt==1", *MUJOCO]},
        {"packages": [*JAX, "jax-rocm7-plugin", "jax-rocm7-pjrt", *MUJOCO]},
        {"packages": [*JAX, *MUJOCO], "index": [replace(ROCM, packages=["rocm==7", *PLUGIN])]},
        {"env": {"XLA_FLAGS": "--xla_gpu_enable_command_buffer="}},
        {"target": "gfx1100"},
    ],
    ids=["jaxlib", "plugin", "unpinned", "index", "flags", "target"],
)
def test_nothing_speaks_for_a_set_whose_code_may_differ(change):
    other, failing = replace(OWN, **change), emulated(stages=FAULTING, set=SYSTEM)
    assert why(advice(failing, sets=[other])) == {"own": "untested"}
    assert danger(other, failing) is None


@pytest.mark.parametrize("simulators", [["mujoco==4", "playground==1"], [*MUJOCO, "brax==2"], []])
def test_with_another_mujoco_only_the_stages_without_it_hold(simulators):
    other = replace(OWN, packages=[*JAX, *PLUGIN, *simulators])
    run = emulated(stages=FAULTING, set=SYSTEM, packages=[Package("brax", "1", "pypi")])
    assert why(advice(run, sets=[other])) == {"own": "passes 2 stages in emulation"}


def test_a_gpu_that_is_passed_off_as_another_runs_the_others_code():
    as_gfx1151 = replace(OWN, target="gfx1152", runs_as="gfx1151")
    assert names(advice(emulated(stages=FAULTING, set=SYSTEM), sets=[as_gfx1151]).avoid) == ["own"]


def test_a_gpus_results_and_a_failed_install_stay_with_their_own_set():
    installs = [compiled(stages={"install": "fail"}, set=SYSTEM, machine=each) for each in "ab"]
    for records in (
        [record(set=SYSTEM)],
        [record(stages={"devices": "fail"}, set=SYSTEM)],
        installs,
    ):
        assert why(advice(*records))["own"] == "untested"


def test_a_gpus_pass_overrules_the_emulator_for_all_sets_with_the_plugin():
    records = emulated(stages=FAULTING, set=SYSTEM), record(set=OWN)
    assert (advice(*records).avoid, danger(SYSTEM, *records)) == ([], None)
    row = next(row for row in matrix_of(*records).rows if not row.place.proves)
    assert stage_cell(row, row.stages["mjx_reset"]).note == "but it passes on a GPU"
    in_a_venv = record(set=replace(OWN, index=[], name="env"), existing_environment=True)
    assert "own" in names(advice(records[0], in_a_venv).avoid)


@pytest.mark.parametrize(
    "passes",
    [
        [record(stages=[stage("mjx_reset", "fault", cure="autotuning-off")], set=SYSTEM)],
        [record(set=SYSTEM), record(stages=FAULTING, set=SYSTEM, machine="m2")],
        [record(set=replace(SYSTEM, env={"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}))],
        [record(stages=[ON_STAND_INS], set=SYSTEM)],
    ],
    ids=["with a flag", "outvoted", "as another GPU", "on stand-ins"],
)
def test_a_lesser_pass_overrules_nothing(passes):
    assert "own" in names(advice(emulated(stages=FAULTING, set=SYSTEM), *passes).avoid)


def test_the_warning_before_a_run_agrees():
    failing = emulated(stages=FAULTING, set=replace(SYSTEM, target="gfx1152", runs_as="gfx1151"))
    assert danger(OWN, failing, record(stages=[ON_STAND_INS], set=SYSTEM))


@pytest.mark.parametrize(
    "failure", [stage("matmul", "timeout"), stage("matmul", "fail", cause="api-mismatch")]
)
def test_a_failure_that_may_not_be_the_plugins_stays_with_its_own_set(failure):
    run = replace(compiled(set=SYSTEM), stages=[failure])
    assert names(advice(run).avoid) == ["system"]
    assert bool(advice(run, emulated(set=OWN)).avoid) != (failure.status == "timeout")


def test_a_copy_of_a_set_fares_as_the_set_does_but_comes_after_it():
    twin, more = replace(OWN, name="twin"), replace(OWN, name="more", packages=[*OWN.packages, "x"])
    found = advice(record(stages=HEALTHY | {"sort": "fault"}, set=OWN), sets=[OWN, twin, more])
    assert (names(found.offered), found.avoid) == (["own", "twin", "more"], [])
    assert why(found)["more"].startswith("it has the wheels of own, with sort: fault")


def test_a_hit_of_the_scan_rules_no_set_out_and_is_named_until_a_run_settles_it():
    hit = compiled(stages={"matmul": "ok", "ppo_robot": "miscompile"}, set=SYSTEM)
    untested = wheel_set("untested")
    found = advice(hit, sets=[untested, OWN], needs=["ppo"])
    assert (found.avoid, names(found.offered)) == ([], ["untested", "own"])
    assert why(found)["own"].endswith("; ppo_robot may miscompile")
    assert cell(matrix_of(hit).rows[0], "PPO").tone == "caution"


@pytest.mark.parametrize("run", [emulated, record])
def test_a_pass_shows_the_alarm_to_be_false(run):
    records = compiled(stages={"mjx_reset": "miscompile"}, set=SYSTEM), run(set=OWN)
    assert not any("miscompile" in reason for reason in why(advice(*records)).values())
    (trouble,) = RowView(matrix_of(*records).rows[1]).troubles
    assert (trouble.cell.text, trouble.problems) == ("compiles", [])
    assert "false alarm" in trouble.cell.note


def test_a_failure_confirms_it_and_another_clean_compile_settles_nothing():
    hit = compiled(stages={"mjx_reset": "miscompile"}, set=SYSTEM)
    confirmed = advice(hit, emulated(stages=FAULTING, set=OWN))
    assert reasons_for(confirmed.avoid[0]) == ["mjx_reset: fault in emulation (emulated-fault)"]
    clean = compiled(stages={"mjx_reset": "ok"}, set=OWN)
    assert why(advice(hit, clean))["own"] == "mjx_reset may miscompile"


@pytest.mark.parametrize("needs", [[], ["mjx"], ["ppo"]])
@pytest.mark.parametrize("name", ["link", "sort"])
def test_a_plugin_without_kernels_for_the_gpu_is_never_offered(name, needs):
    lacking = emulated(stages={name: stage(name, "fail", cause="no-kernels")}, set=SYSTEM)
    found = advice(lacking, record(set=OWN, machine="m2"), needs=needs)
    assert (found.offered, sorted(names(found.avoid))) == ([], ["own", "system"])


@pytest.mark.parametrize("place", [places.LINKED, places.GPU, places.COMPILED])
def test_wherever_that_was_found_and_whatever_an_older_link_said(place):
    lacking = record_in(place, stages=[stage("link", "fail", cause="no-kernels")], set=SYSTEM)
    older = [record(stages=HEALTHY | {"link": "ok"}, set=OWN, machine=each) for each in "xy"]
    assert advice(lacking, *older).offered == []
