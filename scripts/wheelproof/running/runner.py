"""Run jobs one after another: skip, attempt, judge, record, and let the GPU recover."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace

from wheelproof.diagnosis import CauseId, Finding, workaround_named
from wheelproof.guard import Outcome
from wheelproof.host.obstacles import Obstacle
from wheelproof.records.model import INTERRUPTED, NEEDS_EXECUTION
from wheelproof.records.store import Stored
from wheelproof.running.attribution import Facts, attribute, attribute_compiling, failed_to_open
from wheelproof.running.history import History, Skip, ended_attempt, open_attempt
from wheelproof.running.launcher import Launch, Launcher
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer
from wheelproof.running.plan import Job, job_for, probe_job
from wheelproof.running.recorder import Recorder
from wheelproof.running.request import Request
from wheelproof.running.schedule import next_attempt, reason_to_skip
from wheelproof.running.subject import Subject
from wheelproof.running.verdict import Verdict, judge
from wheelproof.stages import LINK
from wheelproof.text import one_line

LOOK_AHEAD = min(os.cpu_count() or 1, 4)
"""How many stages import while another one runs."""
PROBE_SECONDS = (15.0, 60.0)
"""The least and the most that one probe gets. It has to import JAX and open the GPU."""
SECONDS_BETWEEN_PROBES = 0.5
"""So as not to hammer a driver that is resetting."""
_QUOTED_LENGTH = 300


class _Blocked(Exception):
    """The machine is in the way, so the run stops."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.problem)
        self.obstacle = obstacle


