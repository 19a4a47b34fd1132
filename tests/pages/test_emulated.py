"""How emulated records are shown: always as in emulation, and never as a GPU's."""

import re

import pytest

from support.records import (
    HEALTHY,
    cell,
    compiled,
    emulated,
    matrix_of,
    matrix_page,
    record,
    shown_rows,
    site_page,
    stage,
    table_of,
)
from wheelproof.cli.commands.diff import changed_results
from wheelproof.cli.display.comparison import Comparison, as_json, print_comparison
from wheelproof.cli.display.progress import Progress
from wheelproof.cli.display.summary import summarise
from wheelproof.cli.risks import warn_of_faults
from wheelproof.cli.terminal import Terminal
from wheelproof.evidence.diff import Diff
from wheelproof.evidence.needs import stages_in
from wheelproof.investigating.comparing import ComparisonPlan, SetOutcome
from wheelproof.investigating.stay_or_move import advise
from wheelproof.pages.bug_report import bug_report
from wheelproof.pages.cells import Cell
from wheelproof.pages.markdown import SYMBOLS
from wheelproof.pages.rows import RowView, results_of
from wheelproof.pages.words import caveats, outcome_of
from wheelproof.records.model import Attempt, Source, Throughput
from wheelproof.records.store import Stored
from wheelproof.running.pipeline import RunResult

DEFECT = "defect_clamped_update"
HOSTILE = "<img src=x>\x1b[2J|[a](javascript:1)"


def default_suite(**changed):
    """A run in which all passes, but for `link` and a stage that needs AMD's libraries."""
    stages = dict.fromkeys(stages_in("Math"), "ok") | HEALTHY | {"fft": "not-emulated"}
    run = emulated(stages=stages | changed)
    run.stage("matmul").details["host_calls"] = ["hipblasLtMatmul"]
    run.stage("mjx_step").details["host_calls"] = ["hipblasLtMatmul", "hipsolverSpotrf"]
    return run


def faulting_with_the_shim():
    training = stage("ppo", "fail", cause="brax-needs-old-jax")
    training.attempts.append(
        Attempt(status="fault", cause="emulated-fault", workaround="brax-shim")
    )
    return training


def pages(*records):
    return [render(matrix_of(*records)) for render in (table_of, matrix_page, site_page)]


def summary(run, capsys, tmp_path):
    result = RunResult(Stored(tmp_path / "run.json", run))
    summarise(result, Terminal(), sweep=False, can_resume=True)
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("result", "tone", "text"),
    [
        ("ok", "emulated", "ok in emulation"),
        ("fail", "bad", "fail in emulation"),
        ("fault", "bad", "fault in emulation"),
        (stage("ppo", "fail", cure="brax-shim"), "caution", "ok in emulation with the Brax shim"),
        (faulting_with_the_shim(), "bad", "fault in emulation with the Brax shim"),
    ],
)
def test_every_verdict_says_in_emulation_and_none_is_green(result, tone, text):
    run = emulated(stages=HEALTHY | {"ppo": result})
    (row,) = matrix_of(run).rows
    assert (cell(row, "PPO").tone, cell(row, "PPO").text, results_of(row)[-1]) == (tone, text, tone)
    assert text in outcome_of(run.stage("ppo"), run)
    table, matrix, html = pages(run)
    assert f"{SYMBOLS[tone]} {text}" in table
    assert not re.search("✅|🔷", table)
    assert not re.search('class="cell (ok|compiled)"', html)
    evidence = matrix.partition("## Evidence")[2] + html.partition('<div class="row"')[2]
    assert not re.search(r": (ok|fail|fault)\b(?! in emulation)", evidence.partition("<script")[0])


def test_what_was_not_emulated_reads_as_no_failure():
    (row,) = matrix_of(default_suite(convolution="not-emulated", sort="emulation-too-slow")).rows
    tested = len(stages_in("Math")) - 2
    note = f"{tested} of {tested + 2} stages tested, 1 not emulated"
    assert cell(row, "Math") == Cell("emulated", "ok in emulation", note)
    assert cell(row, "Load") == Cell("emulated", "ok in emulation", "link not emulated")
    assert RowView(row).cell("Neural") == Cell("none", "not emulated")
    assert results_of(row) == ["emulated"]


