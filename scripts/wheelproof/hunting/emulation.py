"""What a finding from emulation rests on, and how to settle whether the emulator is to blame."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packaging.version import Version

from wheelproof.emulator import seeds
from wheelproof.hunting.trials import Trial
from wheelproof.records.model import Record, host_calls_in
from wheelproof.sets.model import WheelSet
from wheelproof.sets.variables import can_paste
from wheelproof.stages.protocol import COMPILING

_PLUGIN = re.compile(r"jax-rocm\d*-plugin")
_SAME_ON_CPU = "XLA's CPU back end, with no emulator, is wrong in the same way."


@dataclass(frozen=True)
class Emulation:
    """As `--json` gives it."""

    target: str
    plugin: str
    evidence: str | None
    """What shows the defect without the emulator."""
    host_calls: list[str]
    failed_to_compile: bool
    commands: dict[str, str]
    """By what each is for."""

    @classmethod
    def of(cls, trial: Trial, record: Record, sets: Sequence[WheelSet], script: Path) -> Self:
        """`record` is redacted. Among `sets` may be one with another release of its plugin."""
        name = next(filter(_PLUGIN.fullmatch, record.versions), "jax")
        return cls(
            target=record.compiled_for or "",
            plugin=f"{name} {record.versions.get(name, '')}".strip(),
            evidence=_SAME_ON_CPU if trial.is_same_on_cpu else None,
            host_calls=host_calls_in(trial.verdict.details),
            failed_to_compile=trial.verdict.outcome.phase == COMPILING and trial.symptom != "fault",
            commands=_commands(record, _other_release(record.set, name, sets), script),
        )

    @property
    def caveat(self) -> str:
        words = f"Found in emulation of {self.target} with {self.plugin}, and on no GPU. "
        words += self.evidence or "Only the emulator has shown it, and may itself be wrong."
        if self.failed_to_compile:
            words += (
                " The compiler failed before the program ran, but it had the emulator's flags:"
                " no autotuning, and for gfx1030 one forced tile."
            )
        if self.host_calls:
            words += f" The host's versions of {', '.join(self.host_calls)} ran in place of AMD's."
        return words


def _other_release(own: WheelSet, plugin: str, sets: Sequence[WheelSet]) -> WheelSet | None:
    """Return the newest for the same GPU that needs only PyPI."""
    others = {
        Version(version): each
        for each in sets
        if plugin in each.pins and each.target == own.target and not (each.index or each.is_moving)
        if (version := each.pins.get("jax")) and version != own.pins.get("jax")
    }
    return others[max(others)] if others else None


def _commands(record: Record, other: WheelSet | None, script: Path) -> dict[str, str]:
    own = record.set
    seed = [f"{name}={value}" for name, value in seeds.variables(record.emulator_seed).items()]
    # The reproducer would not set XLA_FLAGS, since the emulator has.
    flags = own.env.get("XLA_FLAGS", "")
    flags = flags if can_paste("XLA_FLAGS", flags) else ""

    def command(task: str, name: str, *words: str, xla_flags: str = flags) -> str:
        env = ["--env", f"XLA_FLAGS={xla_flags.strip()}"] if xla_flags else []
        start = [*seed, "wheelproof"] if "--emulate" in words else ["wheelproof"]
        return shlex.join([*start, task, name, *words, "--script", str(script), *env])

    dumping = f"{flags} --xla_dump_to=dump"
    commands = {
        "Repeat it, with XLA's dump": command("run", own.name, "--emulate", xla_flags=dumping),
        "Compile and scan it, with no emulator": command("run", own.name, "--compile-only"),
    }
    if other:
        commands["Try another plugin"] = command("run", other.name, "--emulate")
    good, bad = ((each and each.pins.get("jax")) or "VERSION" for each in (other, own))
    commands["If another passes, find the release that differs"] = command(
        "bisect", own.name, "--emulate", "--good", good, "--bad", bad
    )
    return commands
