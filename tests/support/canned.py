"""Run the real pipeline on canned outcomes, in milliseconds: no process is started."""

import argparse
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelproof.backends import BACKENDS, DEVICE, Backend
from wheelproof.cli.conclusion import conclude
from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import catalogue, combined, workaround_named
from wheelproof.guard import Outcome
from wheelproof.host.probe import probe_host
from wheelproof.records import store
from wheelproof.records.attempts import Skip
from wheelproof.records.redaction import Redactor
from wheelproof.running import pipeline
from wheelproof.running.jobs import named_jobs
from wheelproof.running.observer import Observer
from wheelproof.running.recorder import new_record
from wheelproof.running.request import Options, Prepared, Request, Subject, VenvSource
from wheelproof.sets.environment import DEFAULTS
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv

COMPILED, EMULATED = BACKENDS["compile-only"], BACKENDS["emulated"]
OK = Outcome("", 1.0, 0, result={"ok": True})
HANG = Outcome("", 600.0, None, timed_out=True, phase="running")
FAULT_TEXT = "Memory access fault by GPU node-1"
FAULT = Outcome(FAULT_TEXT, 1.0, None, fault=FAULT_TEXT, phase="running")


def raises(error, log="", cause=None, phase="running", **named):
    """A stage that ends with an exception."""
    report = {"ok": False, "error": error, "cause": cause, "named": named}
    return Outcome(f"{log}\n{error}", 1.0, 1, phase=phase, result=report)


def dies(last_words, signum=6):
    """A stage that a signal ends."""
    return Outcome(last_words, 1.0, -signum, phase="running")


WRONG = raises("3 of 4 elements are wrong", cause="wrong-result")


def status_of(result):
    """Print how a run ended, as a command does, and return its exit status."""
    return conclude(result, argparse.Namespace(sweep=False, json=False, resume=False), Terminal())


class FakeBackend(Backend):
    """Runs stages with no device, and gives up on an attempt whose log says so."""

    kind = "compile-only"  # A record must have a kind that readers know.
    flag = "--fake"
    where = "in a fake"
    uses_device = False
    time_factor = 3

    def skip(self, stage):
        return None if stage.uses_device else Skip("needs-execution", "it loads no library")

    def judge(self, name, verdict):
        if "expected limit" in verdict.outcome.log:
            return replace(verdict, excuse=Skip("needs-execution", "it cannot do that"))
        if "own crash" in verdict.outcome.log:
            return replace(verdict, excuse=Skip("crash", "it crashed", is_expected=False))
        if verdict.outcome.timed_out:
            return replace(verdict, excuse=Skip("hang", "it is too slow"))
        return replace(verdict, details={"seen": name})


@dataclass(frozen=True)
class CannedSource(VenvSource):
    modules: frozenset = frozenset(["jax", "mujoco", "mujoco_playground", "brax"])
    platform: str = "rocm"
    has_gpu: bool = True
    env: dict = field(default_factory=dict)
    packages: tuple = ()
    name = "canned"

    def prepare(self, request, scratch, observer):
        wheel_set = WheelSet(
            name=self.name, platform=self.platform, python="3.12", packages=sorted(self.modules)
        )
        env = DEFAULTS | self.env
        subject = Subject(wheel_set, Venv(Path("python"), "3.12.0", [], self.modules, {}), env)
        kind = request.kind if self.has_gpu else "link-only"
        record = new_record(kind=kind, set=wheel_set, host=probe_host(), environment=env)
        record.compiled_for = None if request.backend.uses_device else "gfx1151"
        if request.backend.takes_seed:
            record.emulator_seed = request.seed
        record.packages = list(self.packages)
        return Prepared(record, Redactor(), subject)


class Canned:
    """Stands in for the launcher and the machine, and notes what is asked of them."""

    def __init__(self, results):
        self.results = results
        self.outcomes = {}
        """By "stage" or "stage+workaround": an outcome, an exception, a function, or several."""
        self.found = []
        """The obstacles that a look at the machine finds."""
        self.kills = 0
        self.launched = []
        self.waiting = []
        self.timeouts = []
        self.kernel_messages = []

    def go(
        self,
        stages,
        *,
        source=None,
        backend=DEVICE,
        tries_workarounds=True,
        confirms_recovery=False,
        resume=False,
        observer=None,
        **options,
    ):
        request = Request(
            source=source or CannedSource(),
            backend=backend,
            jobs=named_jobs([stages]),
            results=self.results,
            options=replace(Options(pause=0), **options),
            tries_workarounds=tries_workarounds,
            confirms_recovery=confirms_recovery,
            resume=resume,
        )
        self.launched = []
        return pipeline.run(
            request,
            observer or Observer(),
            make_launcher=lambda *_: self,
            make_machine=lambda *_: self,
        )

    def record(self):
        """The only record on disk."""
        (path,) = store.record_paths([self.results])
        return store.read(path).record

    def verdicts(self):
        return {stage.name: (stage.status, stage.cause) for stage in self.record().stages}

    def start_early(self, launches):
        self.waiting = [launch.job.name for launch in launches]

    def run(self, launch, tick, before_kill):
        known = catalogue().workarounds
        possible = [*known, *(combined("brax-shim", flag) for flag in known)]
        names = [name for name in possible if workaround_named(name) == launch.workaround]
        key = "+".join([launch.job.name, *names])
        self.launched.append(key)
        self.timeouts.append(launch.timeout)
        outcome = self.outcomes.get(key, OK)
        if isinstance(outcome, list):
            outcome = outcome.pop(0)
        if isinstance(outcome, Iterator):
            outcome = next(outcome)
        if callable(outcome):
            outcome = outcome(before_kill)
        if isinstance(outcome, BaseException):
            raise outcome
        if outcome.exit_code is None:
            before_kill(outcome)
        return outcome

    def obstacles(self, job):
        return self.found

    def oom_kills(self):
        return self.kills

    def kernel_log(self):
        return contextlib.nullcontext(lambda: self.kernel_messages)
