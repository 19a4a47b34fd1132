"""Run jobs one after another: skip, repeat, try workarounds, and let the GPU recover."""

import time
from collections.abc import Sequence
from pathlib import Path

from wheelproof.diagnosis import catalogue, finding
from wheelproof.errors import CannotJudge, Interrupted, WheelproofError
from wheelproof.guard import Outcome
from wheelproof.host.kernel_log import KernelLog
from wheelproof.host.turns import gpu_turn
from wheelproof.records.model import Attempt, StageResult, skipped
from wheelproof.records.store import Stored
from wheelproof.running.blame import Blame
from wheelproof.running.journal import Journal, never_started
from wheelproof.running.launcher import LOOK_AHEAD, Launcher
from wheelproof.running.ledger import Ledger
from wheelproof.running.plan import Job, Options, Subject, job, probe_job
from wheelproof.running.progress import Progress
from wheelproof.running.verdict import Verdict, judge

PROBE_SECONDS = 15.0
"""The least that a probe gets, however short --pause is: it has to import JAX and open the GPU."""


class Suite:
    def __init__(
        self,
        subject: Subject,
        options: Options,
        journal: Journal,
        progress: Progress,
        scratch: Path,
        ledger: Ledger | None = None,
    ) -> None:
        self._subject = subject
        self._options = options
        self._journal = journal
        self._progress = progress
        self._ledger = ledger
        self._launcher = Launcher(subject, scratch, options.timeout)
        self._link: Verdict | None = None
        self._blame = Blame(subject, self._linked, options.measuring)
        self._shaken = False
        """A fault or a hang has happened, and the GPU has not answered since."""
        self._stopped_by: str | None = None

    def run(self, jobs: Sequence[Job]) -> Stored:
        try:
            if any(job.stage.uses_device for job in jobs):
                waiting = "Waiting for another run to finish with the GPU."
                with gpu_turn(on_wait=lambda: self._progress.say(waiting)):
                    self._run_all(jobs)
            else:
                self._run_all(jobs)
        except Interrupted:
            self._journal.interrupt()
            self._journal.save()
            self._progress.say(f"Interrupted. The record so far: {self._journal.path}")
            raise
        except (WheelproofError, OSError) as error:
            self._journal.interrupt()
            # A GPU that vanishes after a fault is part of that fault, whose evidence must stay.
            shaken = any(s.status in ("fault", "timeout") for s in self._journal.record.stages)
            if not shaken:
                self._journal.abandon()
                raise
            for name in never_started(self._journal.record):
                self._journal.put(skipped(name, "gpu-unresponsive", str(error)))
            self._stopped_by = "gpu-unresponsive"
        stored = self._journal.save()
        if self._options.confirm_recovery and self._stopped_by:
            raise CannotJudge(finding(self._stopped_by).explanation, "Reboot, then run this again.")
        return stored

    def _run_all(self, jobs: Sequence[Job]) -> None:
        try:
            for position, current in enumerate(jobs):
                if not self._skip(current):
                    self._gpu_answers()  # If it does not, that is now a reason to skip.
                if skip := self._skip(current):
                    self._journal.put(skip)
                else:
                    self._start_early(jobs[position:])
                    self._run_job(current)
                self._progress.finished(self._journal.stage(current.name))
                if self._ledger:
                    self._ledger.append(self._journal.stage(current.name))
            if self._options.confirm_recovery:
                self._gpu_answers()
        finally:
            self._launcher.prepare([])

    def _start_early(self, jobs: Sequence[Job]) -> None:
        if not self._options.measuring:
            # Fewer while the plugin may yet fail to load, which would waste them.
            ahead = LOOK_AHEAD if jobs[0].stage.needs else 1
            self._launcher.prepare([job for job in jobs if not self._skip(job)][: 1 + ahead])

    def _skip(self, job: Job) -> StageResult | None:
        record = self._journal.record
        for module in job.stage.imports:
            if module.partition(".")[0] not in self._subject.venv.modules:
                return skipped(job.name, "not-installed", f"{module} is not installed")
        needs = job.stage.needs
        if job.stage.uses_device and record.kind == "link-only":
            needs = (*needs, "link")  # With a GPU present, we try it whatever `link` said.
        for need in filter(None, map(record.stage, needs)):
            passed = need.status == "ok" or need.cures
            if not passed and (need.attempts or need.cause == "prerequisite"):
                return skipped(job.name, "prerequisite", f"needs {need.name}")
        if self._stopped_by:
            return skipped(job.name, self._stopped_by, finding(self._stopped_by).explanation)
        return None

    def _run_job(self, job: Job) -> None:
        self._repeat(job, None)
        for workaround in self._workarounds(job):
            self._repeat(job, workaround)
            last = self._journal.stage(job.name)
            faulted = last.attempts[-1].status == "fault" and not self._options.retry_faults
            if (last.cures or faulted) and not self._options.sweep:
                break

    def _repeat(self, job: Job, workaround: str | None) -> None:
        for _ in range(self._options.repeat):
            if self._gpu_answers():
                self._attempt(job, workaround)

    def _workarounds(self, job: Job) -> list[str]:
        """The ones to try, less those that are in force already."""
        stage, options = self._journal.stage(job.name), self._options
        known = catalogue().workarounds
        if not (options.workarounds and job.stage.uses_device):
            return []
        names = list(finding(stage.cause).cause.workarounds) if stage.cause else []
        if options.sweep or (stage.status == "fault" and options.retry_faults):
            names += [name for name in known if not known[name].python and name not in names]
        env = self._subject.env
        return [name for name in names if known[name].python or known[name].applied_to(env) != env]

    def _attempt(self, job: Job, workaround: str | None) -> None:
        remedy = catalogue().workarounds[workaround] if workaround else None
        again = bool(self._journal.stage(job.name).attempts)
        self._journal.begin(job.name, workaround)
        title = f"{job.name} with {remedy.title}" if remedy else job.name

        def keep(outcome: Outcome) -> Attempt:
            return self._journal.end(job.name, self._verdict(job, outcome), outcome)

        with KernelLog() as kernel_log:
            with self._progress.running(title) as tick:
                # Killing a faulted process can take long, or freeze the machine: record it first.
                outcome = self._launcher.run(
                    job, tick, before_kill=keep, workaround=remedy, again=again
                )
            attempt = keep(outcome)
            if attempt.status != "ok":
                self._journal.attach(job.name, kernel_log.messages())
            elif job.stage.imports:
                self._journal.ran_on_device(job.name)
        if self._ledger:
            self._ledger.keep_log(
                self._journal.stage(job.name), attempt, self._journal.log_text(outcome)
            )
        if outcome.survived:
            self._stopped_by = "unkillable"
        if job.stage.uses_device and (outcome.fault or outcome.timed_out):
            self._shaken = True
            self._launcher.prepare([])

    def _verdict(self, job: Job, outcome: Outcome) -> Verdict:
        verdict = judge(outcome)
        if job.name == "link":
            self._link = verdict
        elif not outcome.survived:
            verdict = self._blame.settle(verdict, outcome)
        return verdict

    def _linked(self) -> Verdict:
        if self._link is None:
            self._link = judge(self._launcher.run(job("link"), lambda phase: None))
        return self._link

    def _gpu_answers(self) -> bool:
        if self._shaken and not self._stopped_by:
            self._stopped_by = self._wait_for_gpu()
            self._shaken = False
        return not self._stopped_by

    def _wait_for_gpu(self) -> str | None:
        """Probe until the GPU answers. Return the cause for which the run must stop, if any."""
        probe = probe_job(self._subject.wheel_set)
        if not self._subject.venv.modules.issuperset(probe.stage.imports):
            return None
        deadline = time.monotonic() + self._options.pause
        with self._progress.running("GPU recovery") as tick:
            while True:
                limit = max(deadline - time.monotonic(), PROBE_SECONDS)
                outcome = self._launcher.run(probe, tick, again=True, timeout=min(limit, 60))
                if outcome.survived:
                    return "unkillable"
                if judge(outcome).status == "ok":
                    return None
                if time.monotonic() >= deadline:
                    return "gpu-unresponsive"
                time.sleep(0.5)  # Do not hammer a driver that is resetting.
