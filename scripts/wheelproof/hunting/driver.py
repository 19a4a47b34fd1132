"""Get an environment ready as a run does, and hunt in it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wheelproof.backends import Backend
from wheelproof.errors import CannotJudgeSet, Interrupted
from wheelproof.hunting.findings import Folder
from wheelproof.hunting.lanes import Lanes
from wheelproof.hunting.search import HuntTally, Search
from wheelproof.hunting.trials import Trials, hang_seconds
from wheelproof.platforms import CPU
from wheelproof.records.model import Record
from wheelproof.running.launcher import GuardedLauncher, Launcher
from wheelproof.running.machine import Machine, ThisMachine
from wheelproof.running.observer import Observer
from wheelproof.running.pipeline import lock_gpus
from wheelproof.running.request import Prepared, Request
from wheelproof.running.scratch import scratch_folder
from wheelproof.running.subject import Subject
from wheelproof.stages import JAX
from wheelproof.text import count

_MOST_LANES = 4
_REPRODUCER_CALLING_SECONDS = 20
"""What a reproducer gets for its many calls, beyond the time that confirming had."""


class HuntResult(NamedTuple):
    """How a hunt ended."""

    tally: HuntTally
    record: Record
    """What was hunted in, with no stages."""


def hunt(
    request: Request,
    seed: int,
    seconds: float,
    observer: Observer,
    *,
    make_launcher: Callable[[Subject, Backend, Path], Launcher] = GuardedLauncher,
    make_machine: Callable[[Subject, Backend, Path], Machine] = ThisMachine,
) -> HuntResult:
    """Search for this long, and write each finding into the request's `results`."""
    with scratch_folder() as scratch:
        prepared = request.source.prepare(request, scratch, observer)
        subject = _subject_with_jax(prepared, request)
        # No finding is written until a program has run on the intended device.
        blank = replace(prepared.record, kind=request.kind)
        timeout = hang_seconds(request.timeout) + _REPRODUCER_CALLING_SECONDS
        folder = Folder(request.results, seed, blank, prepared.redactor, timeout)
        machine = make_machine(subject, request.backend, scratch)
        lanes = []
        for _ in range(_lanes_for(subject, request.backend)):
            launcher = make_launcher(subject, request.backend, scratch)
            lanes.append(Trials(request, subject, launcher, machine, observer))
        with lock_gpus(request, subject, observer):
            search = Search(Lanes(lanes, seed), folder, observer, seconds)
            try:
                return HuntResult(search.run(), prepared.redactor.record(blank))
            except Interrupted:
                observer.note(f"Interrupted, with {count(len(search.tally.findings), 'finding')}.")
                for found in search.tally.findings:
                    observer.note(f"  {found.reproducer}")
                raise


def _lanes_for(subject: Subject, backend: Backend) -> int:
    """Return how many programs to try at once. A GPU gets one, so that blame is exact."""
    if not backend.uses_device or subject.wheel_set.platform == CPU.name:
        return min(os.cpu_count() or 1, _MOST_LANES)
    return 1


def _subject_with_jax(prepared: Prepared, request: Request) -> Subject:
    if prepared.subject is None:
        assert prepared.installation
        verdict = prepared.installation.verdict
        assert verdict.finding
        problem = f"{request.source.name} does not install: {verdict.error}"
        raise CannotJudgeSet(prepared.redactor.text(problem), verdict.finding.fix)
    if not prepared.subject.has(JAX):
        raise request.source.lacks(f"no {JAX.title}")
    return prepared.subject
