"""What a hunt makes of each kind of outcome. No process is started."""

import argparse
import functools
import json
import signal
from dataclasses import replace

import pytest

from support.canned import (
    COMPILED,
    EMULATED,
    FAULT,
    HANG,
    OK,
    WRONG,
    Canned,
    CannedSource,
    dies,
    raises,
)
from wheelproof.backends import DEVICE
from wheelproof.cli.commands import hunt as command
from wheelproof.cli.commands import report
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage import COMMANDS, build_parser
from wheelproof.errors import BadInput, CannotJudge, Interrupted
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.hunting import driver, search
from wheelproof.running.jobs import job_for, script_job
from wheelproof.running.observer import Observer
from wheelproof.running.request import Options, Request
from wheelproof.sets.model import Package
from wheelproof.stages import GENERATED, SCRIPT

NOTED = replace(OK, result={"ok": True, "details": {"cause": "wrong-result", "error": "wrong"}})
CRASH = dies("", signal.SIGSEGV)
OUT_OF_MEMORY = raises("JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory allocating 8 bytes")


class Device(Canned):
    """Fails the programs that call `trigger`. Each launch takes a tenth of a second."""

    trigger = "jnp.cross"
    failure = WRONG
    alone = None
    """What such a program does in a fresh process, if that differs."""
    op_by_op = OK
    on_cpu = OK
    """What such a program does when it is compiled whole for the CPU."""
    control = OK
    now = 0.0

    def run(self, launch, tick, before_kill):
        self.now += 0.1
        self.launched.append(launch)
        outcome = self.outcome_of(launch)
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome.exit_code is None:
            before_kill(outcome)
        return outcome

    def outcome_of(self, launch):
        params = launch.job.params
        if len(self.launched) == 1:
            return self.control
        if params.get("op_by_op"):
            assert launch.job.platform == "cpu"
            return self.op_by_op
        if self.trigger not in params.get("source", ""):
            return OK
        if launch.job.platform == "cpu":
            return self.on_cpu
        if not launch.is_first:
            return self.alone or self.failure
        return NOTED if self.failure is WRONG else self.failure

    def hunt(self, source=None, backend=DEVICE, seconds=6, **options):
        request = Request(
            source=source or CannedSource(),
            backend=backend,
            jobs=[job_for(GENERATED)],
            results=self.results,
            options=Options(pause=0, **options),
        )
        return self.drive(request, 0, seconds, Observer()).tally

    def drive(self, *arguments):
        return driver.hunt(*arguments, make_launcher=lambda *_: self, make_machine=lambda *_: self)

    def reproducers(self):
        return sorted(self.results.glob("*.py"))


@pytest.fixture
def device(tmp_path, monkeypatch):
    for variable in ("WHEELPROOF_SYSROOT", "XDG_CACHE_HOME", "XDG_STATE_HOME", "WHEELPROOF_ROOT"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("WHEELPROOF_LOCK", str(tmp_path / "gpu.lock"))
    device = Device(tmp_path / "findings")
    monkeypatch.setattr(search, "monotonic", lambda: device.now)
    return device


@pytest.fixture
def run_command(device, monkeypatch):
    def run(*words):
        parser = build_parser(COMMANDS["hunt"], "hunt")
        out = ["--out", str(device.results), "--seconds", "6", "--seed", "0"]
        return command.run(parser.parse_args([*out, *words]), Terminal(json="--json" in words))

    monkeypatch.setattr(command, "hunt", device.drive)
    return run


@pytest.fixture
def in_canned_set(run_command, monkeypatch):
    monkeypatch.setattr(command, "_fresh", lambda *_: CannedSource())
    return functools.partial(run_command, "canned")


@pytest.mark.parametrize(
    ("failure", "symptom"),
    [
        (WRONG, "wrong-result"),
        (CRASH, "crash"),
        (HANG, "hang"),
        (raises("JaxRuntimeError: INTERNAL: RET_CHECK failure"), "internal-error"),
    ],
)
def test_a_defect_is_confirmed_shrunk_and_reported_once(device, failure, symptom):
    device.failure = failure
    (found,) = device.hunt().findings
    assert (found.symptom, found.operations) == (symptom, ["cross"])
    assert found.confirmed
    assert found.shrunk
    assert found.repeats
    assert found.emulation is None
    assert device.reproducers() == [found.reproducer]
    compile(found.reproducer.read_text(), "reproducer", "exec")
    assert device.waiting == []


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"alone": OK}, "unconfirmed"),
        ({"op_by_op": NOTED}, "reference-in-doubt"),
        ({"failure": raises("TypeError: shapes do not match")}, "invalid"),
        ({"failure": raises("JaxRuntimeError: INVALID_ARGUMENT: bad window")}, "invalid"),
        ({"failure": raises("JaxRuntimeError: UNIMPLEMENTED: no such kernel")}, "op-unsupported"),
        ({"failure": OUT_OF_MEMORY}, "out-of-memory"),
        ({"failure": dies("", signal.SIGKILL)}, "crash"),
        ({"failure": replace(HANG, phase="checking")}, "hang"),
    ],
)
def test_a_failure_in_doubt_is_counted_and_is_no_finding(device, changes, reason):
    vars(device).update(changes)
    tally = device.hunt()
    assert tally.findings == []
    assert device.reproducers() == sorted(suspect.reproducer for suspect in tally.suspects)
    assert bool(tally.suspects) == (reason == "unconfirmed")
    assert list(tally.unjudged) == [reason]
    assert tally.judged


