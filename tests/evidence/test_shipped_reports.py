"""What must hold of the reported records in results/."""

from support.project import CHECKOUT
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.matrix import collate
from wheelproof.pages.answer import answer_from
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
    strix_halo, r9700 = (answer_from(recommend(each, rows, [])) for each in ("gfx1151", "gfx1201"))
    assert strix_halo.outlook == (
        "MJX training is reported to crash on gfx1151 with JAX 0.10.2 and 0.11.0, "
        "and no success on a GPU is known."
    )
    assert r9700.outlook is None
