"""A workaround's own failure is shown everywhere, and that workaround is never advised."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from support.advice import record, session_file, wheel_set
from support.records import HEALTHY, assess, cell, matrix_of, matrix_page, site_page, stage
from wheelproof.cli.commands.diff import stages_in_words
from wheelproof.diagnosis import catalogue, finding
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.diff import Diff
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.summary import Standing
from wheelproof.pages.bug_report import bug_report
from wheelproof.pages.failures import advice_for, failures_of
from wheelproof.pages.reasons import reasons_for
from wheelproof.pages.report_steps import program_for
from wheelproof.pages.words import outcome_of
from wheelproof.records.model import Attempt
from wheelproof.records.store import Stored

SHIM = catalogue().workarounds["brax-shim"].recipe
USE_THE_SHIM = "A venv from `wheelproof install` applies the Brax shim"
FAULT = ("fault", "page-fault")
PASS = ("ok", None)


def tried(name, status, cause, *tries):
    """A stage, followed by tries that each give a workaround, a status and a cause."""
    result = stage(name, status, cause=cause)
    for workaround, status, cause in tries:
        attempt = Attempt(status=status, cause=cause, workaround=workaround)
        if status != "ok":
            attempt.error, attempt.log = f"error under {workaround}", f"{workaround}.log"
        result.attempts.append(attempt)
    return result


def often(*arguments):
    """The same, with each try made often enough to rule out luck."""
    result = tried(*arguments)
    result.attempts *= 5
    return result


def training(*outcomes):
    """Training that needs the Brax shim, and then has these outcomes with it."""
    tries = [("brax-shim", *outcome) for outcome in outcomes]
    return tried("ppo", "fail", "brax-needs-old-jax", *tries)


def run_with(*stages, name="a", machine="m1"):
    others = [stage(*pair) for pair in HEALTHY.items()]
    return record(name, [*others, *stages], machine)


def robot(*tries):
    return tried("ppo_robot", "fail", "brax-needs-old-jax", *tries or [("brax-shim", *PASS)])


def row_of(*records):
    (row,) = matrix_of(*records).rows
    return row


def pages(matrix):
    return matrix_page(matrix, [wheel_set("a")]), site_page(matrix, [wheel_set("a")])


@pytest.mark.parametrize(
    ("status", "cause"), [FAULT, ("timeout", "hang"), ("fail", "wrong-result")]
)
def test_the_workarounds_failure_comes_first(status, cause):
    result = training((status, cause))
    assert outcome_of(result) == f"fail; {status} with the Brax shim ({cause})"
    first, own = failures_of(result, record())
    assert (first.title, first.status, first.cause) == ("ppo with the Brax shim", status, cause)
    assert (first.error, first.log) == ("error under brax-shim", "brax-shim.log")
    assert first.fix == finding(cause).fix
    assert (own.title, own.cause) == ("ppo", "brax-needs-old-jax")
    found = cell(row_of(run_with(result)), "PPO")
    assert (found.tone, found.text) == ("bad", f"{status} with the Brax shim")
    assert found.note == f"ppo: {cause}, only a cartpole"


@pytest.mark.parametrize("outcome", [FAULT, ("fail", "brax-needs-old-jax")])
def test_a_workaround_that_failed_in_any_way_is_not_the_fix(outcome):
    result = training(outcome)
    result.fix = finding("brax-needs-old-jax").fix
    assert "was tried with this set and failed" in advice_for(result)[1]
    for page in pages(matrix_of(run_with(result))):
        assert USE_THE_SHIM not in page


@pytest.mark.parametrize("outcomes", [[], [PASS], [("skipped", "interrupted")]])
def test_a_workaround_that_did_not_fail_is_still_the_fix(outcomes):
    (failure,) = failures_of(training(*outcomes), record())
    assert failure.fix.startswith(USE_THE_SHIM)


def test_a_milder_failure_under_a_workaround_does_not_hide_a_fault():
    result = tried("loops", *FAULT, ("autotuning-off", "timeout", "hang"))
    found = cell(row_of(run_with(result)), "Math")
    assert (found.text, found.note) == ("fault", "timeout with autotuning off, loops: page-fault")


def test_diff_gives_each_failure_its_own_cause():
    diff = Diff(run_with(training(PASS)), run_with(training(FAULT)))
    assert diff.changes_in(stages_in_words)["ppo"] == (
        "fail; ok with the Brax shim (brax-needs-old-jax)",
        "fail (brax-needs-old-jax); fault with the Brax shim (page-fault)",
    )


def test_the_pages_and_the_bug_report_give_that_attempts_log(tmp_path):
    (tmp_path / "brax-shim.log").write_text("the last words")
    stored = Stored(tmp_path / "run.json", run_with(training(FAULT)))
    text, html = pages(collate([stored]))
    assert "**ppo**: fault with the Brax shim (page-fault). A kernel touched" in text
    assert "/brax-shim.log)" in text
    assert "Without a workaround: fail (brax-needs-old-jax)" in text
    assert "✕ fails on a GPU</span> (ppo: page-fault)" in html
    assert "the last words" in html
    report = bug_report(stored, stored.record.stage("ppo"), [])
    assert report.startswith("# ppo: fault with the Brax shim (page-fault) with a\n")
    for part in ("error under brax-shim", "the last words", SHIM):
        assert part in report


@pytest.mark.parametrize(
    ("workaround", "environment"),
    [
        ("autotuning-off", {"XLA_FLAGS": "--own --xla_gpu_autotune_level=0"}),
        ("preallocation-off", {"XLA_FLAGS": "--own", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}),
    ],
)
def test_a_reproducer_starts_by_setting_the_workarounds_variables(workaround, environment):
    result = tried("loops", "fail", "crash", (workaround, *FAULT))
    program = program_for(Stored(Path("run.json"), run_with(result)), result)
    opening = program.split("\n\n")[0].replace("import os\n", "")
    system = SimpleNamespace(environ={"XLA_FLAGS": "--own"})
    exec(opening, {"os": system})
    assert system.environ == environment


@pytest.mark.parametrize(
    ("name", "workaround", "words"),
    [("script", "autotuning-off", "XLA_FLAGS=--xla"), ("loops", "new", "with new, so apply")],
)
def test_a_report_names_a_workaround_that_no_reproducer_applies(name, workaround, words):
    result = tried(name, "fail", "crash", (workaround, *FAULT))
    assert words in bug_report(Stored(Path("run.json"), run_with(result)), result, [])


@pytest.mark.parametrize("status", ["fail", "ok"])
def test_a_fault_stays_visible_when_the_stage_passes_some_other_way(status):
    tries = ("autotuning-off", *FAULT), ("command-buffers-off", *PASS)
    result = often("loops", status, "crash", *tries)
    matrix = matrix_of(run_with(result))
    (row,) = matrix.rows
    assert "fault with autotuning off" in outcome_of(result)
    assert "fault with autotuning off" in cell(row, "Math").note
    for page in pages(matrix):
        assert finding("page-fault").explanation in page
    assessment = assess(row, [])
    assert assessment.standing < Standing.DISPUTED
    assert "loops: fault with autotuning off (page-fault)" in reasons_for(assessment)
    assert "autotuning-off" not in assessment.workarounds


def test_a_fault_stays_visible_beside_a_worse_stage_of_its_column():
    tries = ("autotuning-off", *FAULT), ("command-buffers-off", *PASS)
    row = row_of(run_with(often("loops", "fail", "crash", *tries), stage("sort", "fail")))
    assert cell(row, "Math").note == "sort: wrong-result, loops: fault with autotuning off"


def test_a_cure_for_one_stage_is_not_advised_if_it_faults_another():
    cured = often("loops", "fail", "crash", ("autotuning-off", *PASS))
    harmed = tried("sort", *PASS, ("autotuning-off", *FAULT))
    assert assess(row_of(run_with(cured)), []).workarounds == ["autotuning-off"]
    assert assess(row_of(run_with(cured, harmed)), []).workarounds == []


def test_one_pass_with_a_flag_is_shown_and_not_advised():
    row = row_of(run_with(tried("loops", "fail", "crash", ("autotuning-off", *PASS))))
    found = cell(row, "Math")
    assert (found.text, "passed once with autotuning off" in found.note) == ("fail", True)
    assert assess(row, []).workarounds == []


def test_such_a_set_ranks_as_one_whose_training_is_broken():
    rows = matrix_of(run_with(training(PASS), robot()), run_with(training(FAULT), name="b")).rows
    advice = recommend("gfx1151", rows, [wheel_set("a"), wheel_set("b", preferred=True)], ["ppo"])
    assert (advice.best.row.name, advice.best.workarounds) == ("a", ["brax-shim"])
    (avoided,) = advice.avoid
    assert (avoided.row.name, avoided.standing, avoided.workarounds) == ("b", Standing.BROKEN, [])
    assert reasons_for(avoided) == ["ppo: fault with the Brax shim (page-fault)"]


def test_a_column_shows_the_cure_that_needs_most():
    tries = ("brax-shim", "fail", "wrong-result"), ("brax-shim+command-buffers-off", *PASS)
    found = cell(row_of(run_with(training(PASS), robot(*tries * 5))), "PPO")
    assert found.text == "ok with the Brax shim and command buffers off"


def test_a_pass_on_other_machines_does_not_hide_it():
    records = [run_with(training(FAULT))]
    records += [run_with(training(PASS), machine="m2"), run_with(stage("ppo", "ok"), machine="m3")]
    assessment = assess(row_of(*records), ["ppo"])
    assert (assessment.standing, assessment.workarounds) == (Standing.DISPUTED, [])
    assert reasons_for(assessment) == [
        "ppo: ok on 1 of 3 machines, else fault with the Brax shim (page-fault)"
    ]


def test_an_intermittent_failure_under_a_workaround_stays_visible():
    assert cell(row_of(run_with(training(PASS, FAULT, PASS))), "PPO").note.startswith("1 of 3")
    row = row_of(run_with(training(("timeout", "hang"))), run_with(training(PASS)))
    assert "failed with the Brax shim in an earlier run" in cell(row, "PPO").note
    assert assess(row, ["ppo"]).standing == Standing.DISPUTED


def test_a_newer_run_that_tried_no_workaround_does_not_bring_the_advice_back():
    for page in pages(matrix_of(run_with(training(("timeout", "hang"))), run_with(training()))):
        assert USE_THE_SHIM not in page
        assert "failed with the Brax shim in an earlier run" in page


def test_the_commands_show_it(project):
    faulting = run_with(training(FAULT))
    faulting.set = session_file(project, "a")
    question = ["recommend", "--target", "gfx1151", "--need", "ppo", "--details"]
    assert SHIM in project.run(*question, status=0).stdout
    project.keep(faulting)
    reason = "ppo: fault with the Brax shim (page-fault)"
    answer = project.run(*question, status=0).stdout
    assert f"{reason}. A kernel touched" in answer
    assert SHIM not in answer
    assert reason in project.json("sets", "a", status=0)["sets"][0]["known"]
    (row,) = project.json("matrix", status=0)["rows"]
    assert row["stages"]["ppo"]["text"] == "fault with the Brax shim"
    (failure,) = row["workaround_failures"]
    assert (failure["cause"], failure["log"]) == ("page-fault", "results/a/brax-shim.log")
