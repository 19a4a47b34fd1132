"""What was asked for by name ran and passed, or the status is not 0. The outcomes are canned."""

import functools
import json
from dataclasses import dataclass, replace

import pytest

from support.canned import HANG, OK, WRONG, CannedSource, raises
from wheelproof.cli import main
from wheelproof.errors import Interrupted
from wheelproof.running import pipeline

DEFECT = "defect_broadcast_sum"
NO_F64 = raises("NotImplementedError: no f64 here")
ONLY_ON_THE_HOST = replace(OK, log="wheelproof emulator: ran on the host: hipfftExecC2C")


@dataclass(frozen=True)
class Source(CannedSource):
    name: str = ""


class CommandLine:
    """The real `run`, on the sets `full`, `bare` (no MuJoCo) and `onnx` (no JAX)."""

    def __init__(self, canned, capsys):
        self.canned, self.capsys = canned, capsys

    def __call__(self, line):
        self.canned.launched = []
        status = main.call(line.split())
        self.out, err = self.capsys.readouterr()
        self.text = self.out + err
        return status

    @property
    def files(self):
        return list(self.canned.results.rglob("*"))


@pytest.fixture
def call(canned, tmp_path, monkeypatch, capsys):
    modules = {"full": CannedSource.modules, "bare": {"jax"}, "onnx": {"onnxruntime"}}
    (tmp_path / "sessions").mkdir()
    for name in modules:
        text = 'platform = "cpu"\npython = "3.12"\npackages = ["jax", "playground"]'
        (tmp_path / f"sessions/{name}.toml").write_text(text)
    monkeypatch.setenv("WHEELPROOF_ROOT", str(tmp_path))

    def source(wheel_set, *_):
        return Source(frozenset(modules[wheel_set.name]), "cpu", name=wheel_set.name)

    parts = {"make_launcher": lambda *_: canned, "make_machine": lambda *_: canned}
    run = functools.partial(pipeline.run, **parts)
    monkeypatch.setattr(pipeline, "run", run)
    monkeypatch.setattr("wheelproof.cli.commands.run.FreshVenv", source)
    monkeypatch.setattr("wheelproof.cli.commands.bench.FreshVenv", source)
    return CommandLine(canned, capsys)


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("run bare --stages devices mjx_reset", 2, "mjx_reset: mujoco is not installed"),
        ("run full --emulate --stages matmul fft", 3, "fft: its work is AMD's"),
        ("run full --compile-only --stages devices matmul", 3, "devices: it has to run"),
        ("run full bare --stages devices --command typo", 2, "command: typo is not installed"),
        ("run full bare --stages devices mjx_reset", 2, "bare: "),
        ("run full onnx --stages matmul", 2, "onnx: "),
        ("run onnx --all --stages matmul", 2, "onnx: "),
        ("run --all --stages devices --command typo", 2, "typo is not installed"),
        ("run full bare --compile-only --stages devices matmul", 3, "devices: it has to run"),
    ],
)
def test_what_is_named_and_does_not_run_is_no_pass(call, canned, line, status, said):
    canned.outcomes["fft"] = ONLY_ON_THE_HOST
    assert call(line) == status
    assert said in call.text


@pytest.mark.parametrize(
    "line",
    [
        "run bare",
        "run bare --suite full",
        "run full bare --suite full",
        "run full --emulate",
        "run full --compile-only",
        "run full --all --stages mjx_reset",
    ],
)
def test_a_suite_and_all_mean_those_that_apply(call, canned, line):
    canned.outcomes = {DEFECT: WRONG, "defect_nested_slices": NO_F64}
    assert call(line) == 0


@pytest.mark.parametrize("sets", ["full", "full bare"])
@pytest.mark.parametrize("flags", ["--suite defects", f"--stages matmul {DEFECT}"])
@pytest.mark.parametrize(("outcome", "status"), [(WRONG, 1), (NO_F64, 3)])
def test_a_defect_that_is_asked_for_must_be_absent(call, canned, sets, flags, outcome, status):
    assert call(f"run {sets} {flags}") == 0
    canned.outcomes[DEFECT] = outcome
    assert call(f"run {sets} {flags}") == status
    assert [line for line in call.text.splitlines() if "asked for" in line and DEFECT in line]


