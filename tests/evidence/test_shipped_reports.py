"""What must hold of the reported records in results/."""

from support.project import CHECKOUT
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.needs import Needs
from wheelproof.evidence.summary import Standing
from wheelproof.pages.answer import Answer
from wheelproof.records import store
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace


def reports():
    everything = map(store.read, store.record_paths([CHECKOUT / "results"]))
    return [stored for stored in everything if stored.record.kind == "reported"]


def test_each_report_of_wheels_has_the_definition_of_a_session_file():
    sets = {each.name: each for each in load_all(Workspace(CHECKOUT))[0]}
    of_wheels = [record for _, record in reports() if not record.existing_environment]
    assert {record.set.target for record in of_wheels} >= {"gfx1100", "gfx1151", "gfx1201"}
    for record in of_wheels:
        assert record.set.fingerprint == sets[record.set.name].fingerprint, record.set.name


def test_the_reports_warn_of_training_on_strix_halo_and_not_on_the_r9700():
    rows = collate(reports()).rows
    strix_halo, r9700 = (Answer(recommend(each, rows, [])) for each in ("gfx1151", "gfx1201"))
    assert strix_halo.outlook == (
        "MJX training is reported to crash on gfx1151 with JAX 0.10.2 and 0.11.0, "
        "and no success on a GPU is known."
    )
    assert r9700.outlook is None


def stages_reported(name, machine):
    """Give the status of each stage, by the machine's system ROCm."""
    records = [each for _, each in reports() if (each.set.name, each.machine) == (name, machine)]
    return {each.host.system_rocm: {s.name: s.status for s in each.stages} for each in records}


def test_training_with_a_patched_brax_is_no_pass_of_braxs_own():
    pools = recommend("gfx1201", collate(reports()).rows, []).pools
    judged = [Assessment(pool, Needs(["ppo_robot"], [])) for pool in pools]
    standings = {each.name: each.counted["ppo_robot"] for each in judged}
    assert standings == {
        "gfx1201-jax0.9.2-system-rocm-training": Standing.WORKS,
        "gfx1201-jax0.11.0-system-rocm-training": Standing.BROKEN,
        "gfx1201-jax0.11.1-rocm10.1.0-system": Standing.UNTESTED,
        "gfx1201-jax0.11.2-rocm10.2.0-system": Standing.UNTESTED,
    }


def test_a_report_on_a_system_rocm_says_which():
    on_a_system_rocm = [record for _, record in reports() if record.set.system_rocm]
    assert on_a_system_rocm
    assert [each.set.name for each in on_a_system_rocm if not each.host.system_rocm] == []


def test_what_failed_on_rocm_7_2_0_is_not_put_down_to_7_2_4():
    for name in ("gfx1100-jax0.10.2-system-rocm", "gfx1100-jax0.11.0-lean4-mlir"):
        stages = stages_reported(name, "lean4-mlir")
        assert (stages["7.2.0"]["train_mlp"], stages["7.2.4"]["train_mlp"]) == ("fail", "ok")
    assert stages_reported("gfx1100-jax0.10.2-system-rocm", "skyrl-tx-rocm").keys() == {"7.2.0"}
