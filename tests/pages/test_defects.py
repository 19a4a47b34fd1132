"""Known defects are counted, named and compared, and rule no set out."""

import pytest

from support.advice import compiled, names, record, session_file, wheel_set
from support.records import HEALTHY, cell, matrix_of, matrix_page, site_page, stage
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.defects import DefectTally, symptom_of
from wheelproof.evidence.diff import Diff
from wheelproof.pages.cells import Cell
from wheelproof.pages.reasons import reasons_for
from wheelproof.pages.rows import results_of
from wheelproof.records.model import Attempt
from wheelproof.stages import STAGES

A, B, C, D = [name for name, known in STAGES.items() if known.upstream][:4]
HOSTILE = "defect_<img src=x>[a](b)"


def having(name="gfx1151-a", **fields):
    defects = {key: fields.pop(key) for key in list(fields) if key.startswith("defect_")}
    return record(name, HEALTHY | defects, **fields)


def row_of(*records):
    (row,) = matrix_of(*records).rows
    return row


def test_a_set_with_defects_is_still_the_best_even_with_one_that_this_version_lacks():
    flawed = having("gfx1151-b", **{A: "fail", B: "fault", C: "ok", "defect_of_later": "fail"})
    clean = having("gfx1151-a", **{A: "ok"})
    matrix = matrix_of(flawed, clean)
    advice = recommend("gfx1151", matrix.rows, [wheel_set("gfx1151-a"), wheel_set("gfx1151-b")])
    assert (advice.best.row.name, reasons_for(advice.best), advice.avoid) == ("gfx1151-b", [], [])
    assert cell(advice.best.row, "Defects") == Cell("info", "3 of 4 known defects")
    assert results_of(advice.best.row) == ["ok"]


def test_an_ordinary_error_is_neither_a_sighting_nor_a_pass():
    run = having(**{A: "ok"})
    run.stages += [stage(B, "fail", cause="op-unsupported"), stage(C, "skipped")]
    assert cell(row_of(run), "Defects") == Cell("info", "0 of 1 known defect", "1 not judged")
    assert DefectTally.of_record(run).not_judged == [B, C]


@pytest.mark.parametrize(
    ("status", "cause", "attempt", "presence"),
    [
        ("fail", "crash", {"exit_code": -11, "phase": "running"}, "present"),
        ("fail", "crash", {"exit_code": -11, "phase": "opening"}, "not judged"),
        ("fail", "crash", {"exit_code": -9, "phase": "running"}, "not judged"),
        ("fault", "page-fault", {"phase": "opening"}, "not judged"),
        ("timeout", "hang", {"seconds": 600, "phase": "compiling"}, "present"),
        ("timeout", "hang", {"seconds": 600, "phase": "importing"}, "not judged"),
        ("timeout", "hang", {"seconds": 600, "phase": "checking"}, "not judged"),
        ("timeout", "hang", {"seconds": 1, "phase": "compiling"}, "not judged"),
    ],
)
def test_only_the_defects_own_program_can_show_it(status, cause, attempt, presence):
    result = stage(A, status, cause=cause)
    result.attempts = [Attempt(status=status, cause=cause, **attempt)]
    assert bool(symptom_of(result)) == (presence == "present")
    result.attempts.append(Attempt(status="fail", cause="wrong-result"))
    assert symptom_of(result)


def test_a_race_is_no_changed_result():
    assert Diff(having(**{A: "ok"}), having(**{A: "fail"})).changed == []


def test_a_later_pass_does_not_hide_a_race():
    row = row_of(having(**{A: "fail"}), having(**{A: "ok", B: "ok"}))
    assert cell(row, "Defects").text == "1 of 2 known defects"


def test_compiling_claims_no_absence_and_rules_out_no_set():
    only_compiled = compiled(stages={"matmul": "ok", A: "ok", B: "miscompile"})
    row = row_of(only_compiled)
    assert cell(row, "Defects").text == "compiling shows 1 known defect"
    assert (row.defect_tally.absent, row.defect_tally.compiled) == ([], [A])
    advice = recommend("gfx1151", [row], [wheel_set()])
    assert (advice.avoid, names(advice.to_try)) == ([], ["gfx1151-a"])
    upgrade = Diff(having(**{A: "fail"}), only_compiled)
    assert (upgrade.defects["fixes"], upgrade.defects["brings"]) == ([], [])


def test_the_pages_list_each_with_its_report_and_a_strangers_name_stays_text():
    matrix = matrix_of(having(**{A: "fail", B: "ok", HOSTILE: "fail"}))
    for page in matrix_page(matrix), site_page(matrix):
        assert "2 of 3 known defects" in page
        assert STAGES[A].upstream in page
        assert STAGES[B].upstream not in page
        assert HOSTILE not in page


def test_recommend_names_them_and_diff_says_what_an_upgrade_fixes_and_brings(project):
    old = project.keep(having("gfx1151-a", **{A: "fail", B: "ok", C: "fail", D: "fail"}))
    session = session_file(project, "gfx1151-b")
    new = project.keep(having(set=session, **{A: "ok", B: "fail", C: "fail"}))
    said = project.run("recommend", "--target", "gfx1151", "--details", status=0).stdout
    assert f"{B} (wrong values). {STAGES[B].summary} {STAGES[B].upstream}" in said
    assert A not in said
    said = project.run("diff", old, new, status=0).stdout
    assert f"B fixes 1 known defect\n  {A} " in said
    assert f"B brings 1 known defect\n  {B} " in said
    found = project.json("diff", old, new)["defects"]
    names = {key: [sighting["stage"] for sighting in found[key]] for key in found}
    assert names == {"fixes": [A], "brings": [B], "keeps": [C], "not_compared": [D]}
    assert STAGES[A].upstream in project.run("report", old, status=0).stdout