def test_shrinking_does_not_make_a_race_rare(device, monkeypatch):
    tried = []

    def wrong_only_now_and_then_once_smaller(launch):
        outcome = Device.outcome_of(device, launch)
        if outcome is NOTED:
            tried.append(launch.job.params["source"])
            if tried[-1] != tried[0] and tried.count(tried[-1]) > 1:
                return OK
        return outcome

    monkeypatch.setattr(device, "outcome_of", wrong_only_now_and_then_once_smaller)
    found = device.hunt().findings[0]
    assert tried[0] in found.reproducer.read_text()


def test_a_reproducer_sets_the_hunts_variables_but_no_secret(device, monkeypatch):
    prepare = CannedSource.prepare

    def with_variables(*arguments):
        prepared = prepare(*arguments)
        prepared.record.set.env.update(XLA_FLAGS="--it's", HF_TOKEN="hf_private")
        return prepared

    monkeypatch.setattr(CannedSource, "prepare", with_variables)
    text = device.hunt().findings[0].reproducer.read_text()
    assert """os.environ.setdefault('XLA_FLAGS', "--it's")""" in text.partition("import jax")[0]
    assert "hf_private" not in text


def test_after_a_fault_nothing_runs(device, in_canned_set, capsys):
    device.failure = FAULT
    assert in_canned_set("--json") == 1
    printed = capsys.readouterr()
    (found,) = json.loads(printed.out)["findings"]
    assert (found["symptom"], found["confirmed"], found["shrunk"]) == ("fault", False, False)
    assert "--retry-faults" in printed.err
    sources = [launch.job.params["source"] for launch in device.launched]
    assert [source for source in sources if device.trigger in source] == sources[-1:]


def test_a_fault_is_on_disk_before_its_process_is_killed(device, monkeypatch):
    device.failure, run = FAULT, device.run

    def freezes(launch, tick, before_kill):
        if run(launch, tick, before_kill) is FAULT:
            raise Interrupted(signal.SIGTERM)
        return OK

    monkeypatch.setattr(device, "run", freezes)
    with pytest.raises(Interrupted):
        device.hunt()
    assert len(device.reproducers()) == 1


def test_with_retry_faults_the_gpu_is_probed_and_the_fault_is_shrunk(device):
    device.failure = FAULT
    (found,) = device.hunt(retry_faults=True).findings
    assert (found.operations, found.confirmed, found.shrunk) == (["cross"], True, True)
    assert device.reproducers() == [found.reproducer]
    for launch, following in zip(device.launched, device.launched[1:], strict=False):
        if device.trigger in launch.job.params.get("source", ""):
            assert following.job.name == "probe"


def test_an_interruption_while_shrinking_loses_no_finding(device, monkeypatch):
    def interrupted(*_, **__):
        raise Interrupted(signal.SIGINT)

    monkeypatch.setattr(search, "shrink", interrupted)
    with pytest.raises(Interrupted):
        device.hunt()
    assert len(device.reproducers()) == 1
    assert device.waiting == []


def test_following_up_is_bounded(device):
    device.trigger, device.alone = "def program", OK
    device.run = functools.partial(slowly, device, device.run)
    device.hunt()
    assert device.now < 6 + search.follow_up_seconds(6, DEVICE) + 6