def test_a_run_that_judged_nothing_has_no_row():
    stages = {"matmul": "emulator-failed", "sort": "incomplete", "fft": "timeout", "link": "ok"}
    speed = Throughput(workload="step", env="Op3Joystick", on="GPU", median=1)
    assert matrix_of(emulated(stages=stages, throughput=[speed])) == ([], [])


def test_the_summary_counts_calmly_and_lists_the_host_calls(capsys, tmp_path):
    said = summary(default_suite(), capsys, tmp_path)
    assert re.search(r"gfx1151-a: \d+ passed in emulation, 2 not emulated\n", said)
    assert "neither for nor against the set: link, fft." in said
    assert "on the host, so AMD's own are untested: hipblasLtMatmul, hipsolverSpotrf." in said
    assert "This ran in emulation of gfx1151, with no GPU." in said
    assert not re.search("fail|warning|wheelproof install", said)


def test_the_summary_of_a_fault_blames_no_gpu(capsys, tmp_path):
    said = summary(default_suite(mjx_reset="fault", **{DEFECT: "fault"}), capsys, tmp_path)
    assert "mjx_reset: fault in emulation (emulated-fault)" in said
    assert "1 fault in emulation, " in said
    assert f"{DEFECT} (a bad address in emulation)" in said
    assert "1 of 1 known defect in emulation" in said


