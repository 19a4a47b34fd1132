"""Get an environment ready as a run does, and hunt in it. Findings go to `Request.results`."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wheelproof.backends import Backend
from wheelproof.errors import CannotJudgeSet
from wheelproof.hunting.findings import FindingsFolder
from wheelproof.hunting.search import HuntTally, Search
from wheelproof.hunting.trials import Lane, Lanes, hang_seconds
from wheelproof.platforms import CPU
from wheelproof.records.model import MAX_SEED, Record
from wheelproof.running.harness import Harness
from wheelproof.running.launcher import Launcher
from wheelproof.running.machine import Machine
from wheelproof.running.observer import Observer
from wheelproof.running.pipeline import prepare_environment
from wheelproof.running.request import Request, Subject
from wheelproof.running.scratch import scratch_folder
from wheelproof.sets.model import WheelSet
from wheelproof.stages import JAX

_MOST_LANES = 4
_REPRODUCER_CALLING_SECONDS = 20
"""What a reproducer gets for its many calls, beyond the time that confirming had."""


class HuntResult(NamedTuple):
    tally: HuntTally
    record: Record
    """What was hunted in, with no stages."""


def hunt(
    request: Request,
    seed: int,
    seconds: float,
    observer: Observer,
    sets: Sequence[WheelSet] = (),
    *,
    make_launcher: Callable[[Subject, Backend, Path], Launcher] = Launcher,
    make_machine: Callable[[Subject, Backend, Path], Machine] = Machine,
) -> HuntResult:
    """A finding from emulation names one of `sets` to compare with."""
    request = dataclasses.replace(request, seed=seed % (MAX_SEED + 1))  # For the emulator.
    with scratch_folder() as scratch:
        prepared = prepare_environment(request, scratch, observer, [JAX])
        subject, installation = prepared.subject, prepared.installation
        if installation and installation.finding:
            problem = f"{prepared.record.set.name} does not install: {installation.error}"
            raise CannotJudgeSet(prepared.redactor.text(problem), installation.finding.fix)
        assert subject
        # No finding is written until a program has run on the intended device.
        record = replace(prepared.record, kind=request.kind)
        timeout = hang_seconds(request.timeout) + _REPRODUCER_CALLING_SECONDS
        folder = FindingsFolder(request.results, seed, record, prepared.redactor, timeout, sets)
        machine = make_machine(subject, request.backend, scratch)
        lanes = []
        for _ in range(_count_lanes(subject, request.backend)):
            launcher = make_launcher(subject, request.backend, scratch)
            lanes.append(Lane(Harness(request, subject, record, launcher, machine, observer)))
        with lanes[0].harness.lock_gpus():
            tally = Search(Lanes(lanes, seed), folder, observer, seconds).run()
        return HuntResult(tally, prepared.redactor.record(record))


def _count_lanes(subject: Subject, backend: Backend) -> int:
    """Compiling a program takes little more than a core. A GPU gets one lane, for exact blame.

    So does an emulated one, whose processes all leave their messages in one place.
    """
    if not backend.executes or subject.wheel_set.platform == CPU.name:
        return min(os.cpu_count() or 1, _MOST_LANES)
    return 1
