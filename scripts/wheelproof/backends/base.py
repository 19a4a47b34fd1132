"""The questions that a back end answers, in the order in which a run asks them."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from wheelproof.compiling.subset import without
from wheelproof.errors import CannotJudge
from wheelproof.guard import Outcome
from wheelproof.host.gpu_choice import Choice
from wheelproof.host.model import Host
from wheelproof.host.obstacles import Obstacle, require_fit_system
from wheelproof.records.model import NO_RULES, Kind, Record
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import Stage
from wheelproof.stages.protocol import CompileTarget
from wheelproof.verdict import Skip, Verdict


class Backend:
    """How to run stages in one place. It keeps no state, since one serves many runs.

    Unless a subclass says otherwise, the whole set is installed and every stage runs as it is.
    """

    kind: ClassVar[Kind]
    flag: ClassVar[str | None]
    where: ClassVar[str]
    """Words that can follow "judged" or "faulted", such as "on the device"."""
    uses_device: ClassVar[bool]
    """Stages open the machine's own device. Only then does a run lock it, warn of faults, read the
    kernel's log, record a fault before the kill, wait for recovery and try XLA's flags."""
    executes: ClassVar[bool] = True
    """Programs run, and are not only compiled."""
    time_factor: ClassVar[int] = 1
    """Multiplies the default time limit, but not one that the user gives."""

    def default_target(self, own: str | None) -> str | None:
        """Choose whose sets to test when none is named. `own` is that of the machine's GPU."""
        return own

    def refusal(self, wheel_set: WheelSet) -> CannotJudge | None:
        """Return why no stage of this set can be judged here, whatever the machine."""
        return None

    def skip(self, stage: Stage) -> Skip | None:
        """Return why this stage cannot be judged here, whatever the set."""
        return None

    def admit(
        self,
        wheel_set: WheelSet,
        stages: Sequence[Stage],
        host: Host,
        env: Mapping[str, str],
        cache: Path,
    ) -> Choice:
        """Check the machine before any download, and choose the GPU, if one is needed.

        `stages` leaves out those that `skip` refuses. Raises CannotJudge or BadInput.
        """
        unneeded = self.unneeded_packages(wheel_set, stages)
        part = without(wheel_set, unneeded) if unneeded else wheel_set
        require_fit_system(host, part, env, cache)
        return Choice()

    def kind_of_run(self, stages: Sequence[Stage]) -> Kind:
        """Return the kind of the record of these stages."""
        return self.kind

    def compiled_for(self, wheel_set: WheelSet) -> str | None:
        """Name the target for the record, if no real GPU is there to name it."""
        return None

    def unneeded_packages(
        self, wheel_set: WheelSet, stages: Sequence[Stage]
    ) -> re.Pattern[str] | None:
        """Return a pattern for the packages to leave out. The record still holds the whole set."""
        return None

    def prepare(
        self, wheel_set: WheelSet, venv: Venv, env: dict[str, str], tick: Callable[[str], None]
    ) -> dict[str, str]:
        """Build what the new venv lacks, and return the stages' variables in place of `env`.

        `tick` shows progress. Raises CannotJudgeSet if only this set is affected.
        """
        return env

    def compile_target(self, wheel_set: WheelSet) -> CompileTarget | None:
        """Return the target of the stages' `CompilingCheck`, or None for the ordinary `Check`."""
        return None

    def prerequisites(self, stage: Stage, record: Record) -> Sequence[str]:
        """Name the stages whose failure skips this one, in the run that `record` describes."""
        return stage.needs

    def judge(
        self, name: str, found: Verdict | Obstacle, outcome: Outcome
    ) -> Verdict | Skip | Obstacle:
        """Have the last word on every attempt of the named job, whether it passed or not.

        `found` is what the outcome would mean on a device. A verdict counts for or against the
        set, a skip ends only this stage, and an obstacle ends the run.
        """
        return not_offered(outcome) or found


def not_offered(outcome: Outcome) -> Skip | None:
    """Return the skip of a stage that found nothing to test, as of f64 on Apple's GPUs."""
    report = outcome.result or {}
    if report.get("is_not_offered") is not True or outcome.fault or outcome.survived:
        return None
    return Skip(NO_RULES, str(report.get("error")))