def slowly(device, run, launch, *rest):
    device.now += 0 if launch.is_first else 5
    return run(launch, *rest)


def test_no_finding_is_status_0(device, in_canned_set, capsys):
    device.trigger = "nothing has this"
    assert in_canned_set() == 0
    assert "tried on rocm" in capsys.readouterr().out
    assert not device.results.exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"trigger": "def program", "failure": OUT_OF_MEMORY},
        {"control": NOTED},
        {"control": FAULT},
        {"control": raises("JAX uses the CPU", cause="cpu-fallback", phase="opening")},
        {"failure": replace(CRASH, phase="importing")},
        {"failure": CRASH, "found": [Obstacle("disk-full", "full", "", "disk", "everything")]},
    ],
)
def test_a_hunt_that_could_not_judge_is_no_pass(device, in_canned_set, changes):
    vars(device).update(changes)
    with pytest.raises(CannotJudge):
        in_canned_set()
    assert device.reproducers() == []


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["cpu-jax0.11.1", "--python", "venv"],
        ["cpu-jax0.11.1", "--platform", "cpu"],
        ["--python", "venv", "--compile-only"],
        ["--python", "venv", "--emulate"],
        ["--python", "venv", "--env", "A=b"],
        ["--python", "venv", "--out", "results/here"],
        ["--python", "venv", "--out", __file__],
    ],
)
def test_bad_usage(device, run_command, words):
    with pytest.raises(BadInput):
        run_command(*words)
    assert device.launched == []


def report_on(path):
    report.run(argparse.Namespace(record=str(path), stage=None, out=None, json=False), Terminal())


def test_report_takes_a_reproducer_or_its_record(device, capsys):
    (found,) = device.hunt().findings
    for path in (found.reproducer, found.record):
        report_on(path)
        text = capsys.readouterr().out
        for part in ("uv pip install", found.reproducer.read_text(), found.error, "## System"):
            assert part in text
    found.record.unlink()
    with pytest.raises(BadInput, match="beside it"):
        report_on(found.reproducer)


def test_a_miscompile_can_be_compiled_again(device, monkeypatch, capsys):
    monkeypatch.setattr(driver, "_MOST_LANES", 1)
    device.failure = raises("k: poison", cause="miscompile", phase="checking", kernel=["k"])
    (found,) = device.hunt(backend=COMPILED).findings
    assert found.symptom == "miscompile"
    assert {launch.job.params["calls"] for launch in device.launched} == {0}
    assert script_job(found.reproducer, COMPILED).stage is GENERATED
    assert script_job(found.reproducer, DEVICE).stage is SCRIPT
    report_on(found.reproducer)
    assert "--compile-only --script repro.py" in capsys.readouterr().out


def test_a_second_hunt_leaves_the_first_ones_files_alone(device):
    (first,) = device.hunt().findings
    first.reproducer.write_text("# my notes")
    device.launched.clear()
    (second,) = device.hunt().findings
    assert first.reproducer.read_text() == "# my notes"
    assert device.reproducers() == sorted([first.reproducer, second.reproducer])
    assert second.record.is_file()


def emulator_says(message):
    return Outcome(f"wheelproof emulator: {message}\n", 1.0, 71, phase="running")


BAD_ADDRESS = emulator_says("fault: `global_load_b32 v2, v[2:3], off` at +4 in kernel k reads 0x1")


def test_an_emulated_fault_is_shrunk_and_the_hunt_goes_on(device):
    device.failure = BAD_ADDRESS
    tally = device.hunt(backend=EMULATED)
    (found,) = tally.findings
    assert (found.symptom, found.operations, found.shrunk) == ("fault", ["cross"], True)
    assert found.repeats
    assert tally.stopped_by is None
    assert "probe" not in [launch.job.name for launch in device.launched]


def test_an_emulated_fault_that_does_not_recur_is_only_a_suspect(device):
    device.failure, device.alone = BAD_ADDRESS, OK
    tally = device.hunt(backend=EMULATED)
    assert tally.findings == []
    assert {suspect.symptom for suspect in tally.suspects} == {"fault"}
    assert list(tally.unjudged) == ["unconfirmed"]


