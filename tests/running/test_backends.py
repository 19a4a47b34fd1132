"""What the pipeline does for a back end that runs stages with no device. Outcomes are canned."""

import functools
from dataclasses import replace

import pytest

from support.bisecting import bisect
from support.canned import (
    COMPILED,
    FAULT,
    HANG,
    OK,
    WRONG,
    CannedSource,
    FakeBackend,
    dies,
    status_of,
)
from support.records import record
from wheelproof.backends import BACKENDS, backend_of
from wheelproof.cli.flags import backend_from
from wheelproof.cli.usage import COMMANDS, build_parser
from wheelproof.errors import BadInput, CannotJudgeSet, Interrupted
from wheelproof.limits import DEFAULT_TIMEOUT
from wheelproof.running.jobs import named_jobs
from wheelproof.running.request import Request

LIMIT = replace(OK, log="expected limit")
OWN_CRASH = dies("own crash", 11)


@pytest.fixture
def fake(monkeypatch):
    backend = FakeBackend()
    monkeypatch.setitem(BACKENDS, backend.kind, backend)
    return backend


@pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)
def test_a_back_end_is_found_by_its_flag_and_by_its_record(backend):
    flags = [backend.flag] if backend.flag else []
    for task, *words in (["run"], ["bisect", "s", "--stage=sort", "--good=1", "--bad=2"]):
        args = build_parser(COMMANDS[task], task).parse_args([*words, *flags])
        assert backend_from(args) is backend
    assert backend_of(record(kind=backend.kind)) is backend


def test_what_a_back_end_skips_does_not_decide_what_is_installed(tmp_path):
    jobs = named_jobs(["cross_concat ppo"])
    request = Request(source=CannedSource(), backend=COMPILED, jobs=jobs, results=tmp_path)
    assert [stage.name for stage in request.stages] == ["cross_concat"]


def test_it_skips_up_front_and_a_failed_prerequisite_still_skips(canned, fake):
    canned.outcomes["devices"] = WRONG
    canned.go("link devices matmul", backend=fake)
    assert canned.verdicts() == {
        "link": ("skipped", "needs-execution"),
        "devices": ("fail", "wrong-result"),
        "matmul": ("skipped", "prerequisite"),
    }


def test_it_multiplies_only_the_default_time_limit(canned, fake):
    canned.go("matmul", backend=fake)
    canned.go("matmul", backend=fake, timeout=7)
    assert canned.timeouts == [3 * DEFAULT_TIMEOUT, 7]


def test_a_fault_endangers_no_gpu(canned, fake, tmp_path):
    def fault(before_kill):
        before_kill(FAULT)
        assert canned.verdicts()["matmul"][0] == "incomplete"
        return FAULT

    canned.outcomes["matmul"], canned.kernel_messages = fault, ["another program's fault"]
    made = canned.go("matmul sort", backend=fake).stored.record
    assert canned.launched == ["matmul", "sort"]
    assert [(stage.status, stage.details, stage.kernel_log) for stage in made.stages] == [
        ("fault", {"seen": "matmul"}, []),
        ("ok", {"seen": "sort"}, []),
    ]
    assert not (tmp_path / "gpu.lock").exists()


def test_resuming_after_a_fault_probes_nothing(canned, fake):
    canned.outcomes = {"matmul": FAULT, "sort": [Interrupted(2), OK]}
    with pytest.raises(Interrupted):
        canned.go("matmul sort", backend=fake)
    canned.go("matmul sort", backend=fake, resume=True)
    assert canned.launched == ["sort"]


@pytest.mark.parametrize("outcome", [LIMIT, HANG, replace(FAULT, log="expected limit")])
def test_an_expected_limit_skips_the_stage_and_the_run_passes(canned, fake, outcome):
    canned.outcomes["matmul"] = outcome
    assert status_of(canned.go("matmul sort", backend=fake)) == 0
    assert [status for status, _ in canned.verdicts().values()] == ["skipped", "ok"]


def test_any_other_limit_leaves_the_run_unjudged(canned, fake):
    canned.outcomes["matmul"] = OWN_CRASH
    with pytest.raises(CannotJudgeSet, match="it crashed") as raised:
        status_of(canned.go("matmul sort", backend=fake))
    assert "--resume" not in raised.value.remedy
    assert canned.verdicts() == {"matmul": ("skipped", "crash"), "sort": ("ok", None)}


@pytest.fixture
def search(canned, fake):
    return functools.partial(bisect, canned, backend=fake)


@pytest.mark.parametrize("middle", [LIMIT, OWN_CRASH, [OK, LIMIT], [OK, OWN_CRASH]])
def test_bisect_takes_a_skip_for_neither_good_nor_bad(search, middle):
    found = search(OK, middle, dies("", 11), repeat=2)
    assert (found.last_good, found.unknown, found.first_bad) == ("0", ["1"], "2")


@pytest.mark.parametrize("ends", [(LIMIT, WRONG), (OK, LIMIT)])
def test_bisect_needs_ends_that_can_be_judged(search, ends):
    with pytest.raises(BadInput, match="cannot be judged in a fake"):
        search(*ends)
