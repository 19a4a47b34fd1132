"""Training shuffles by sorting, so a wrong `sort` counts for all who train, and for no others."""

import pytest

from support.advice import names, record, wheel_set
from support.records import HEALTHY, matrix_of, stage
from wheelproof.evidence.advice import recommend
from wheelproof.pages.answer import Answer

TRAINS = HEALTHY | {"ppo": "ok", "ppo_robot": "ok"}
TRAINING_NEEDS = ["ppo", "training", "ppo_robot", "mjx ppo_robot"]


def advice(stages, *needs):
    rows = matrix_of(record("gfx1151-a", stages)).rows
    return recommend("gfx1151", rows, [wheel_set("gfx1151-a")], needs)


@pytest.mark.parametrize("need", TRAINING_NEEDS)
def test_a_wrong_sort_rules_a_set_out_for_training(need):
    (avoided,) = advice(TRAINS | {"sort": "fail"}, need).avoid
    assert avoided.worst_stage.name == "sort"


@pytest.mark.parametrize("need", TRAINING_NEEDS)
def test_a_report_of_training_needs_no_result_for_sort(need):
    assert advice(TRAINS, need).best.name == "gfx1151-a"


def test_the_answer_for_simulation_keeps_the_set_and_says_not_to_train_on_it():
    stages = TRAINS | {"sort": "fail"}
    assert advice(stages, "mjx").best.name == "gfx1151-a"
    answer = Answer(advice(stages))
    assert answer.pick.name == "gfx1151-a"
    assert names(answer.avoid_to_train) == ["gfx1151-a"]


def test_training_is_not_said_to_work_where_sort_fails():
    proofs = [
        Answer(advice(TRAINS | {"sort": status})).pick.proofs["Training"]
        for status in ("ok", "fail")
    ]
    assert [str(each).startswith("works") for each in proofs] == [True, False]


@pytest.mark.parametrize(("theirs", "best"), [("ok", ["gfx1151-a"]), ("fail", [])])
def test_where_another_set_sorts_wrongly_training_needs_a_pass_of_sort(theirs, best):
    other = record("gfx1151-b", [stage("sort", theirs, cause="wrong-result")])
    rows = matrix_of(record("gfx1151-a", TRAINS), other).rows
    found = recommend("gfx1151", rows, [wheel_set("gfx1151-a")], ["ppo"])
    assert names(filter(None, [found.best])) == best