class Runner:
    """Takes a history through a request's jobs. All that touches the world is passed in."""

    def __init__(
        self,
        request: Request,
        subject: Subject,
        history: History,
        *,
        has_gpu: bool,
        launcher: Launcher,
        machine: Machine,
        recorder: Recorder,
        observer: Observer,
    ) -> None:
        self.history = history
        """Valid at every moment, and never with the attempt that is under way."""
        self.jobs_left = list(request.jobs)
        """Those of whose end the observer has not heard."""
        self._request = request
        self._subject = subject
        self._has_gpu = has_gpu
        self._launcher = launcher
        self._machine = machine
        self._recorder = recorder
        self._observer = observer
        self._gpu_is_in_doubt = history.has_fault_or_hang()
        """A fault or a hang has happened, perhaps before --resume, with no answer since."""
        self._stuck: Obstacle | None = None
        """Set once a process has outlived SIGKILL. Nothing may start after that."""
        self._unjudged: Obstacle | None = None
        """Why some stage could not be judged, although the others could go on."""
        self._link_verdict: Verdict | None = None

    def run(self) -> Obstacle | None:
        """Run the jobs. Return what on the machine kept any from being judged, if anything did."""
        try:
            while self.jobs_left:
                self._run_job(self.jobs_left[0])
                self.jobs_left.pop(0)
            if self._request.policy.confirms_recovery:
                self._wait_for_gpu()
        except _Blocked as blocked:
            return blocked.obstacle
        finally:
            self._launcher.start_early([])
        return self._unjudged

    def _run_job(self, job: Job) -> None:
        if skip := self._reason_to_skip(job):
            self.history = self.history.with_skip([job.name], skip)
        else:
            self._attempt_until_finished(job)
        record = self._save().record
        self._observer.stage_finished(record.stages[self.history.names.index(job.name)], record)

    def _attempt_until_finished(self, job: Job) -> None:
        where = (self._subject.wheel_set.platform, self._subject.env)
        try:
            while due := next_attempt(job, self.history.result(job.name), self._request, *where):
                self._wait_for_gpu()
                self._attempt(job, due.workaround)
        except _Blocked as blocked:
            obstacle = blocked.obstacle
            if obstacle.cause not in (NEEDS_EXECUTION, CauseId.SCAN_INCOMPLETE):
                raise
            self.history = self.history.with_skip(
                [job.name], Skip(obstacle.cause, obstacle.problem)
            )
            if obstacle.cause == CauseId.SCAN_INCOMPLETE:
                self._unjudged = obstacle

    def _reason_to_skip(self, job: Job) -> Skip | None:
        return reason_to_skip(job, self.history, self._subject, self._has_gpu)

    def _attempt(self, job: Job, workaround: str | None) -> None:
        """Run one process, and add its attempt to the history."""
        launch = self._launch(job, workaround)
        self._start_early(launch)
        before = self.history.with_skip([job.name], Skip(INTERRUPTED, "interrupted"))
        self.history = before
        self._recorder.save(before.with_attempt(job.name, open_attempt(workaround)))
        if self._recorder.obstacle:
            raise _Blocked(self._recorder.obstacle)

        def keep(verdict: Verdict, outcome: Outcome, kernel_log: Sequence[str] = ()) -> Stored:
            log = None
            if verdict.status != "ok":
                number = len(before.result(job.name).attempts) + 1
                log = self._recorder.save_log(job.name, number, outcome)
            attempt = ended_attempt(
                verdict, outcome, workaround=workaround, log=log, kernel_log=kernel_log
            )
            self.history = before.with_attempt(job.name, attempt)
            return self._save()

        def keep_fault_or_hang(outcome: Outcome) -> None:
            # Killing such a process can take long, or freeze the machine, so record it first.
            verdict = judge(outcome)
            if verdict.status != "fail" and self._request.opens_device(job):
                keep(verdict, outcome)

        title = f"{job.name} with {launch.workaround.title}" if launch.workaround else job.name
        oom_kills = self._machine.oom_kills()
        with self._machine.kernel_log() as kernel_messages:
            with self._observer.activity(title) as tick:
                outcome = self._launcher.run(launch, tick, keep_fault_or_hang)
            verdict = self._judge(job, outcome, self._machine.oom_kills() > oom_kills)
            stored = keep(verdict, outcome)
            if verdict.status != "ok" and (messages := kernel_messages()):
                stored = keep(verdict, outcome, messages)
        stage = stored.record.stages[self.history.names.index(job.name)]
        self._observer.attempt_finished(stage, stored.record, self._recorder.log_text(outcome))
        self._note_aftermath(job, outcome)

    def _note_aftermath(self, job: Job, outcome: Outcome) -> None:
        if outcome.survived:
            self._stuck = Obstacle.from_cause(CauseId.UNKILLABLE)
        if self._request.opens_device(job) and (outcome.fault or outcome.timed_out):
            self._gpu_is_in_doubt = True
            self._launcher.start_early([])  # They have loaded the libraries of a GPU that is reset.

    def _save(self) -> Stored:
        return self._recorder.save(self.history)

    def _launch(self, job: Job, workaround: str | None = None) -> Launch:
        return Launch(
            job,
            self._request.options.timeout,
            workaround_named(workaround) if workaround else None,
            is_first=not self.history.result(job.name).attempts,
        )

    def _start_early(self, launch: Launch) -> None:
        """Start this launch and the next few, which then import while it runs."""
        if self._request.policy.measures:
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

    def _judge(self, job: Job, outcome: Outcome, kernel_ran_out_of_memory: bool) -> Verdict:
        """Return the verdict on an outcome, or raise _Blocked if it is not about the wheels."""
        verdict = judge(outcome)
        if job.stage is LINK:
            self._link_verdict = verdict
        compiles_only = self._request.source.compiles_only
        found: Verdict | Obstacle = verdict
        if verdict.status == "fail":
            link_failure = self._link_failure() if failed_to_open(verdict, outcome) else None
            facts = Facts(self._machine.obstacles(job), kernel_ran_out_of_memory, link_failure)
            measures = self._request.policy.measures
            found = attribute(verdict, outcome, facts, memory_is_a_result=measures)
        if compiles_only and isinstance(found, Verdict):
            found = attribute_compiling(found, outcome)
        if isinstance(found, Obstacle):
            said = f"{job.name} ended with: {one_line(verdict.error or '', _QUOTED_LENGTH)}"
            raise _Blocked(replace(found, problem=f"{found.problem.rstrip('.')} ({said})"))
        return found

    def _link_failure(self) -> Finding | None:
        """Return why the link stage fails, running it now if it has not run."""
        link = job_for(LINK)
        if self._link_verdict is None and not self._reason_to_skip(link):
            launch = Launch(link, self._request.policy.usual_timeout)
            self._link_verdict = judge(self._launcher.run(launch, _ignore, _ignore))
        return self._link_verdict.finding if self._link_verdict else None

    def _wait_for_gpu(self) -> None:
        """After a fault or a hang, probe until the GPU answers. Raises _Blocked if it does not."""
        if self._stuck:
            raise _Blocked(self._stuck)
        probe = probe_job(self._subject.wheel_set.framework)
        if not self._gpu_is_in_doubt or self._reason_to_skip(probe):
            return
        least, most = PROBE_SECONDS
        deadline = time.monotonic() + self._request.options.pause
        with self._observer.activity("GPU recovery") as tick:
            while self._gpu_is_in_doubt:
                timeout = min(max(deadline - time.monotonic(), least), most)
                outcome = self._launcher.run(Launch(probe, timeout, is_first=False), tick, _ignore)
                if outcome.survived:
                    raise _Blocked(Obstacle.from_cause(CauseId.UNKILLABLE))
                if judge(outcome).status == "ok":
                    self._gpu_is_in_doubt = False
                elif time.monotonic() >= deadline:
                    raise _Blocked(Obstacle.from_cause(CauseId.GPU_UNRESPONSIVE))
                else:
                    time.sleep(SECONDS_BETWEEN_PROBES)


def _ignore(_: object) -> None:
    """Take a phase or an outcome that nobody needs."""
