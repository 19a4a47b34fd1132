"""Format 1 of a record. Readers ignore unknown keys, so adding one needs no new format."""

import re
from collections.abc import Iterable
from datetime import datetime
from fractions import Fraction
from typing import Annotated, Any, Final, Literal, assert_never

import msgspec

from wheelproof.diagnosis import Cause, CauseId, base_workaround, finding
from wheelproof.host.model import Gpu, Host
from wheelproof.platforms import CPU
from wheelproof.records import places
from wheelproof.records.chance import LEVEL, Count, chance
from wheelproof.sets.model import Package, WheelSet
from wheelproof.sets.variables import VENV_CHANGED
from wheelproof.stages import COMMAND, INSTALL, SCRIPT, STAGES, role_of

FORMAT: Final = 1
Status = Literal["ok", "skipped", "fail", "timeout", "incomplete", "fault"]
Kind = Literal["run", "link-only", "compile-only", "emulated", "bench", "reported"]
SEVERITY: tuple[Status, ...] = ("ok", "skipped", "fail", "timeout", "incomplete", "fault")
NOT_STARTED = "not-started"
INTERRUPTED = "interrupted"
PREREQUISITE = "prerequisite"
NOT_INSTALLED = "not-installed"
NO_RULES = "no-rules"
NEEDS_EXECUTION = "needs-execution"
NOT_EMULATED = "not-emulated"
FINAL_SKIPS = (PREREQUISITE, NOT_INSTALLED, NO_RULES, NEEDS_EXECUTION, NOT_EMULATED)
"""The causes of skips that resuming would only repeat. Any other skip is the machine's or yours."""
CHANGED_VENV = "changed venv"
"""How the variant of a record ends whose set has the mark `VENV_CHANGED`."""
MAX_SEED = 2**31 - 1

Amount = Annotated[float, msgspec.Meta(ge=0, le=1e15)]
Number = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Seed = Annotated[int, msgspec.Meta(ge=0, le=MAX_SEED)]
# No part starts with a dot, so it cannot leave the record's folder.
LogPath = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+-]*(/\w[\w.+-]*)*\.log$", max_length=250)]
ScriptPath = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+-]*/script-\w+\.txt$", max_length=250)]


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=SEVERITY.index, default="skipped")


