"""What --resume runs, and what it refuses. The outcomes are canned."""

import contextlib
import shutil

import pytest

from support.canned import FAULT, HANG, OK, WRONG, CannedSource, raises
from support.machines import BOOT_ID, put
from support.records import record, wheel_set
from wheelproof.errors import BadInput, Interrupted
from wheelproof.host.model import Gpu
from wheelproof.records import live, store
from wheelproof.records.redaction import Redactor
from wheelproof.running.resume import require_same_conditions
from wheelproof.running.scratch import scratch_folder
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.sets.model import Changes, Index, Package

NO_SHIM = raises("AttributeError: jax has no attribute 'device_put_replicated'")


def interrupt(canned, stages, at, **options):
    canned.outcomes[at] = Interrupted(2)
    with pytest.raises(Interrupted):
        canned.go(stages, **options)
    del canned.outcomes[at]


def kill(canned, stages, at, after=(), **options):
    """Leave on disk just what was there while the attempt `at` ran, as SIGKILL would."""
    copy = canned.results.with_name("copy")
    canned.outcomes[at] = [
        *after,
        lambda _: shutil.copytree(canned.results, copy) and Interrupted(2),
    ]
    with pytest.raises(Interrupted):
        canned.go(stages, **options)
    del canned.outcomes[at]
    shutil.rmtree(canned.results)
    copy.rename(canned.results)


def reboot(canned):
    put(canned.results.with_name("machine"), BOOT_ID, "another boot")


@pytest.mark.parametrize("stop", [interrupt, kill])
def test_the_stage_that_was_cut_off_runs_again(canned, stop):
    canned.outcomes["matmul"] = WRONG
    stop(canned, "matmul sort random", "sort")
    before = canned.record().stage("matmul")
    canned.go("matmul", resume=True)
    assert canned.launched == ["sort", "random"]
    assert canned.record().stage("matmul") == before
    assert canned.record().stage("sort").counts == {"ok": 1}
    with pytest.raises(BadInput, match="nothing to resume"):
        canned.go("matmul", resume=True)


@pytest.mark.parametrize("stop", [interrupt, kill])
def test_a_workaround_that_was_cut_off_is_tried_again(canned, stop):
    canned.outcomes["ppo"] = NO_SHIM
    stop(canned, "ppo", "ppo+brax-shim")
    canned.go("ppo", resume=True)
    assert canned.launched == ["ppo+brax-shim"]
    assert canned.record().stage("ppo").cures == ["brax-shim"]


def test_a_kill_among_repeats_keeps_the_earlier_ones(canned):
    kill(canned, "matmul", "matmul", after=[WRONG], repeat=3)
    canned.go("matmul", resume=True, repeat=3, budget=1)
    stage = canned.record().stage("matmul")
    assert (stage.cause, stage.counts) == ("wrong-result", {"fail": 1, "ok": 2})


def test_a_stage_that_took_the_machine_down_stays_and_is_not_run_again(canned):
    kill(canned, "matmul sort random", "matmul")
    reboot(canned)
    kill(canned, "matmul", "sort", resume=True)
    canned.go("matmul", resume=True, repeat=2)
    assert canned.launched == ["sort", "sort", "random", "random"]
    assert canned.verdicts()["matmul"] == ("incomplete", "went-down")


def test_a_killed_run_is_no_failure_to_readers_and_the_next_run_settles_it(canned):
    kill(canned, "devices matmul", "matmul")
    (path,) = store.record_paths([canned.results])
    assert store.read(path).record.failures
    assert not live.as_it_stands(store.read(path)).record.failures
    canned.go("sort")
    assert store.read(path).record.stages[1].cause == "interrupted"
    assert list(canned.results.rglob(".*")) == []


def test_the_next_run_removes_a_killed_one_that_had_no_result(canned):
    kill(canned, "matmul", "matmul")
    canned.go("sort")
    assert canned.verdicts() == {"sort": ("ok", None)}


def test_a_live_run_is_not_resumed_or_changed(canned):
    def meanwhile(_):
        with pytest.raises(BadInput, match="still under way"):
            canned.go("matmul", resume=True)
        assert canned.verdicts()["matmul"] == ("incomplete", "went-down")
        return OK

    canned.outcomes["matmul"] = meanwhile
    canned.go("matmul sort")
    assert set(canned.verdicts().values()) == {("ok", None)}