def test_a_named_defect_that_the_back_end_cannot_judge_is_no_pass(call, canned):
    canned.outcomes[DEFECT] = HANG
    assert call(f"run full --emulate --stages matmul {DEFECT}") == 3


@pytest.mark.parametrize("flags", ["--stages matmul mjx_reset", "--stages matmul fft --emulate"])
def test_json_has_both_the_record_and_the_reason(call, canned, flags):
    canned.outcomes["fft"] = HANG
    assert call(f"run bare {flags} --json")
    answer = json.loads(call.out)
    assert answer.keys() == {"error", "fix", "path", "record"}
    assert answer["record"]["run_id"] == canned.record().run_id


@pytest.mark.parametrize(("named", "status"), [("mjx_reset", 2), (DEFECT, 1)])
def test_a_resumed_run_remembers_what_was_named(call, canned, named, status):
    canned.outcomes = {"sort": Interrupted(2), DEFECT: WRONG}
    with pytest.raises(Interrupted):
        call(f"run bare --stages devices sort {named}")
    del canned.outcomes["sort"]
    assert call("run bare --resume") == status


@pytest.mark.parametrize("flags", ["--stages fft", "--command true", "--suite defects"])
def test_a_resumed_run_refuses_a_name_that_it_would_not_run(call, canned, flags):
    canned.outcomes["sort"] = Interrupted(2)
    with pytest.raises(Interrupted):
        call("run full --stages devices sort")
    canned.outcomes.clear()
    assert (call(f"run full --resume {flags}"), canned.launched) == (2, [])


def test_one_node_does_not_resume_the_run_of_another_with_its_id(call, canned):
    canned.outcomes["sort"] = Interrupted(2)
    with pytest.raises(Interrupted):
        call("run full --stages devices sort --label n1")
    canned.outcomes.clear()
    assert (call("run full --resume --label n2"), canned.record().machine_label) == (2, "n1")
    assert call("run full --stages devices --label n2") == 0
    assert call("run full --resume") == 2  # It could be either node.
    assert call("run full --resume --label n1") == 0
    assert canned.launched[-1] == "sort"


def test_a_benchmark_that_lacks_a_figure_is_no_pass(call, canned, monkeypatch):
    rates = {"rates": [1.0], "compile_seconds": 1.0}
    canned.outcomes["step_64_cpu1"] = replace(
        HANG, timed_out=False, exit_code=0, result={"ok": True, "details": rates}
    )
    source = Source(frozenset(["jax", "mujoco_playground"]), "cpu", name="full")
    monkeypatch.setattr("wheelproof.cli.commands.bench.FreshVenv", lambda *_: source)
    assert call("bench full --envs 64") == 0
    assert call("bench full --envs 64 --ppo") == 2


def test_a_command_that_does_not_exist_is_refused_before_any_stage(call, canned):
    assert call("run full --stages devices --command typo") == 2
    assert (canned.launched, call.files) == ([], [])


def test_a_path_that_does_not_exist_is_refused_before_any_install(call, monkeypatch):
    monkeypatch.setattr(Source, "prepare", lambda *_: pytest.fail("it began to install"))
    assert call("run full --command ./typo") == 2


@pytest.mark.parametrize("sets", ["bare", "bare onnx"])
def test_a_run_that_tested_nothing_leaves_no_record(call, sets):
    assert call(f"run {sets} --stages mjx_reset --json") == 2
    assert call.files == []
    assert ".json" not in call.text


def test_an_interrupted_run_that_tested_nothing_leaves_no_record(call, canned):
    canned.outcomes["devices"] = Interrupted(2)
    with pytest.raises(Interrupted):
        call("run full --stages devices sort")
    assert call.files == []


def test_the_log_of_a_stage_that_was_not_judged_outlives_the_record(call, canned, tmp_path):
    canned.outcomes["matmul"] = replace(HANG, log="last words")
    assert (call("run full --emulate --stages matmul"), call.files) == (3, [])
    (log,) = tmp_path.rglob("matmul-1.log")
    assert log.read_text() == "last words"
    assert log.parent.name in call.text