class ScriptCopy(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Where the user's script is kept as it ran. The file stays on their machine."""

    file: ScriptPath | None = None
    redacted: bool = False
    too_large: bool = False


class Attempt(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One process: the first try of a stage, a repeat, or a try with a workaround."""

    status: Status
    cause: str | None = None
    seconds: Amount = 0.0
    error: str | None = None
    exit_code: int | None = None
    phase: str | None = None
    using_cpu: bool | None = None
    outlived_sigkill: bool = False
    workaround: str | None = None
    log: LogPath | None = None
    script: ScriptCopy | None = None


def severity(result: "Attempt | StageResult") -> int:
    return SEVERITY.index(result.status)


class StageResult(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A stage. Its verdict is that of its worst attempt without a workaround."""

    name: str
    status: Status
    cause: str | None
    seconds: Amount | None
    error: str | None
    attempts: list[Attempt]
    explanation: str | None = None
    fix: str | None = None
    counts: dict[Status, Number] = {}
    stack: str | None = None
    kernel_log: list[str] = []
    details: dict[str, Any] = {}

    @property
    def plain_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.workaround is None]

    @property
    def workarounds(self) -> list[str]:
        return [name for name in dict.fromkeys(a.workaround for a in self.attempts) if name]

    @property
    def passed_with(self) -> list[str]:
        if self.status == "ok":
            return []
        return [name for name in self.workarounds if not self.count_with(name).failures]

    @property
    def cures(self) -> list[str]:
        """The workarounds in `passed_with` whose passes were not luck."""
        return [
            name
            for name in self.passed_with
            if self.is_cured_by_nature(name) or self.chance_of_luck(name) < LEVEL
        ]

    @property
    def broken_by(self) -> list[str]:
        """The workarounds with which a stage that is ok failed, and not by bad luck."""
        if self.status != "ok":
            return []
        passes, names = len(self.plain_attempts), self.workarounds
        return [name for name in names if chance(self.count_with(name), passes, len(names)) < LEVEL]

    def count_with(self, workaround: str | None) -> Count:
        statuses = [a.status for a in self.attempts if a.workaround == workaround]
        return Count(len(statuses) - statuses.count("ok"), len(statuses))

    def count_without(self, workaround: str) -> Count:
        return self.count_with(base_workaround(workaround))

    def is_cured_by_nature(self, workaround: str) -> bool:
        """Say whether it is the known fix for a deterministic cause, and one pass is proof."""
        cause, without = self._cause_without(workaround), self.count_without(workaround)
        is_its_fix = workaround.rpartition("+")[2] in cause.workarounds
        return cause.deterministic and is_its_fix and without.failures == without.runs

    def chance_of_luck(self, workaround: str) -> Fraction:
        passes = self.count_with(workaround).runs
        return chance(self.count_without(workaround), passes, self.rivals_of(workaround))

    def rivals_of(self, workaround: str) -> int:
        """Count the flags that could have had the luck: those tried, and those due to be."""
        cause, beneath = self._cause_without(workaround), base_workaround(workaround)
        tried = [
            name.rpartition("+")[2] for name in self.workarounds if base_workaround(name) == beneath
        ]
        return len({*tried, *cause.workarounds, *cause.gpu_flags})

    def _cause_without(self, workaround: str) -> Cause:
        cause = self.cause
        if beneath := base_workaround(workaround):
            causes = [a.cause for a in self.attempts if a.workaround == beneath and a.cause]
            cause = causes[0] if causes else None
        return finding(cause or CauseId.UNKNOWN).cause

    @property
    def workaround_failures(self) -> list[Attempt]:
        """For each workaround that failed in a way of its own, its worst attempt; worst first.

        Such a failure can matter more than the stage's: the workaround got past the first error,
        and then met a GPU fault.
        """
        failures: dict[str, Attempt] = {}
        for attempt in sorted(self.attempts, key=severity, reverse=True):
            is_new = (attempt.status, attempt.cause) != (self.status, self.cause)
            if attempt.workaround and attempt.status != "ok" and is_new:
                failures.setdefault(attempt.workaround, attempt)
        return list(failures.values())

    @property
    def faulted(self) -> bool:
        return self.status == "fault" or any(a.status == "fault" for a in self.attempts)

    @property
    def timed_out(self) -> bool:
        return self.status == "timeout" or any(a.status == "timeout" for a in self.attempts)

    @property
    def host_calls(self) -> list[str]:
        """The library calls that an emulator ran on the host, in place of the vendor's."""
        return host_calls_in(self.details)

    @property
    def tested_only_the_host(self) -> bool:
        is_library_work = self.name in STAGES and STAGES[self.name].is_library_work
        return self.status == "ok" and is_library_work and bool(self.host_calls)

    @property
    def has_finished_cases(self) -> bool:
        """A stage of cases keeps their counts even if it is skipped for want of a verdict."""
        endings = self.details.get("endings")
        return isinstance(endings, dict) and bool(endings.keys() - {"not finished"})

    @property
    def log(self) -> str | None:
        return next((a.log for a in self.plain_attempts if a.status == self.status), None)


def host_calls_in(details: dict[str, Any]) -> list[str]:
    calls = details.get("host_calls")
    return [call for call in calls if isinstance(call, str)] if isinstance(calls, list) else []


def skipped(name: str, cause: str, reason: str) -> StageResult:
    return StageResult(
        name=name, status="skipped", cause=cause, seconds=0.0, error=reason, attempts=[]
    )


class Throughput(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Steady-state environment steps a second: the median, lowest and highest round."""

    workload: str
    env: str
    environments: Number | None = None
    on: str
    median: Amount | None = None
    low: Amount | None = None
    high: Amount | None = None
    compile_seconds: Amount | None = None
    cause: str | None = None


# An imported record's machine id is a digest of its repr: a new name or field would change that.
class Source(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who reported a result that this suite did not run, and their `uv pip install` arguments."""

    credit: str
    url: str | None = None
    note: str | None = None
    install: list[str] = []


class Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One run of one wheel set on one machine."""

    format: Literal[1]
    run_id: str
    kind: Kind
    started: Annotated[datetime, msgspec.Meta(tz=True)]
    suite_version: str | None = None
    machine: str
    source: Source | None = None
    set: WheelSet
    variant: str | None = None
    short_timeout: Amount | None = None
    existing_environment: bool = False
    label: str | None = None
    image: str | None = None
    gpu: Gpu | None = None
    compiled_for: str | None = None
    emulator_seed: Seed | None = None
    host: Host
    stages: list[StageResult]
    throughput: list[Throughput] = []
    python: str | None = None
    environment: dict[str, str] = {}
    packages: list[Package] = []
    machine_label: str | None = None
    asked_for: list[str] = []
    added_packages: list[Package] = []

    def stage(self, name: str) -> StageResult | None:
        return next((stage for stage in self.stages if stage.name == name), None)

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for stage in self.stages for attempt in stage.attempts]

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in [*self.packages, *self.added_packages]}

    @property
    def place(self) -> places.Place:
        match self.kind:
            case "run" | "bench" | "reported":
                return places.CPU if self.set.platform == CPU.name else places.GPU
            case "emulated":
                return places.EMULATED
            case "link-only":
                return places.LINKED
            case "compile-only":
                return places.COMPILED
        assert_never(self.kind)

    @property
    def is_benchmark(self) -> bool:
        return self.kind == "bench"

    @property
    def is_reported(self) -> bool:
        return self.kind == "reported"

    @property
    def is_suite_run(self) -> bool:
        return self.place.proves and not (self.is_benchmark or self.is_reported)

    @property
    def was_cut_short(self) -> bool:
        """Whether a stage ran into a time limit far below the default, which shows no hang."""
        return self.short_timeout is not None and any(stage.timed_out for stage in self.stages)

    @property
    def set_variant(self) -> str | None:
        """How the set differs from its session file: `variant`, less any word of a time limit."""
        return re.sub(r"(^|, )timeout [\d.]+ s$", "", self.variant or "") or None

    @property
    def venv_changed(self) -> bool:
        return VENV_CHANGED in self.set.env

    def mark_venv_changed(self) -> None:
        """Change the set's definition, so that its results are not pooled with the real set's."""
        self.set = msgspec.structs.replace(self.set, env=self.set.env | {VENV_CHANGED: "on"})
        self.variant = ", ".join(filter(None, [self.set_variant, CHANGED_VENV]))

    @property
    def programs(self) -> list[str]:
        return [name for name in (SCRIPT.name, COMMAND.name) if self.stage(name)]

    @property
    def tested_nothing(self) -> bool:
        """Whether it has no result but an install that passed. Such a record is not kept."""
        return all(
            (stage.status == "skipped" and not stage.has_finished_cases)
            or (stage.name, stage.status) == (INSTALL, "ok")
            for stage in self.stages
        )

    @property
    def failures(self) -> list[StageResult]:
        return [stage for stage in self.stages if stage.status not in ("ok", "skipped")]

    @property
    def set_failures(self) -> list[StageResult]:
        return [stage for stage in self.failures if not role_of(stage.name).is_defect]