def test_other_conditions_than_the_records_are_refused(canned):
    canned.outcomes = {"matmul": HANG, "probe": HANG}
    canned.go("matmul sort")
    before = canned.record()
    with pytest.raises(BadInput, match="OMP_NUM_THREADS has changed"):
        canned.go("sort", resume=True, source=CannedSource(env={"OMP_NUM_THREADS": "1"}))
    with pytest.raises(BadInput, match="another time limit"):
        canned.go("sort", resume=True, timeout=1)
    with pytest.raises(BadInput, match="needs the device"):
        canned.go("link", resume=True)
    with pytest.raises(BadInput, match="another version of numpy"):
        canned.go("sort", resume=True, source=CannedSource(packages=(Package("numpy", "2", ""),)))
    assert canned.record() == before


def test_a_gpu_that_is_still_stuck_counts_against_no_resumed_stage(canned):
    canned.outcomes = {"matmul": FAULT, "probe": HANG, "sort": HANG}
    canned.go("matmul sort")
    canned.go("sort", resume=True)
    assert canned.launched == ["probe"]
    assert canned.verdicts()["sort"] == ("skipped", "gpu-unresponsive")


def test_a_hang_under_the_usual_limit_is_the_sets_though_the_run_began_with_a_short_one(canned):
    interrupt(canned, "devices matmul", "matmul", timeout=5)
    canned.outcomes["matmul"] = HANG
    assert canned.go("matmul", resume=True).stored.record.variant is None


def test_another_card_is_refused():
    def on(name, number):
        environment = {"CUDA_VISIBLE_DEVICES": number}
        return record(gpu=Gpu(vendor="nvidia", name=name), environment=environment)

    require_same_conditions(store.Stored("r.json", on("A", "0")), on("A", "1"))
    with pytest.raises(BadInput, match="another GPU"):
        require_same_conditions(store.Stored("r.json", on("A", "0")), on("B", "1"))


def test_other_peoples_hidden_files_are_left_alone(canned):
    put(canned.results, "camera/.stream.live")
    canned.go("matmul")
    assert (canned.results / "camera/.stream.live").exists()


def continued(in_the_run, now, changes=None):
    shared = Redactor(env=in_the_run.env).record(record(set=in_the_run))
    return FreshVenv(now, changes or Changes()).continuing(store.Stored("r.json", shared)).wheel_set


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (Changes(env={"B": "1"}), "this value of B"),
        (Changes(env={"A": "2"}), "this value of A"),
        (Changes(python="3.13"), "used Python 3.12"),
    ],
)
def test_flags_that_differ_from_the_runs_are_refused(changes, message):
    with pytest.raises(BadInput, match=message):
        continued(wheel_set(env={"A": "1"}), wheel_set(), changes)


def test_the_set_is_the_records_whatever_its_file_now_says():
    ran = wheel_set(env={"A": "1"}, index=[Index("https://a.example/", ["x"])])
    edited = wheel_set(env={"A": "2", "B": "3"}, index=[Index("https://b.example/", ["y"])])
    assert continued(ran, edited) == ran
    assert continued(ran, wheel_set(), Changes("3.12", {"A": "1"})) == ran


def test_what_the_record_hides_comes_from_the_file_or_must_be_given_again():
    ran = wheel_set(env={"MY_TOKEN": "hunter2"}, index=[Index("https://me:pw@a.example/", ["x"])])
    again = continued(ran, ran)
    assert (again.env, again.index) == (ran.env, ran.index)
    with pytest.raises(BadInput, match="MY_TOKEN was redacted"):
        continued(ran, wheel_set())


def test_a_scratch_folder_is_removed_by_the_next_run_once_nobody_holds_it(canned):
    with contextlib.ExitStack() as stack:
        held = stack.enter_context(scratch_folder())
        (held / "venv").mkdir()
        abandoned = shutil.copytree(held, held.with_name("abandoned"))
        stack.enter_context(scratch_folder())
        assert (held.exists(), abandoned.exists()) == (True, False)
    assert list(held.parent.iterdir()) == []