@pytest.mark.parametrize(
    ("failure", "reason", "limit"),
    [
        (
            emulator_says("not emulated: the instruction `v_new v0, v1` at +4 in kernel k. It was"),
            "emulator-incomplete",
            "the emulator lacks the instruction `v_new`",
        ),
        (
            emulator_says("not emulated: the call hipNew. The program was at check.py:1"),
            "emulator-incomplete",
            "the emulator lacks the call hipNew\n",
        ),
        (emulator_says("failed: it broke"), "emulator-failed", "the emulator failed: it broke"),
        (CRASH, "emulator-failed", "killed by SIGSEGV"),
        (raises("JaxRuntimeError: INTERNAL: no"), "emulator-failed", "INTERNAL: no"),
        (HANG, "emulation-too-slow", "the time ran out while running"),
        (replace(HANG, phase="importing"), "emulation-too-slow", "ran out while importing"),
    ],
)
def test_the_emulators_limits_are_counted_and_are_no_findings(
    device, in_canned_set, capsys, failure, reason, limit
):
    device.failure = failure
    assert in_canned_set("--emulate") == 0
    summary = capsys.readouterr().out
    assert "of --seed 0 tried in emulation of gfx1151" in summary
    assert f" {reason}." in summary
    assert limit in summary
    assert device.reproducers() == []


@pytest.mark.parametrize(
    ("changes", "evidence"),
    [
        ({}, None),
        ({"on_cpu": NOTED}, None),  # It is wrong in another way.
        ({"on_cpu": WRONG}, "XLA's CPU back end"),
    ],
)
def test_a_finding_says_whether_it_rests_on_the_emulator_alone(device, changes, evidence):
    vars(device).update(changes)
    (found,) = device.hunt(backend=EMULATED).findings
    assert bool(found.emulation.evidence) == bool(evidence)
    assert (evidence or "Only the emulator") in found.emulation.caveat


def test_a_failure_to_compile_rests_on_the_emulators_flags(device):
    device.failure = replace(CRASH, phase="compiling")
    (found,) = device.hunt(backend=EMULATED).findings
    assert found.emulation.evidence is None
    assert "Only the emulator" in found.emulation.caveat
    assert "no autotuning" in found.emulation.caveat


def test_the_commands_that_emulate_have_the_hunts_seed(device, in_canned_set, capsys):
    assert in_canned_set("--emulate") == 1
    lines = [line.strip() for line in capsys.readouterr().out.splitlines() if "--script" in line]
    seeded = [line for line in lines if line.startswith("WHEELPROOF_EMULATOR_SEED=0 ")]
    assert seeded == [line for line in lines if "--emulate" in line] != []
    assert all("scripts/run " in line for line in seeded)


def test_a_finding_from_emulation_says_so_everywhere(device, in_canned_set, monkeypatch, capsys):
    source = CannedSource(packages=(Package("jax-rocm7-plugin", "0.11.1", "pypi"),))
    monkeypatch.setattr(command, "_fresh", lambda *_: source)
    device.alone = replace(WRONG, log="wheelproof emulator: ran on the host: hipblasLtMatmul\n")
    assert in_canned_set("--emulate", "--json") == 1
    printed = capsys.readouterr()
    (found,) = json.loads(printed.out)["findings"]
    assert found["emulation"]["plugin"] == "jax-rocm7-plugin 0.11.1"
    report_on(found["reproducer"])
    for text in (printed.err, device.reproducers()[0].read_text(), capsys.readouterr().out):
        assert "in emulation of gfx1151 with jax-rocm7-plugin 0.11.1" in text
        assert "hipblasLtMatmul" in text
        assert "run canned --emulate --script" in text
        assert "bisect canned --emulate --good" in text


def test_a_finding_that_keeps_recurring_leaves_time_for_other_programs(device, monkeypatch):
    def slow_to_fail(launch):
        outcome = Device.outcome_of(device, launch)
        device.now += outcome is BAD_ADDRESS
        return outcome

    device.failure = BAD_ADDRESS
    monkeypatch.setattr(device, "outcome_of", slow_to_fail)
    tally = device.hunt(backend=EMULATED, seconds=60)
    (found,) = tally.findings
    assert 1 < found.repeats < 10 < tally.left_out


def test_on_a_device_no_program_is_left_out(device):
    tally = device.hunt(seconds=60)
    assert tally.findings[0].repeats > 3
    assert tally.left_out == 0
