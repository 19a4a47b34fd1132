"""Run jobs one after another: skip, attempt, judge, record, and let the GPU recover."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from wheelproof.diagnosis import CauseId, workaround_named
from wheelproof.errors import Interrupted
from wheelproof.guard import Outcome
from wheelproof.guard.output import Log
from wheelproof.host.obstacles import Obstacle
from wheelproof.records.model import INTERRUPTED, NOT_INSTALLED, Record
from wheelproof.records.store import Stored
from wheelproof.running.history import History, ended_attempt, open_attempt
from wheelproof.running.judging import Blocked, Judge, obstacle_of
from wheelproof.running.kernels import missing_kernels
from wheelproof.running.launcher import Launch, Launcher, ignore
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer
from wheelproof.running.plan import Job, probe_job
from wheelproof.running.recorder import Recorder
from wheelproof.running.recovery import Recovery
from wheelproof.running.request import Request
from wheelproof.running.schedule import NextAttempt, next_attempt, reason_to_skip
from wheelproof.running.subject import Subject
from wheelproof.stages import COMMAND, LINK
from wheelproof.verdict import Skip, Verdict, judge

LOOK_AHEAD = min(os.cpu_count() or 1, 4)
"""How many stages import while another one runs."""


class Runner:
    """Takes a history through a request's jobs. All that touches the world is passed in."""

    def __init__(
        self,
        request: Request,
        subject: Subject,
        history: History,
        *,
        blank: Record,
        launcher: Launcher,
        machine: Machine,
        recorder: Recorder,
        observer: Observer,
        after_process: Callable[[], None],
    ) -> None:
        self.history = history
        """Valid at every moment, and never with the attempt that is under way."""
        self.jobs_left = list(request.jobs)
        self._unreported = [job.name for job in request.jobs]
        self._request = request
        self._subject = subject
        self._blank = blank
        self._launcher = launcher
        self._machine = machine
        self._recorder = recorder
        self._observer = observer
        self._after_process = after_process
        self._judge = Judge(request, subject, launcher, machine, self._can_run)
        self._recovery = Recovery(
            request,
            probe_job(subject.wheel_set.framework),
            launcher,
            observer,
            self._can_run,
            gpu_is_in_doubt=history.has_fault_or_hang(),
        )
        self._unjudged: Obstacle | None = None
        """Why some stage could not be judged, although the others could go on."""

    def run(self) -> Obstacle | None:
        """Run the jobs. Return what on the machine kept any from being judged, if anything did."""
        for job in self.jobs_left:
            skip = self._reason_to_skip(job) if job.program else None
            if skip and skip.cause == NOT_INSTALLED:  # Most likely a typo, so start nothing.
                self._skip(job, skip)
                return None
        try:
            while self.jobs_left:
                self._run_job(self.jobs_left[0])
                self.jobs_left.pop(0)
            if self._request.confirms_recovery:
                self._recovery.wait_for_gpu()
        except Blocked as blocked:
            return blocked.obstacle
        finally:
            self._launcher.start_early([])
            self._recorder.remove_unused_scripts(self.history)
        return self._unjudged

    def report_the_rest(self, record: Record) -> None:
        """Tell the observer of the stages that the run ended before."""
        self._report(record, still_to_come=0)

    def _report(self, record: Record, still_to_come: int) -> None:
        """Skips wait for the first result, since a run that tests nothing must leave no trace."""
        while len(self._unreported) > still_to_come and not record.tested_nothing:
            stage = record.stages[self.history.names.index(self._unreported.pop(0))]
            self._observer.stage_finished(stage, record)

    def _run_job(self, job: Job) -> None:
        started = time.monotonic()
        if job.stage is LINK and (failure := missing_kernels(self._subject)):
            attempt = ended_attempt(failure, Outcome("", time.monotonic() - started, None))
            while self._next_attempt(job):
                self.history = self.history.with_attempt(job.name, attempt)
        elif skip := self._reason_to_skip(job) or self._attempt_until_finished(job):
            self._skip(job, skip)
        self._report(self._save().record, still_to_come=len(self.jobs_left) - 1)

    def _attempt_until_finished(self, job: Job) -> Skip | None:
        while due := self._next_attempt(job):
            self._recovery.wait_for_gpu()
            if skip := self._attempt(job, due.workaround):
                return skip
        return None

    def _skip(self, job: Job, skip: Skip) -> None:
        self.history = self.history.with_skip([job.name], skip)
        is_unnamed_defect = job.stage.role.is_defect and job.name not in self._blank.asked_for
        if not (skip.is_expected or is_unnamed_defect):
            self._unjudged = obstacle_of(skip)

    def _next_attempt(self, job: Job) -> NextAttempt | None:
        stage, attempts = self.history.result(job.name), len(self.history.attempts)
        platform, env = self._subject.wheel_set.platform, self._subject.env
        return next_attempt(job, stage, self._request, platform, env, attempts)

    def _reason_to_skip(self, job: Job) -> Skip | None:
        return reason_to_skip(job, self.history, self._subject, self._request.backend, self._blank)

    def _can_run(self, job: Job) -> bool:
        return self._reason_to_skip(job) is None

    def _attempt(self, job: Job, workaround: str | None) -> Skip | None:
        """Run one process, and add its attempt to the history, unless the back end skips it."""
        launch = self._launch(job, workaround)
        self._start_early(launch)
        before = self.history.with_skip([job.name], Skip(INTERRUPTED, "interrupted"))
        self.history = before
        script = self._recorder.save_script(job.script) if job.script else None
        self._recorder.save(before.with_attempt(job.name, open_attempt(workaround, script)))
        if self._recorder.obstacle:
            raise Blocked(self._recorder.obstacle)

        def keep(verdict: Verdict, outcome: Outcome, kernel_log: Sequence[str] = ()) -> Stored:
            log = None
            if verdict.status != "ok" or (job.stage is COMMAND and launch.is_first):
                number = len(before.result(job.name).attempts) + 1
                log = self._recorder.save_log(job.name, number, outcome)
            attempt = ended_attempt(
                verdict,
                outcome,
                workaround=workaround,
                log=log,
                kernel_log=kernel_log,
                script=script,
            )
            self.history = before.with_attempt(job.name, attempt)
            return self._save()

        def keep_fault_or_hang(outcome: Outcome) -> None:
            # Killing such a process can take long, or freeze the machine, so record it first.
            verdict = judge(outcome)
            is_result = verdict.status in ("fault", "timeout") and verdict.cause != CauseId.SILENT
            if is_result and self._request.opens_device(job):
                keep(verdict, outcome)

        oom_kills = self._machine.oom_kills()
        with self._kernel_log() as kernel_messages:
            outcome = self._run_in_view(launch, keep_fault_or_hang)
            self._after_process()
            outcome, logged = self._judge.with_kernel_log(job, outcome, kernel_messages)
        self._recovery.note(job, outcome)
        verdict = self._judge.verdict(job, outcome, self._machine.oom_kills() > oom_kills)
        if isinstance(verdict, Skip):
            return self._give_up(launch, verdict, outcome)
        stored = keep(verdict, outcome, logged)
        if logged and verdict.status == "ok":
            line = self._recorder.log_text(Outcome(logged[0], 0.0, None))
            self._observer.note(
                f"While {job.name} passed, the kernel logged a GPU fault or reset, "
                f"perhaps for another program: {line}"
            )
        stage = stored.record.stages[self.history.names.index(job.name)]
        self._observer.attempt_finished(stage, stored.record, self._recorder.log_text(outcome))
        return None

    def _give_up(self, launch: Launch, skip: Skip, outcome: Outcome) -> Skip:
        """End a stage at an attempt that the back end cannot judge."""
        name = launch.job.name
        number = len(self.history.result(name).attempts) + 1
        if launch.workaround and launch.workaround.python:
            # The failure that such a workaround gets past says nothing without what follows it.
            self.history = self.history.without_attempts(name)
        if launch.job.program and outcome.stack:
            self._observer.note(self._recorder.log_text(replace(outcome, log="")).strip())
        if not skip.is_expected and (log := self._recorder.save_log(name, number, outcome)):
            return replace(skip, reason=f"{skip.reason.rstrip('.')}; its log is {log}")
        return skip

    def _kernel_log(self) -> contextlib.AbstractContextManager[Callable[[], list[str]]]:
        if self._request.backend.uses_device:
            return self._machine.kernel_log()
        return contextlib.nullcontext(list)

    def _run_in_view(self, launch: Launch, before_kill: Callable[[Outcome], None]) -> Outcome:
        """Run a launch, while the observer sees a command's output or a stage's phases."""
        name = launch.job.name
        title = f"{name} with {launch.workaround.title}" if launch.workaround else name
        printed = Log()
        try:
            if launch.job.stage is not COMMAND:
                launch = replace(launch, on_output=printed.add)
                with self._observer.activity(title) as tick:
                    return self._launcher.run(launch, tick, before_kill)
            with self._observer.live_output(title) as write:

                def show(data: bytes) -> None:
                    printed.add(data)
                    write(data)

                return self._launcher.run(replace(launch, on_output=show), ignore, before_kill)
        except Interrupted:
            if text := printed.text():  # The user's program may have run for hours.
                number = len(self.history.result(name).attempts) + 1
                if log := self._recorder.save_log(name, number, Outcome(text, 0.0, None)):
                    self._observer.note(f"What it printed so far is in {log}")
            raise

    def _save(self) -> Stored:
        return self._recorder.save(self.history)

    def _launch(self, job: Job, workaround: str | None = None) -> Launch:
        return Launch(
            job,
            self._request.timeout * job.stage.time_factor,
            workaround_named(workaround) if workaround else None,
            is_first=not self.history.result(job.name).attempts,
            is_last=not any(later.stage.shares_process for later in self.jobs_left[1:]),
        )

    def _start_early(self, launch: Launch) -> None:
        """Start this launch and the next few, which then import while it runs."""
        if self._request.is_benchmark:
            return
        # Fewer while the plugin may yet fail to load, which would waste them.
        ahead = LOOK_AHEAD if launch.job.stage.needs else 1
        launches = [launch]
        for job in self.jobs_left[1:]:
            if len(launches) > ahead:
                break
            if not self._reason_to_skip(job) and not self.history.result(job.name).attempts:
                launches.append(self._launch(job))
        self._launcher.start_early(launches)
