"""How records that were only compiled are shown."""

import re

import pytest

from support.records import (
    cell,
    compiled,
    matrix_of,
    matrix_page,
    record,
    shown_rows,
    site_page,
    table_of,
    wheel_set,
)
from wheelproof.pages.bug_report import bug_report
from wheelproof.pages.markdown import SYMBOLS
from wheelproof.pages.rows import RowView, provenance, results_of
from wheelproof.pages.words import caveats, outcome_of, place_of
from wheelproof.stages import role_of

COLUMN = role_of("cross_concat").group


def rendered(render, *records):
    return render(matrix_of(*records))


@pytest.mark.parametrize(
    ("status", "tone", "text"),
    [
        ("ok", "compiled", "compiles"),
        ("miscompile", "caution", "may miscompile"),
        ("fail", "bad", "does not compile"),
        ("timeout", "bad", "timeout"),
    ],
)
def test_a_result_has_words_of_its_own_and_is_never_green(status, tone, text):
    checked = compiled(stages={"matmul": "ok", "cross_concat": status})
    (row,) = matrix_of(checked).rows
    assert (cell(row, COLUMN).tone, cell(row, COLUMN).text) == (tone, text)
    assert results_of(row) == [tone]
    assert provenance(row).startswith("compiled only, no GPU, 20")
    assert outcome_of(checked.stage("cross_concat"), checked) == text
    table = rendered(table_of, checked)
    assert f"{SYMBOLS[tone]} {text}" in table
    assert "✅" not in table
    assert 'class="cell ok"' not in rendered(site_page, checked)


def test_results_that_disagree_are_shown_and_never_called_ok():
    def shown(**later):
        (row,) = matrix_of(compiled(stages={"cross_concat": "miscompile"}), compiled(**later)).rows
        return cell(row, COLUMN)

    assert (shown().tone, shown().text) == ("caution", "compiles")
    assert shown().note.startswith("failed in an earlier run")
    assert shown(machine="m2").text == "compiles on 1 of 2 machines"


def test_only_a_failing_install_is_a_result():
    assert "Load" not in RowView(*matrix_of(compiled()).rows).columns
    assert matrix_of(compiled(stages={"matmul": "skipped"})).rows == []
    (row,) = matrix_of(compiled(stages={"install": "fail"})).rows
    assert (cell(row, "Load").tone, cell(row, "Load").text) == ("bad", "fail")


def test_a_set_without_a_target_says_what_it_was_compiled_for():
    checked = compiled(set=wheel_set("cuda-a", platform="cuda", target=None), compiled_for="sm_90")
    (row,) = matrix_of(checked).rows
    assert (row.target, place_of(checked)) == ("cuda", "compiled for sm_90")
    assert "For sm_90: compiled only, no GPU, for sm_90" in rendered(matrix_page, checked)


def test_a_short_table_takes_runs_first_and_no_thin_one_displaces_a_fuller():
    records = [record(f"ran{n}") for n in range(3)]
    records += [record(f"thin{n}", {"devices": "ok"}) for n in range(2)]
    records += [compiled(set=wheel_set(f"clean{n}", target=f"gfx110{n}")) for n in range(3)]
    for most in (3, 5):
        shown = shown_rows(matrix_of(*records), most)
        assert {row.name for row in shown} == {each.set.name for each in records[:most]}


def test_a_target_that_was_only_compiled_for_has_no_card():
    html = rendered(site_page, record(), compiled(set=wheel_set("other", target="gfx942")))
    cards = dict(re.findall('<article class="card" data-target="(.*?)"(.*)>', html))
    assert (cards["gfx1151"].endswith("hidden"), cards["gfx942"].endswith("hidden")) == (
        False,
        True,
    )
    assert "Nothing has run yet." in rendered(site_page, compiled())


def test_the_terminal_says_that_nothing_ran():
    checked = compiled(stages={"mjx_step": "ok"})
    checked.stage("mjx_step").details["meshes"] = "stand-in"
    meshes, nothing_ran = caveats(checked)
    assert meshes == "MJX was compiled with stand-in meshes."
    assert nothing_ran.startswith("Nothing ran: this only compiled for gfx1151")


def report_on(stage, variant=None, **statuses):
    checked = compiled(stages=statuses, variant=variant)
    return bug_report(matrix_of(checked).rows[0].newest, checked.stage(stage), [])


def test_a_bug_report_claims_no_run():
    text = report_on("cross_concat", matmul="ok", cross_concat="miscompile")
    assert text.startswith("# cross_concat: may miscompile with gfx1151-a\n")
    assert "compiling for gfx1151 with no GPU" in text
    assert "These compiled in the same run: matmul." in text
    assert "\nwheelproof run gfx1151-a --compile-only --stages cross_concat\n" in text
    assert text.index("That has not been tried") < text.index("repro.py")
    assert "\nwheelproof run gfx1151-a --compile-only\n" in report_on("install", install="fail")
    assert "\nwheelproof replay run" in report_on("sort", variant="K set", sort="fail")


@pytest.mark.processes
def test_the_matrix_as_json_and_a_pull_request_say_what_it_is(project):
    project.env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    project.call("git", "init", status=0)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    project.call("git", *author, "commit", "--allow-empty", "-m", "Start", status=0)
    project.keep(compiled())
    (row,) = project.json("matrix", status=0)["rows"]
    assert (row["kind"], row["compiled_for"]) == ("compile-only", "gfx1151")
    assert row["stages"]["matmul"] == {"tone": "compiled", "text": "compiles", "note": ""}
    request = project.json("submit", "--dry-run", status=0)
    assert request["title"] == "Add a result of gfx1151-a compiled for gfx1151"
    assert "🔷 compiles" in request["body"]
