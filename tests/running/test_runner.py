"""What runs, in which order, and what the record then says. The outcomes are canned."""

import errno
import signal
from dataclasses import replace

import pytest

from support.canned import FAULT, HANG, OK, WRONG, CannedSource, dies, raises
from wheelproof.cli.conclusion import ending_of
from wheelproof.errors import BadInput, CannotJudge, Interrupted
from wheelproof.pages.words import caveats
from wheelproof.records import checks, store
from wheelproof.running.observer import Observer

NO_SHIM = raises("AttributeError: jax has no attribute 'device_put_replicated'")
SEGFAULT = dies("", signal.SIGSEGV)


def test_a_healthy_run_launches_each_stage_once_and_leaves_only_its_record(canned):
    result = canned.go("link devices matmul")
    assert canned.launched == ["link", "devices", "matmul"]
    assert set(canned.verdicts().values()) == {("ok", None)}
    assert list(canned.results.rglob("*")) == [result.stored.path.parent, result.stored.path]
    assert canned.waiting == []


def test_a_run_says_which_kind_of_training_it_tested(canned):
    cartpole, robot = "ppo (a cartpole)", "ppo_robot (a legged robot)"
    for stages, note in {
        "devices": f"Training is untested: --suite full adds {cartpole} and {robot}.",
        "ppo": f"Training was tested with {cartpole}, but not with {robot}.",
        "ppo ppo_robot": f"Training was tested with {cartpole} and {robot}.",
    }.items():
        assert caveats(canned.go(stages).stored.record) == [note]


def test_the_record_names_a_stage_before_it_starts(canned):
    seen = []
    canned.outcomes["matmul"] = lambda _: seen.append(canned.verdicts()) or OK
    canned.go("devices matmul sort")
    assert seen == [
        {
            "devices": ("ok", None),
            "matmul": ("incomplete", "went-down"),
            "sort": ("skipped", "not-started"),
        }
    ]


def test_a_failed_prerequisite_skips_all_that_needs_it_and_nothing_else(canned):
    canned.outcomes["mjx_reset"] = raises("ValueError: no")
    canned.go("devices mjx_reset mjx_step sort")
    assert canned.launched == ["devices", "mjx_reset", "sort"]
    assert canned.record().stage("mjx_step").error == "needs mjx_reset"


def test_a_prerequisite_that_a_workaround_cured_skips_nothing(canned):
    canned.outcomes["devices"] = SEGFAULT
    canned.go("devices matmul")
    assert set(canned.launched[:-1]) == {"devices", "devices+command-buffers-off"}
    assert canned.launched[-1] == "matmul"


@pytest.mark.parametrize(("has_gpu", "launched"), [(True, ["link", "devices"]), (False, ["link"])])
def test_a_failed_link_stops_the_device_stages_only_without_a_gpu(canned, has_gpu, launched):
    canned.outcomes["link"] = raises("not found: libhip.so", cause="missing-library")
    canned.go("link devices", source=CannedSource(has_gpu=has_gpu))
    assert canned.launched == launched


def test_a_stage_whose_imports_are_missing_is_skipped(canned):
    canned.go("devices mjx_reset", source=CannedSource(frozenset(["jax"])))
    assert canned.verdicts()["mjx_reset"] == ("skipped", "not-installed")


def test_an_environment_with_no_framework_is_refused(canned):
    with pytest.raises(BadInput, match="neither JAX nor ONNX Runtime"):
        canned.go("link devices", source=CannedSource(frozenset()))
    assert not canned.results.exists()


def test_link_is_skipped_without_rules_or_without_a_framework(canned):
    onnx_on_cuda = CannedSource(frozenset(["onnxruntime", "onnx"]), "cuda")
    for source, cause in (onnx_on_cuda, "no-rules"), (CannedSource(frozenset()), "not-installed"):
        record = canned.go("link", source=source).stored.record
        assert (canned.launched, record.stages[0].cause) == ([], cause)
        assert ending_of(record).status == 2


def test_a_link_check_alone_is_no_pass_when_the_device_stages_cannot_run(canned):
    without_onnx = CannedSource(frozenset(["onnxruntime"]))
    assert ending_of(canned.go("link ort_provider", source=without_onnx).stored.record).status == 2
    assert ending_of(canned.go("link", source=without_onnx).stored.record).status == 0


@pytest.mark.parametrize("trouble", [FAULT, HANG])
def test_after_a_fault_or_a_hang_the_gpu_must_answer_before_the_next_stage(canned, trouble):
    canned.outcomes = {"matmul": trouble, "probe": [HANG, WRONG, OK]}
    assert canned.go("matmul sort", pause=60).obstacle is None
    assert canned.launched == ["matmul", "probe", "probe", "probe", "sort"]


def test_stages_that_started_early_are_discarded_after_a_fault(canned):
    waiting = []
    canned.outcomes["matmul"] = lambda _: waiting.append(canned.waiting) or FAULT
    canned.outcomes["probe"] = lambda _: waiting.append(canned.waiting) or OK
    canned.go("matmul sort")
    assert waiting == [["matmul", "sort"], []]


def test_a_gpu_that_never_answers_counts_against_no_later_stage(canned):
    canned.outcomes = {"matmul": FAULT, "probe": HANG}
    assert canned.go("matmul sort").obstacle.cause == "gpu-unresponsive"
    assert canned.verdicts() == {
        "matmul": ("fault", "page-fault"),
        "sort": ("skipped", "gpu-unresponsive"),
    }


