"""Run stages on the machine's own device: its GPU, or for a CPU set its CPU."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelproof.backends.base import Backend
from wheelproof.backends.emulated import can_emulate
from wheelproof.errors import CannotJudge
from wheelproof.host.gpu_choice import Choice, require_gpu
from wheelproof.host.model import Host
from wheelproof.records.model import Kind, Record
from wheelproof.records.places import LINKED
from wheelproof.sets.model import WheelSet
from wheelproof.stages import LINK, Stage


class Device(Backend):
    """The default. A run in which no stage opens the device needs none, and only checks linking."""

    kind = "run"
    flag = None
    where = "on the device"
    uses_device = True

    def admit(
        self,
        wheel_set: WheelSet,
        stages: Sequence[Stage],
        host: Host,
        env: Mapping[str, str],
        cache: Path,
    ) -> Choice:
        try:
            choice = require_gpu(host, wheel_set, env) if _need_a_device(stages) else Choice()
        except CannotJudge as error:
            if can_emulate(wheel_set) and any(stage.is_program for stage in stages):
                error.remedy += " Add --emulate to run your program's kernels on this CPU."
            elif can_emulate(wheel_set):
                command = f"wheelproof run {wheel_set.name} --emulate"
                error.remedy += f" `{command}` runs the GPU's machine code on this CPU."
            raise
        super().admit(wheel_set, stages, host, env, cache)
        return choice

    def kind_of_run(self, stages: Sequence[Stage]) -> Kind:
        return self.kind if _need_a_device(stages) else "link-only"

    def prerequisites(self, stage: Stage, record: Record) -> Sequence[str]:
        # With a GPU present, a stage is tried whatever the loader said.
        if stage.uses_device and record.place is LINKED:
            return [*stage.needs, LINK.name]
        return stage.needs


def _need_a_device(stages: Sequence[Stage]) -> bool:
    return any(stage.uses_device for stage in stages)
