from hypothesis import given
from hypothesis import strategies as st

from wheelproof.records.attempts import FullAttempt, fold, unfold
from wheelproof.records.model import Attempt, worst

STATUSES = st.sampled_from(["ok", "fail", "timeout", "incomplete", "fault"])


def full(status, workaround, error):
    cause = None if status == "ok" else "unknown"
    attempt = Attempt(status=status, cause=cause, workaround=workaround)
    return FullAttempt(attempt, error, stack=error, details={"meshes": "real"})


plain = st.builds(full, STATUSES, st.none(), st.text(max_size=3))
worked_around = st.builds(full, STATUSES, st.sampled_from(["a", "b"]), st.text(max_size=3))


@given(st.lists(plain, min_size=1, max_size=4), st.lists(worked_around, max_size=3))
def test_the_worst_plain_attempt_decides_and_a_result_unfolds_to_itself(repeats, others):
    stage = fold("s", repeats + others)
    assert stage.status == worst(each.attempt.status for each in repeats)
    assert sum(stage.counts.values()) == len(repeats)
    assert fold("s", unfold(stage)) == stage


def test_an_attempt_that_died_keeps_the_conditions_of_the_others():
    died = FullAttempt(Attempt(status="fault"))
    assert fold("s", [full("ok", None, ""), died]).details == {"meshes": "real"}


def test_what_a_pass_with_a_workaround_reports_is_kept():
    failed = FullAttempt(Attempt(status="fail"), details={"size": 1, "host_calls": ["b"]})
    details = {"size": 2, "meshes": "real", "host_calls": ["a", "b"]}
    cured = FullAttempt(Attempt(status="ok", workaround="brax-shim"), details=details)
    stage = fold("s", [failed, cured])
    assert stage.details == details | {"size": 1}
    assert fold("s", unfold(stage)).details == stage.details
