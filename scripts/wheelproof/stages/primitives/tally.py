"""How each case of a stage ended, and what that makes of the stage."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from ..check import Check, StageFailure

_MAX_NAMED = 60
_NAME_LENGTH, _REASON_LENGTH = 450, 300
"""With these, the details stay within the 64 kB that the guard takes in one line."""


class CaseEnding(Enum):
    """From the worst to the best. The values are the record's keys, and follow a number."""

    WRONG = "wrong"
    DID_NOT_COMPILE = "did not compile"
    FAILED_TO_RUN = "failed to run"
    UNSETTLED = "unsettled"
    NOT_EMULATED = "not emulated"
    UNSUPPORTED = "unsupported by the device"
    CPU_IS_OFF = "right where the CPU is off"
    CPU_REFUSES = "refused by the CPU"
    MAY_DIFFER = "free to differ"
    UNIMPLEMENTED = "marked unimplemented by JAX"
    AGREED = "agreed"


class Result(NamedTuple):
    ending: CaseEnding
    reason: str = ""


@dataclass
class Tally:
    names: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    """Those of the first cases, in the same order."""

    @property
    def next_case(self) -> str | None:
        return self.names[len(self.results)] if len(self.results) < len(self.names) else None

    @property
    def has_failed(self) -> bool:
        failures = (CaseEnding.WRONG, CaseEnding.DID_NOT_COMPILE, CaseEnding.FAILED_TO_RUN)
        return any(result.ending in failures for result in self.results)

    def add(self, result: Result) -> None:
        if result.reason:
            print(f"{self.next_case}: {result.ending.value}: {result.reason}", flush=True)
        self.results.append(result)

    def details(self) -> dict[str, Any]:
        """Count every case, and name the worst. The log names all that have a reason."""
        named: dict[str, dict[str, str]] = {}
        for name, (ending, reason) in self._worst_first()[:_MAX_NAMED]:
            named.setdefault(ending.value, {})[name[:_NAME_LENGTH]] = reason[:_REASON_LENGTH]
        details = {"cases": len(self.names), "endings": self._counts(), "named": named}
        return details | ({"stopped_at": self.next_case} if self.next_case else {})

    def conclude(self, check: Check) -> None:
        """Return only if the stage has passed."""
        name, (ending, reason) = next(iter(self._worst_first()), ("", Result(CaseEnding.AGREED)))
        count = self._counts().get(ending.value)
        message = f"{count} of {len(self.names)} cases {ending.value}: {reason}, in {name}"
        if ending is CaseEnding.WRONG:
            raise StageFailure("wrong-result", message)
        if ending in (CaseEnding.DID_NOT_COMPILE, CaseEnding.FAILED_TO_RUN):
            # As in any stage, the error and the phase decide whose failure it is.
            check.phase("compiling" if ending is CaseEnding.DID_NOT_COMPILE else "running")
            raise RuntimeError(message)
        if ending in (CaseEnding.UNSETTLED, CaseEnding.NOT_EMULATED, CaseEnding.UNSUPPORTED):
            raise StageFailure("cases-not-judged", message)
        found = Counter(result.ending for result in self.results)
        right = found[CaseEnding.AGREED] + found[CaseEnding.CPU_IS_OFF]
        if self.next_case or 2 * right < max(len(self.names) - found[CaseEnding.UNIMPLEMENTED], 1):
            raise StageFailure("cases-not-judged", f"too few cases were compared: {self._counts()}")

    def _counts(self) -> dict[str, int]:
        found = Counter(result.ending for result in self.results)
        counts = {ending.value: found[ending] for ending in reversed(CaseEnding)}
        counts["not finished"] = len(self.names) - len(self.results)
        return {words: count for words, count in counts.items() if count}

    def _worst_first(self) -> list[tuple[str, Result]]:
        cases = [case for case in zip(self.names, self.results, strict=False) if case[1].reason]
        return sorted(cases, key=lambda case: list(CaseEnding).index(case[1].ending))
