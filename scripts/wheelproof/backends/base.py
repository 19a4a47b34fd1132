"""The questions that a back end answers, in the order in which a run asks them."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from wheelproof.compiling import stand_ins, subset
from wheelproof.errors import CannotJudge, CannotJudgeSet
from wheelproof.host.gpu_choice import Choice
from wheelproof.host.model import Host
from wheelproof.host.obstacles import require_fit_system
from wheelproof.records.attempts import Skip, Verdict
from wheelproof.records.model import Kind, Record
from wheelproof.sets.model import WheelSet
from wheelproof.sets.venv import Venv
from wheelproof.stages import Stage
from wheelproof.stages.protocol import CompileTarget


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
    takes_seed: ClassVar[bool] = False
    """Work runs in an order that is drawn from a seed. See emulator/seeds.py."""

    def default_target(self, own: str | None) -> str | None:
        """Choose whose sets to test when none is named. `own` is that of the machine's GPU."""
        return own

    def refusal(self, wheel_set: WheelSet) -> CannotJudge | None:
        """Return why no stage of this set can be judged here, whatever the machine."""
        return None

    def skip(self, stage: Stage) -> Skip | None:
        """Return why this stage cannot be judged here, whatever the set."""
        return None

    def require_tools(self, wheel_set: WheelSet) -> None:
        """Raise CannotJudge or BadInput unless this machine has what the back end itself needs."""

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
        if refusal := self.refusal(wheel_set):
            raise refusal
        self.require_tools(wheel_set)
        unneeded = self.unneeded_packages(wheel_set, stages)
        part = subset.without(wheel_set, unneeded) if unneeded else wheel_set
        require_fit_system(host, part, env, cache)
        return Choice()

    def kind_of_run(self, stages: Sequence[Stage]) -> Kind:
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
        return stage.needs

    def progress(self, venv: Venv) -> str | None:
        """Say in a few words how far the attempt has got. This is asked many times a second."""
        return None

    def has_stopped_a_process(self, venv: Venv) -> bool:
        """Say whether it has ended one of the user's program, which settles that attempt."""
        return False

    def take_messages(self, venv: Venv) -> str:
        """Return what the last attempt said to the back end alone, as lines to head its log."""
        return ""

    def judge(self, name: str, verdict: Verdict) -> Verdict:
        """Have the last word on every attempt of the named job, whether it passed or not.

        The verdict comes as it would be on a device, and may get an excuse here.
        """
        return verdict


class WithoutGpu(Backend):
    """Installs a set without the vendor's libraries, and builds stand-ins for them."""

    uses_device = False

    def unneeded_packages(self, wheel_set: WheelSet, stages: Sequence[Stage]) -> re.Pattern[str]:
        return subset.unneeded_packages(wheel_set, stages)

    @contextlib.contextmanager
    def building(self, what: str, venv: Venv) -> Iterator[tuple[Path, Path]]:
        """Give the venv's site-packages, and a folder for stand-ins. Raises CannotJudgeSet."""
        try:
            yield venv.site_packages, venv.python.parents[1] / "stand-ins"
        except stand_ins.BuildError as error:
            raise CannotJudgeSet(
                f"{what} could not be built: {error}",
                "Check that the set has a ROCm plugin for JAX, and that `cc` can build a library.",
            ) from None
