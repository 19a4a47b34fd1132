"""Take a request's jobs in order: skip each, or attempt it as often as is due, and record it."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace

from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.emulator import seeds
from wheelproof.errors import CannotJudge, Interrupted
from wheelproof.guard import Outcome
from wheelproof.guard.output import Log
from wheelproof.host.obstacles import Obstacle
from wheelproof.records.attempts import Skip, Verdict, untried
from wheelproof.records.model import NOT_INSTALLED, Record
from wheelproof.running.harness import Blocked, Harness, Listener
from wheelproof.running.jobs import Job
from wheelproof.running.launcher import Launch, ignore
from wheelproof.running.machine import machine_error
from wheelproof.running.plugin_checks import missing_kernels
from wheelproof.running.recorder import Recorder, log_text
from wheelproof.running.schedule import NextAttempt, next_attempt
from wheelproof.stages import COMMAND, LINK

LOOK_AHEAD = min(os.cpu_count() or 1, 4)
"""How many stages import while another one runs."""


class Runner:
    def __init__(self, harness: Harness, recorder: Recorder) -> None:
        self._harness = harness
        self._recorder = recorder
        self._request = harness.request
        self._observer = harness.observer
        self._jobs_left = list(harness.request.jobs)
        self._unreported = [job.name for job in self._jobs_left]
        self._limit_reached: Obstacle | None = None
        """Why some stage could not be judged, although the others could go on."""

    def run(self) -> Obstacle | None:
        """Return what kept any stage from being judged. The jobs that it cut off are skipped."""
        try:
            with self._harness.lock_gpus():
                obstacle = self._run_jobs()
        except Blocked as blocked:
            obstacle = blocked.obstacle
        except CannotJudge as error:
            obstacle = Obstacle(CauseId.MACHINE_ERROR, error.problem, error.remedy)
        except OSError as error:
            obstacle = machine_error(str(error))
        if obstacle:
            left = [job.name for job in self._jobs_left]
            self._recorder.skip(left, Skip(obstacle.cause, obstacle.problem))
        return obstacle

    def report_stages(self, record: Record, *, still_to_come: int = 0) -> None:
        """Skips wait for the first result, since a run that tests nothing must leave no trace."""
        while len(self._unreported) > still_to_come and not record.tested_nothing:
            if stage := record.stage(self._unreported.pop(0)):
                self._observer.stage_finished(stage, record)

    def _run_jobs(self) -> Obstacle | None:
        for job in self._jobs_left:
            skip = self._harness.reason_to_skip(job) if job.program else None
            if skip and skip.cause == NOT_INSTALLED:  # Most likely a typo, so start nothing.
                self._skip(job, skip)
                return None
        try:
            while self._jobs_left:
                self._run_job(self._jobs_left[0])
                self._jobs_left.pop(0)
            if self._request.confirms_recovery:
                self._harness.wait_for_gpu()
        finally:
            self._harness.close()
            self._recorder.remove_unused_scripts()
        return self._limit_reached

    def _run_job(self, job: Job) -> None:
        started = time.monotonic()
        if job.stage is LINK and (failure := missing_kernels(self._harness.subject)):
            failure = replace(failure, outcome=Outcome("", time.monotonic() - started, None))
            while self._next_attempt(job):
                self._recorder.add_attempt(job.name, failure)
        elif skip := self._harness.reason_to_skip(job) or self._attempt_until_finished(job):
            self._skip(job, skip)
        self.report_stages(self._recorder.save().record, still_to_come=len(self._jobs_left) - 1)

    def _attempt_until_finished(self, job: Job) -> Skip | None:
        while due := self._next_attempt(job):
            launch = self._launch(job, due.workaround)
            watch = self._record_and_show(launch, due.workaround)
            verdict = self._harness.attempt(launch, watch, self._with_look_ahead(launch))
            if isinstance(verdict.excuse, Obstacle):
                raise Blocked(verdict.excuse)
            if verdict.excuse:
                skip = self._abandon(launch, verdict.excuse, verdict.outcome)
                return replace(skip, details=verdict.details) if job.stage.has_cases else skip
            self._end_attempt(job, verdict)
        return None

    def _end_attempt(self, job: Job, verdict: Verdict) -> None:
        record, redactor = self._recorder.end_attempt(verdict).record, self._recorder.redactor
        if verdict.kernel_log and verdict.status == "ok":
            self._observer.note(
                f"While {job.name} passed, the kernel logged a GPU fault or reset, "
                f"perhaps for another program: {log_text(redactor, verdict.kernel_log[0])}"
            )
        if stage := record.stage(job.name):
            log = log_text(redactor, verdict.outcome.log, verdict.outcome.stack)
            self._observer.attempt_finished(stage, record, log)

    def _next_attempt(self, job: Job) -> NextAttempt | None:
        subject, stage = self._harness.subject, self._recorder.result(job.name)
        attempts = sum(len(result.attempts) for result in self._recorder.record.stages)
        platform = subject.wheel_set.platform
        return next_attempt(job, stage, self._request, platform, subject.env, attempts)

    def _skip(self, job: Job, skip: Skip) -> None:
        self._recorder.skip([job.name], skip)
        is_asked_for = job.name in self._recorder.record.asked_for
        if not skip.is_expected and (is_asked_for or not job.stage.role.is_defect):
            self._limit_reached = skip.as_obstacle()

    @contextlib.contextmanager
    def _record_and_show(self, launch: Launch, workaround: str | None) -> Iterator[Listener]:
        job, recorder = launch.job, self._recorder
        recorder.begin_attempt(job, workaround)
        if recorder.obstacle:
            raise Blocked(recorder.obstacle)
        title = f"{job.name} with {launch.workaround.title}" if launch.workaround else job.name
        printed = Log()

        def record_fault_or_hang(verdict: Verdict) -> None:
            is_result = verdict.status in ("fault", "timeout") and not verdict.excuse
            if is_result and self._request.opens_device(job):
                recorder.end_attempt(verdict)

        try:
            if job.stage is COMMAND:
                with self._observer.live_output(title) as (write, tick):

                    def show(data: bytes) -> None:
                        printed.add(data)
                        write(data)

                    # On a device, a tick would tell nothing that the silence does not.
                    on_tick = ignore if self._request.backend.uses_device else tick
                    yield Listener(on_tick, show, record_fault_or_hang)
            else:
                with self._observer.activity(title) as tick:
                    yield Listener(tick, printed.add, record_fault_or_hang)
        except Interrupted:
            text = printed.text()  # The user's program may have run for hours.
            if text and (log := recorder.save_log(recorder.result(job.name), text)):
                self._observer.note(f"What it printed so far is in {log}")
            raise
        self._request.source.mark_if_changed(recorder.record, self._observer)

    def _abandon(self, launch: Launch, skip: Skip, outcome: Outcome) -> Skip:
        """End a stage at an attempt that cannot be judged, and return the skip to record."""
        recorder = self._recorder
        stage = recorder.result(launch.job.name)
        if launch.workaround and launch.workaround.python:
            # The failure that such a workaround gets past says nothing without what follows it.
            recorder.update(untried(stage.name))
        if launch.job.program and outcome.stack:
            self._observer.note(log_text(recorder.redactor, "", outcome.stack).strip())
        if not skip.is_expected and (log := recorder.save_log(stage, outcome.log, outcome.stack)):
            return replace(skip, reason=f"{skip.reason.rstrip('.')}; its log is {log}")
        return skip

    def _launch(self, job: Job, workaround: str | None = None) -> Launch:
        earlier = self._recorder.result(job.name).attempts
        return Launch(
            job,
            self._request.timeout * job.stage.time_factor,
            workaround_named(workaround) if workaround else None,
            is_first=not earlier,
            seed=seeds.after(self._recorder.record, earlier, workaround),
            is_last=not any(later.stage.shares_process for later in self._jobs_left[1:]),
        )

    def _with_look_ahead(self, launch: Launch) -> list[Launch]:
        if self._request.is_benchmark:
            return []
        # Fewer while the plugin may yet fail to load, which would waste them.
        ahead = LOOK_AHEAD if launch.job.stage.needs else 1
        if not launch.job.stage.needs and (link := self._harness.link_in_reserve(launch.job)):
            return [launch, link]
        launches = [launch]
        for job in self._jobs_left[1:]:
            if len(launches) > ahead:
                break
            if not (self._harness.reason_to_skip(job) or self._recorder.result(job.name).attempts):
                launches.append(self._launch(job))
        return launches
