from hypothesis import given
from hypothesis import strategies as st

from wheelproof.diagnosis import finding
from wheelproof.records.attempts import Verdict, fold, untried, without_last_attempt
from wheelproof.records.model import worst

STATUSES = st.sampled_from(["ok", "fail", "timeout", "incomplete", "fault"])
PLAIN = st.tuples(STATUSES, st.none())
ANY = st.tuples(STATUSES, st.sampled_from([None, "a", "b"]))


def add(stage, status, workaround=None, **details):
    error = f"attempt {len(stage.attempts)}"
    verdict = Verdict("ok", details=details)
    if status != "ok":
        verdict = Verdict(status, finding("unknown"), error, details=details)
    return fold(stage, verdict.as_attempt(workaround=workaround), verdict)


def stage_of(*attempts):
    stage = untried("s")
    for status, workaround in attempts:
        stage = add(stage, status, workaround)
    return stage


@given(st.lists(ANY, max_size=6), PLAIN)
def test_the_first_worst_plain_attempt_decides(others, last):
    attempts = [*others, last]
    stage = stage_of(*attempts)
    plain = [status for status, workaround in attempts if workaround is None]
    assert stage.status == worst(plain)
    assert sum(stage.counts.values()) == len(plain)
    if stage.status != "ok":
        assert stage.error == f"attempt {attempts.index((stage.status, None))}"


@given(PLAIN, st.lists(ANY, max_size=4), ANY)
def test_the_last_attempt_can_be_taken_back(first, others, last):
    assert without_last_attempt(stage_of(first, *others, last)) == stage_of(first, *others)
    assert without_last_attempt(stage_of(first)) == untried("s")


def test_an_attempt_that_died_keeps_the_conditions_of_the_others():
    passed = add(untried("s"), "ok", meshes="real")
    assert add(passed, "fault").details == {"meshes": "real"}


def test_what_a_pass_with_a_workaround_reports_is_kept():
    failed = add(untried("s"), "fail", size=1, host_calls=["b"])
    details = {"size": 2, "meshes": "real", "host_calls": ["a", "b"]}
    assert add(failed, "ok", "brax-shim", **details).details == details | {"size": 1}
    assert add(failed, "fail", "brax-shim", **details).details == failed.details