def test_a_pass_has_a_colour_of_its_own_in_the_terminal(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    for run in (record(), compiled(), emulated()):
        Progress(Terminal()).stage_finished(run.stage("matmul"), run)
    lines = capsys.readouterr().out.splitlines()
    assert len({re.match(r"\x1b\[\d+m", line)[0] for line in lines}) == 3
    assert "ok in emulation, 1.0 s" in lines[-1]


def test_the_pages_list_the_host_calls_and_what_was_left_out():
    for page in pages(default_suite())[1:]:
        assert "untested: hipblasLtMatmul, hipsolverSpotrf." in page
        assert "neither for nor against the set: link, fft." in page


def test_a_recorded_pass_whose_whole_work_ran_on_the_host_is_no_evidence():
    run = default_suite()
    run.stage("lu").details["host_calls"] = ["hipblasSgetrfBatched"]
    (row,) = matrix_of(run).rows
    assert ("lu" in row.stages, "matmul" in row.stages) == (False, True)
    assert row.not_emulated == ["link", "lu", "fft"]


@pytest.mark.parametrize("calls", [[HOSTILE, 1, None], HOSTILE, {"a": 1}, ["x" * 9999] * 2])
def test_host_calls_are_not_trusted(calls):
    run = emulated(stages={"matmul": "fail", "sort": "ok"})
    run.stage("matmul").details["host_calls"] = calls
    run.stage("sort").details["host_calls"] = [f"call{n}" for n in range(5000)]
    report = bug_report(matrix_of(run).rows[0].newest, run.stage("matmul"), [])
    _, matrix, html = pages(run)
    for text in (matrix, html, report):
        assert not re.search(r"(?<!\\)<img|\x1b|x{100}|call4999", text)
    assert "](javascript" not in (matrix + report).replace("\\]", "")
    assert len(" ".join(caveats(run))) < 3000


def test_an_emulated_row_displaces_only_a_compiled_one():
    reported = record("reported", kind="reported", source=Source(credit="A. Tester"))
    records = [record("ran"), reported, emulated("full"), emulated("thin", {"sort": "ok"})]
    records.append(compiled("compiled", {"cross_concat": "miscompile"}))
    for most in (2, 3, 4):
        shown = shown_rows(matrix_of(*records), most)
        assert {row.name for row in shown} == {each.set.name for each in records[:most]}
    assert len(matrix_of(record(), emulated()).rows) == 2


def test_emulation_does_not_repeat_a_gpus_result_or_clear_its_defect():
    on_a_gpu = record(stages={"matmul": "ok", DEFECT: "fail"})
    clean, flawed = (emulated(stages={"matmul": "ok", DEFECT: each}) for each in ("ok", "fail"))
    assert changed_results(Diff(on_a_gpu, clean)) == ["matmul: ok in A, ok in emulation in B"]
    assert Diff(flawed, clean).changed == []
    assert not Diff(on_a_gpu, clean).defects["fixes"]
    assert [each.symptom for each in Diff(flawed, clean).defects["fixes"]] == [
        "wrong values in emulation"
    ]


def test_a_bug_report_is_reproduced_in_emulation():
    run = default_suite(mjx_step="fault")
    text = bug_report(matrix_of(run).rows[0].newest, run.stage("mjx_step"), [])
    assert text.startswith("# mjx_step: fault in emulation (emulated-fault) with gfx1151-a\n")
    assert "This was found in emulation of gfx1151, with no GPU" in text
    assert "hipblasLtMatmul, hipsolverSpotrf" in text
    assert "These passed in emulation in the same run: " in text
    assert "\nwheelproof run gfx1151-a --emulate --stages mjx_step\n" in text
    assert text.index("That has not been tried") < text.index("repro.py")


def test_a_bug_report_repeats_the_users_own_command():
    run = emulated(stages={"devices": "ok", "command": "fault"})
    run.stage("command").details["command"] = "python train.py"
    text = bug_report(matrix_of(run).rows[0].newest, run.stage("command"), [])
    assert "\nwheelproof run gfx1151-a --emulate --command YOUR-COMMAND\n" in text


def test_a_comparison_says_in_emulation(capsys, tmp_path):
    runs = [emulated("old", HEALTHY | {"mjx_reset": "fault"}), emulated("new")]
    old, new = (SetOutcome(run.set.name, Stored(tmp_path, run)) for run in runs)
    state = ComparisonPlan(runs[0].started, ["old", "new"], "it is the first", {})
    comparison = Comparison(state, [old, new], advise(old, [new]), None)
    print_comparison(comparison, Terminal())
    said = capsys.readouterr().out
    assert "mjx_reset: fault in emulation (emulated-fault)" in said
    assert re.search("ok in emulation +fixes mjx_reset in emulation", said)
    assert "wheelproof install" not in said
    assert [each["place"] for each in as_json(comparison)["sets"]] == ["emulated", "emulated"]


def test_the_warning_before_a_run_does_not_say_that_a_gpu_faulted(project, capsys):
    run = emulated(stages={"mjx_reset": "fault"})
    project.keep(run)
    warn_of_faults(run.set, project.records(), Terminal())
    assert "fails mjx_reset in emulation with a bad address, so it may" in capsys.readouterr().out


@pytest.mark.processes
def test_json_diff_and_a_pull_request_say_what_it_is(project):
    project.env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    project.call("git", "init", status=0)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    project.call("git", *author, "commit", "--allow-empty", "-m", "Start", status=0)
    path = project.keep(default_suite())
    (row,) = project.json("matrix", status=0)["rows"]
    assert (row["kind"], row["not_emulated"]) == ("emulated", ["link", "fft"])
    assert row["host_calls"] == ["hipblasLtMatmul", "hipsolverSpotrf"]
    assert row["stages"]["matmul"] == {"tone": "emulated", "text": "ok in emulation", "note": ""}
    assert project.run("diff", path, path, status=0).stdout.count("(in emulation)") == 2
    assert project.json("diff", path, path)["places"] == {"a": "emulated", "b": "emulated"}
    request = project.json("submit", "--dry-run", status=0)
    assert request["title"] == "Add a result of gfx1151-a in emulation of gfx1151"
    assert "🟣 ok in emulation" in request["body"]


@pytest.mark.parametrize(("cause", "is_shown"), [("wrong-result", True), ("op-unsupported", False)])
def test_a_report_has_a_defects_analysis_only_if_the_defect_showed(cause, is_shown):
    failed = stage("defect_sum_then_product", "fail", cause=cause)
    stored = matrix_of(emulated("a", {"devices": "ok", failed.name: failed})).rows[0].newest
    assert ("copy(%reduce)" in bug_report(stored, failed, []).split("\n## ")[0]) == is_shown
