"""The advice, from made-up records."""

from pathlib import Path

import pytest

from support.records import HEALTHY, emulated, record, stage, wheel_set
from wheelproof.errors import CannotJudge
from wheelproof.evidence.diff import judged_stages
from wheelproof.investigating.comparing import SetOutcome
from wheelproof.investigating.stay_or_move import advise
from wheelproof.records.store import Stored

DEFECT, OTHER_DEFECT = "defect_one", "defect_two"


def outcome(name, stages=HEALTHY, error=None, **fields):
    return SetOutcome(name, Stored(Path(name), record(name, stages, **fields)), error)


def advice_on(old, new):
    return advise(outcome("x", HEALTHY | old), [outcome("y", HEALTHY | new)])


def said(advice):
    return " ".join([advice.text, *advice.notes])


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ({}, {}, "Stay on x: no other set fixes anything that was tested."),
        ({}, {"sort": "ok"}, "Stay on x: no other set fixes anything that was tested."),
        ({"sort": "fail"}, {"sort": "ok"}, "Move to y, which fixes sort."),
        ({"sort": "incomplete"}, {"sort": "ok"}, "Move to y, which fixes sort."),
        ({"sort": "fail"}, {}, "Stay on x: it fails sort, but no other set is shown to fix that."),
        ({"sort": "fail"}, {"sort": "skipped"}, "Stay on x: it fails sort, but no other"),
        ({DEFECT: "fail"}, {}, "Stay on x: no other set fixes"),
        ({DEFECT: "fail"}, {DEFECT: "ok"}, "Move to y, which fixes 1 known defect (defect_one)."),
    ],
)
def test_only_what_both_ran_can_be_fixed(old, new, text):
    assert advice_on(old, new).text.startswith(text)


@pytest.mark.parametrize(
    ("old", "new", "action", "cost"),
    [
        ({"sort": "fail"}, {"sort": "ok", "mjx_step": "fail"}, "stay", "newly fails mjx_step"),
        ({"matmul": "fail"}, {"mjx_step": "fail"}, "move", "But it newly fails mjx_step"),
        ({"sort": "fail"}, {"sort": "ok", "ppo": "fail"}, "move", "fails ppo, which only it ran"),
        ({"matmul": "fail"}, {"ppo": "fault"}, "stay", "faults the GPU"),
        ({"sort": "fail"}, {"sort": "ok", DEFECT: "incomplete"}, "stay", "machine down"),
        ({"sort": "fail", "matmul": "fail"}, {"sort": "ok", "matmul": "fail"}, "stay", "still"),
        ({"sort": "fail", "ppo": "ok"}, {"sort": "ok"}, "move", "y did not run ppo"),
        ({"sort": "fail", "ppo": "fail"}, {"sort": "ok", "ppo": "fail"}, "move", "Both fail ppo"),
        (
            {"sort": "fail", DEFECT: "ok"},
            {"sort": "ok", DEFECT: "fail"},
            "move",
            "But it brings 1 known defect",
        ),
        (
            {DEFECT: "fail", OTHER_DEFECT: "ok"},
            {DEFECT: "ok", OTHER_DEFECT: "fail"},
            "stay",
            "but brings 1 known defect (defect_two)",
        ),
    ],
)
def test_what_a_move_costs_is_always_said(old, new, action, cost):
    advice = advice_on(old, new)
    assert advice.action == action
    assert cost in said(advice)


@pytest.mark.parametrize(
    "other",
    [
        outcome("y", set=wheel_set("y", packages=["onnxruntime"])),
        outcome("y", set=wheel_set("y", platform="cpu", target=None)),
        outcome("y", error=CannotJudge("the disk is full", "")),
        SetOutcome("y"),
    ],
)
def test_no_move_to_another_framework_or_device_or_to_an_unjudged_set(other):
    advice = advise(outcome("x", HEALTHY | {"mjx_step": "fail"}), [other])
    assert advice.text == "Stay on x: no other set could be compared with it."


def test_no_advice_without_a_verdict_on_the_baseline():
    advice = advise(SetOutcome("x", error=CannotJudge("no network", "")), [outcome("y")])
    assert (advice.action, advice.name) == ("none", None)


def test_the_set_that_fixes_most_wins_and_then_the_newest():
    old = outcome("x", HEALTHY | {"sort": "fail", "ppo": "fail"})
    both = HEALTHY | {"sort": "ok", "ppo": "ok"}
    others = [outcome("a9", both), outcome("a10", both), outcome("z", both | {"ppo": "fail"})]
    assert advise(old, others).text == "Move to a10, which fixes sort, ppo."


@pytest.mark.parametrize(("failures", "action"), [(1, "stay"), (4, "move")])
def test_passing_what_failed_only_now_and_then_may_be_luck(failures, action):
    tries = ["fail"] * failures + ["ok"] * (5 - failures)
    old = outcome("x", [stage("sort", "fail", tries=tries)])
    advice = advise(old, [outcome("y", [stage("sort", "ok", tries=["ok"] * 5)])])
    assert advice.action == action
    assert ("may be luck" in said(advice)) == (action == "stay")


def test_a_stage_that_is_not_weighed_is_no_reason_to_move():
    old = outcome("x", HEALTHY | {"prim_linalg": "fail"})
    assert advise(old, [outcome("y", HEALTHY | {"prim_linalg": "ok"})]).action == "stay"


def test_a_timeout_under_a_short_limit_is_nothing_to_fix():
    old = outcome("x", HEALTHY | {"mjx_step": "timeout"}, short_timeout=5)
    assert advise(old, [outcome("y")]).action == "stay"
    assert list(judged_stages(old.record)) == ["devices", "matmul", "mjx_reset"]


def test_a_change_of_the_machine_between_the_runs_is_said():
    advice = advise(outcome("x", HEALTHY | {"mjx_step": "fail"}), [outcome("y", firmware="0x90")])
    assert "This machine changed between the two runs: MES firmware." in advice.notes


@pytest.mark.parametrize(("cause", "warns"), [("wrong-result", True), ("missing-library", False)])
def test_a_fix_that_rests_on_one_run_says_so(cause, warns):
    healthy = [stage(*pair) for pair in HEALTHY.items()]
    old = outcome("x", [*healthy, stage("sort", "fail", cause=cause)])
    advice = advise(old, [outcome("y", HEALTHY | {"sort": "ok"})])
    assert (advice.action, "rule out luck for sort" in said(advice)) == ("move", warns)


def test_a_failure_that_becomes_a_hang_is_a_drawback():
    advice = advice_on({"sort": "fail", "ppo": "fail"}, {"sort": "ok", "ppo": "timeout"})
    assert (advice.action, "newly fails ppo" in said(advice)) == ("stay", True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({}, {}, "no other set fixes anything that was tested in emulation."),
        ({"sort": "fault"}, {"sort": "ok"}, "Move to y, which fixes sort in emulation."),
        ({"sort": "fail"}, {"sort": "fail"}, "Stay on x: it fails sort in emulation, but"),
        ({"sort": "fail"}, {"sort": "ok", "ppo": "fault"}, "but faults in ppo, and fails ppo, wh"),
    ],
)
def test_advice_from_emulation_says_so_and_speaks_of_no_gpus_fault(old, new, words):
    x, y = (
        SetOutcome(name, Stored(Path(name), emulated(name, HEALTHY | stages)))
        for name, stages in (("x", old), ("y", new))
    )
    advice = advise(x, [y])
    assert words in said(advice)
    assert "in emulation" in advice.text
    assert "machine down" not in said(advice)
