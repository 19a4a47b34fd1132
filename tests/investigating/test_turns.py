"""A comparison survives failures, interruptions and reboots. The outcomes are canned."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from support.bisecting import run_canned
from support.canned import FAULT, HANG, WRONG, Canned, CannedSource
from support.machines import BOOT_ID, put
from support.records import wheel_set
from wheelproof.cli.display.comparison import _status
from wheelproof.errors import BadInput, CannotJudge, Interrupted
from wheelproof.investigating.comparing import ComparisonPlan, plan_to_continue, run_sets
from wheelproof.investigating.steps import Investigation, RunStep, open_investigation
from wheelproof.running import pipeline
from wheelproof.running.jobs import named_jobs
from wheelproof.running.observer import Observer
from wheelproof.running.request import Options, Request


@dataclass(frozen=True)
class NamedSource(CannedSource):
    name: str = ""


class Night:
    """A comparison of the sets a, b and c, each with canned outcomes of its own."""

    def __init__(self, root):
        self.root = root
        self.sets = {name: Canned(root / "results") for name in "abc"}
        self.errors = {}
        self.files = {name: wheel_set(name) for name in self.sets}

    def request(self, name, stages="matmul sort"):
        return Request(
            source=NamedSource(name=name),
            jobs=named_jobs([stages]),
            results=self.root / "results",
            options=Options(pause=0),
            tries_workarounds=False,
        )

    def run_pipeline(self, request, observer):
        if error := self.errors.get(request.source.name):
            raise error
        return run_canned(self.sets[request.source.name], request, observer)

    def go(self):
        """Run from the state on disk, as a new process would. Return each set's status."""
        for canned in self.sets.values():
            canned.launched = []
        steps = [RunStep(name, self.files[name], self.request(name)) for name in self.sets]
        investigation = Investigation(self.root / "state", Observer())
        plan = ComparisonPlan(datetime.now(UTC), list(self.sets), "", {})
        self.outcomes, self.stopped = run_sets(plan, steps, investigation, lambda _: None)
        return list(map(_status, self.outcomes))

    @property
    def has_ended(self):
        return plan_to_continue(Investigation(self.root / "state", Observer()), False) is None

    @property
    def launched(self):
        return [f"{name}:{stage}" for name in self.sets for stage in self.sets[name].launched]

    def kill(self, name, stage):
        """Leave on disk just what was there while this stage ran."""
        results, copy = self.root / "results", self.root / "copy"
        self.sets[name].outcomes[stage] = lambda _: (
            shutil.copytree(results, copy) and Interrupted(9)
        )
        with pytest.raises(Interrupted):
            self.go()
        del self.sets[name].outcomes[stage]
        shutil.rmtree(results)
        copy.rename(results)

    def reboot(self):
        put(self.root / "machine", BOOT_ID, "another boot")


