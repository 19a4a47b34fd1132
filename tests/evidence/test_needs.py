"""What a column means after --need."""

from support.advice import why
from support.records import HEALTHY, cell, matrix_of, record, wheel_set
from wheelproof.evidence.advice import recommend


def advice_on(stages, need):
    rows = matrix_of(record(stages=HEALTHY | stages)).rows
    return recommend("gfx1151", rows, [wheel_set()], [need])


def test_ppo_means_the_cartpole_and_the_robot():
    assert advice_on({"ppo": "ok", "ppo_robot": "ok"}, "ppo").best
    assert advice_on({"ppo": "ok", "ppo_robot": "fault"}, "ppo").avoid
    half = advice_on({"ppo": "ok"}, "ppo")
    assert half.best is None
    assert "ppo_robot is untested" in why(half)["gfx1151-a"]


def test_the_matrix_says_what_was_trained():
    (row,) = matrix_of(record(stages=HEALTHY | {"ppo": "ok"})).rows
    assert cell(row, "PPO").note == "only a cartpole"


def test_a_heavy_stage_counts_if_it_fails_and_is_not_missed_if_it_never_ran():
    assert advice_on({}, "mjx").best
    failed = advice_on({"mjx_rollout": "fail"}, "mjx")
    assert (failed.best, len(failed.avoid)) == (None, 1)
    assert advice_on({"mjx_rollout": "fail"}, "mjx_step").best