def test_only_a_search_probes_after_its_last_stage(canned):
    canned.outcomes = {"matmul": FAULT, "probe": HANG}
    assert canned.go("matmul").obstacle is None
    assert (
        canned.go("matmul", tries_workarounds=False, confirms_recovery=True).obstacle.cause
        == "gpu-unresponsive"
    )


def test_nothing_starts_once_a_process_has_outlived_sigkill(canned):
    canned.outcomes["matmul"] = replace(HANG, survived=True)
    canned.go("matmul sort", repeat=3)
    assert canned.launched == ["matmul"]
    assert canned.verdicts()["sort"] == ("skipped", "unkillable")


def test_a_fault_is_kept_when_ctrl_c_comes_during_the_kill(canned):
    canned.outcomes["matmul"] = lambda before_kill: before_kill(FAULT) or Interrupted(2)
    with pytest.raises(Interrupted):
        canned.go("matmul")
    assert canned.verdicts() == {"matmul": ("fault", "page-fault")}


def test_the_worst_repeat_decides_and_each_is_counted(canned):
    canned.outcomes["matmul"] = [OK, WRONG, HANG, OK]
    stored = canned.go("matmul", repeat=4, source=CannedSource(platform="cpu")).stored
    (stage,) = stored.record.stages
    assert (stage.status, stage.counts) == ("timeout", {"ok": 2, "fail": 1, "timeout": 1})
    assert stage.log.endswith("matmul-3.log")
    assert [problem for problem in checks.problems(stored) if "matmul:" in problem.problem] == []


def test_a_workaround_cures_only_if_it_passes_every_repeat(canned):
    canned.outcomes = {"loops": SEGFAULT, "loops+command-buffers-off": [OK, SEGFAULT]}
    assert canned.go("loops", repeat=2).stored.record.stages[0].cures == []


def test_after_a_fault_nothing_is_tried_unless_asked(canned):
    canned.outcomes = {"matmul": FAULT, "matmul+command-buffers-off": FAULT}
    canned.go("matmul")
    assert canned.launched == ["matmul"]
    canned.go("matmul", retry_faults=True)
    assert [key for key in canned.launched if key != "probe"] == [
        "matmul",
        "matmul+command-buffers-off",
        "matmul+autotuning-off",
    ]


def test_a_workarounds_own_fault_is_kept_and_the_gpu_is_probed(canned):
    canned.outcomes = {"ppo": NO_SHIM, "ppo+brax-shim": FAULT}
    stage = canned.go("ppo", confirms_recovery=True).stored.record.stages[0]
    assert canned.launched == ["ppo", "ppo+brax-shim", "probe"]
    assert [(a.workaround, a.cause) for a in stage.workaround_failures] == [
        ("brax-shim", "page-fault")
    ]


def test_wrong_gpu_stops_the_run_and_fails_nothing(canned):
    canned.outcomes["devices"] = raises("a gfx1100", cause="wrong-gpu", phase="opening")
    assert canned.go("link devices matmul").obstacle.cause == "wrong-gpu"
    assert canned.verdicts() == {
        "link": ("ok", None),
        "devices": ("skipped", "wrong-gpu"),
        "matmul": ("skipped", "wrong-gpu"),
    }


def test_a_run_in_which_the_machine_let_nothing_finish_leaves_nothing(canned):
    canned.outcomes["devices"] = raises("a gfx1100", cause="wrong-gpu", phase="opening")
    with pytest.raises(CannotJudge):
        canned.go("devices matmul")
    assert list(canned.results.iterdir()) == []


def test_an_error_of_our_own_keeps_what_finished_and_reports_every_stage(canned):
    heard = []
    observer = Observer()
    observer.stage_finished = lambda stage, record: heard.append((stage.name, stage.status))
    canned.outcomes = {"matmul": WRONG, "sort": OSError(errno.EMFILE, "Too many open files")}
    assert "Too many" in canned.go("matmul sort random", observer=observer).obstacle.problem
    assert heard == [("matmul", "fail"), ("sort", "skipped"), ("random", "skipped")]
    assert canned.verdicts()["matmul"] == ("fail", "wrong-result")


def test_a_record_that_cannot_be_written_is_still_returned_and_never_reads_as_a_freeze(
    canned, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk:
        canned.outcomes["sort"] = lambda _: disk.setattr(store, "write", full) or FAULT
        result = canned.go("matmul sort random")
    assert not result.is_saved
    assert [stage.status for stage in result.stored.record.stages] == ["ok", "fault", "skipped"]
    canned.outcomes = {}
    canned.go("matmul", resume=True)
    assert canned.launched == ["sort", "random"]


def test_a_hang_under_a_short_time_limit_makes_the_run_a_variant(canned):
    assert canned.go("matmul", timeout=5).stored.record.variant is None
    canned.outcomes["matmul"] = HANG
    record = canned.go("matmul", timeout=5).stored.record
    assert (record.variant, record.set_variant) == ("timeout 5 s", None)
    assert canned.go("matmul", timeout=300).stored.record.variant is None


def test_a_stage_that_compiles_for_minutes_gets_a_multiple_of_the_time_limit(canned, monkeypatch):
    limits, run = {}, canned.run

    def noting(launch, *rest):
        limits[launch.job.name] = launch.timeout
        return run(launch, *rest)

    monkeypatch.setattr(canned, "run", noting)
    canned.go("ppo ppo_robot", timeout=400)
    assert limits == {"ppo": 400, "ppo_robot": 1600}