@pytest.fixture
def night(tmp_path, monkeypatch):
    for variable in ("WHEELPROOF_SYSROOT", "XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "machine"))
    monkeypatch.setenv("WHEELPROOF_LOCK", str(tmp_path / "gpu.lock"))
    night = Night(tmp_path)
    monkeypatch.setattr(pipeline, "run", night.run_pipeline)
    return night


@pytest.mark.parametrize("error", [CannotJudge("no network", ""), OSError("no space")])
def test_no_set_ends_the_others_and_only_the_unjudged_are_tried_again(night, error):
    night.sets["a"].outcomes["sort"] = WRONG
    night.errors["b"] = error
    assert night.go() == ["fail", "cannot judge", "ok"]
    assert night.has_ended
    night.errors.clear()
    assert night.go() == ["fail", "ok", "ok"]
    assert night.launched == ["b:matmul", "b:sort"]


def test_a_killed_comparison_goes_on_at_the_stage_that_was_cut_off(night):
    night.kill("b", "sort")
    assert not night.has_ended
    assert night.go() == ["ok", "ok", "ok"]
    assert night.launched == ["b:sort", "c:matmul", "c:sort"]


def test_a_set_that_took_the_machine_down_is_not_run_again(night):
    night.kill("b", "matmul")
    night.reboot()
    assert night.go() == ["ok", "fail", "ok"]
    assert night.launched == ["c:matmul", "c:sort"]
    assert night.outcomes[1].record.stage("matmul").status == "incomplete"
    assert night.outcomes[1].record.stage("sort").status == "skipped"


def test_other_runs_of_a_set_are_not_taken_for_the_comparisons(night):
    night.sets["b"].outcomes["matmul"] = [WRONG]
    night.run_pipeline(night.request("b"), Observer())
    night.errors["b"] = Interrupted(2)
    with pytest.raises(Interrupted):
        night.go()
    night.errors.clear()
    night.sets["b"].outcomes["matmul"] = [WRONG]
    night.run_pipeline(night.request("b", "matmul"), Observer())
    night.sets["b"].outcomes.clear()
    assert night.go() == ["ok", "ok", "ok"]
    assert night.launched[:2] == ["b:matmul", "b:sort"]


def test_a_set_whose_record_was_deleted_runs_again(night):
    night.go()
    night.outcomes[1].stored.path.unlink()
    assert night.go() == ["ok", "ok", "ok"]
    assert night.launched == ["b:matmul", "b:sort"]


def test_a_set_whose_definition_changes_starts_again_even_if_it_changes_back(night):
    night.errors["b"] = CannotJudge("no network", "")
    night.go()
    night.errors.clear()
    for definition in (wheel_set("b", env={"A": "1"}), wheel_set("b")):
        night.files["b"] = definition
        assert night.go() == ["ok", "ok", "ok"]
        assert night.launched == ["b:matmul", "b:sort"]


def test_a_run_that_was_killed_before_any_result_resumes_no_older_one(night):
    night.sets["a"].outcomes = {"matmul": WRONG, "sort": Interrupted(2)}
    with pytest.raises(Interrupted):
        night.run_pipeline(night.request("a"), Observer())
    night.sets["a"].outcomes.clear()
    night.kill("a", "matmul")
    assert night.go() == ["ok", "ok", "ok"]


def test_a_gpu_that_never_recovers_stops_the_comparison_until_a_reboot(night):
    night.sets["b"].outcomes |= {"sort": FAULT, "probe": HANG}
    night.sets["a"].outcomes["probe"] = HANG
    assert night.go() == ["ok", "fail", "not run"]
    assert "Reboot" in night.stopped.remedy
    assert not night.has_ended
    assert night.go() == ["ok", "fail", "not run"]
    assert night.launched == ["a:probe"]
    night.reboot()
    assert night.go() == ["ok", "fail", "ok"]
    assert night.launched == ["c:matmul", "c:sort"]
    assert night.stopped is None


def test_a_set_that_only_cannot_probe_does_not_stop_the_comparison(night):
    night.sets["b"].outcomes |= {"matmul": FAULT, "probe": FAULT}
    assert night.go() == ["ok", "fail", "ok"]
    assert "b:sort" not in night.launched
    assert len(list(night.root.glob("results/a/*.json"))) == 1


def test_a_gpu_that_the_last_set_leaves_stuck_is_reported(night):
    night.sets["c"].outcomes |= {"sort": FAULT, "probe": HANG}
    night.sets["a"].outcomes["probe"] = HANG
    assert night.go() == ["ok", "ok", "fail"]
    assert night.stopped


def test_a_damaged_state_and_a_second_process_are_refused(night):
    def opened(restart=False):
        return open_investigation("comparison", {"script": None, "restart": restart}, Observer())

    with opened() as investigation, pytest.raises(BadInput, match="under way"), opened():
        pass
    investigation.save("steps", "nonsense")
    with pytest.raises(BadInput, match="damaged"), opened():
        pass
    with opened(restart=True):
        pass
