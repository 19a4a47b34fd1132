"""Keep a finding on disk: its reproducer, and beside it a record from which `report` works."""

import contextlib
import dataclasses
import itertools
import os
import shutil
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from wheelproof.files import write_atomically
from wheelproof.hunting.emulation import Emulation
from wheelproof.hunting.operations import INCIDENTAL, OPERATIONS
from wheelproof.hunting.program import Program
from wheelproof.hunting.source import source_of
from wheelproof.hunting.trials import Symptom, Trial
from wheelproof.records import store
from wheelproof.records.attempts import fold, untried
from wheelproof.records.model import Record, host_calls_in
from wheelproof.records.places import EMULATED
from wheelproof.records.redaction import Redactor
from wheelproof.running.recorder import log_text
from wheelproof.sets.model import WheelSet
from wheelproof.sets.variables import can_paste
from wheelproof.stages import GENERATED
from wheelproof.stages.generated import REPRODUCER_MARK
from wheelproof.text import one_line

_STANDARD_MODULES = ("os", "subprocess", "sys", "time", "traceback")
_START = """

def exit_after(kind, error, trace):
    traceback.print_exception(kind, error, trace)
    is_defect = kind is subprocess.TimeoutExpired or str(error).startswith("INTERNAL")
    sys.exit(1 if is_defect else 2)


if __name__ == "__main__":
    sys.excepthook = exit_after
"""
_MAIN = """

def main():
    print("JAX", jax.__version__, "on", jax.devices()[0].device_kind, flush=True)
    wanted, compiled = expected(), jax.jit(function)
    jax.config.update("jax_default_matmul_precision", "highest")
    deadline = time.monotonic() + 4
    for call in range(1, 401):  # A race shows only in some calls.
        result = compiled(*[jnp.array(argument) for argument in arguments])
        for got, want in zip(observed(jax.device_get(result)), wanted):
            wrong = np.asarray(got != want)
            if wrong.any():
                print(f"call {{call}}: {{wrong.sum()}} of {{wrong.size}} elements are wrong")
                print("got", np.asarray(got)[wrong][:5], "not", np.asarray(want)[wrong][:5])
                return 1
        if call >= 3 and time.monotonic() > deadline:
            break
    print("ok")
    return 0


class NotJudged(SystemExit):
    "An ordinary error, as from a JAX that lacks a function, says nothing about the defect."


if __name__ == "__main__":
    if sys.argv[1:] == ["child"]:
        sys.exit(main())
    # In children, so that a crash or a hang also ends in status 1. There are three, because what
    # a stray read finds in memory differs from process to process.
    for _ in range(3):
        child = subprocess.run([sys.executable, __file__, "child"], timeout={timeout:g})
        if child.returncode == 2:
            raise NotJudged(2)
        if child.returncode:
            sys.exit(f"killed by signal {{-child.returncode}}" if child.returncode < 0 else 1)
"""


@dataclass
class HuntFinding:
    """One defect, as `--json` gives it."""

    number: int
    """That of the program which first showed it."""
    symptom: Symptom
    error: str
    operations: list[str]
    confirmed: bool
    shrunk: bool
    reproducer: Path
    record: Path
    found_after_seconds: float
    emulation: Emulation | None = None
    repeats: int = 0
    """How many later programs seemed to show the same defect."""

    def is_like(self, symptom: Symptom | None, program: Program) -> bool:
        """Say whether a failure seems to be this defect again.

        It does if it has all of this one's operations, or differs only in incidental ones.
        """
        mine, theirs = set(self.operations), set(program.operations)
        is_alike = mine <= theirs or _significant(mine) == _significant(theirs)
        return symptom == self.symptom and is_alike


def _significant(operations: set[str]) -> set[str]:
    names = operations & OPERATIONS.keys()
    return names - INCIDENTAL or names


@dataclass(frozen=True)
class FindingsFolder:
    path: Path
    seed: int
    blank: Record
    """All that each finding's record says, except its stage."""
    redactor: Redactor
    timeout: float
    """After how many seconds a reproducer counts as hung."""
    sets: Sequence[WheelSet] = ()
    _stems: dict[str, str] = dataclasses.field(default_factory=dict, init=False)

    def write(
        self, number: int, trial: Trial, seconds: float, *, confirmed: bool, shrunk: bool = False
    ) -> HuntFinding:
        """Write the files of the numbered program's finding, or write them again."""
        assert trial.symptom
        stem = self._claim_stem(f"{self.blank.set.name}-seed{self.seed}-{number}-{trial.symptom}")
        found = HuntFinding(
            number=number,
            symptom=trial.symptom,
            error=self.redactor.text(one_line(trial.verdict.error or "", 300)),
            operations=trial.program.operations,
            confirmed=confirmed,
            shrunk=shrunk,
            reproducer=self.path / f"{stem}.py",
            record=self.path / f"{stem}.json",
            found_after_seconds=round(seconds, 1),
            emulation=self._emulation(trial, self.path / f"{stem}.py"),
        )
        write_atomically(found.reproducer, self._reproducer(found, trial))
        log = f"{stem}/{GENERATED.name}-1.log"
        outcome = trial.verdict.outcome
        write_atomically(self.path / log, log_text(self.redactor, outcome.log, outcome.stack))
        details: dict[str, object] = {"seed": self.seed, "number": number}
        details |= {"confirmed": confirmed, "shrunk": shrunk}
        if calls := host_calls_in(trial.verdict.details):
            details["host_calls"] = calls
        verdict = dataclasses.replace(trial.verdict, details=details, kernel_log=[])
        stage = fold(untried(GENERATED.name), verdict.as_attempt(log=log), verdict)
        record = replace(self.blank, stages=[stage])
        store.write(found.record, self.redactor.record(record))
        return found

    def remove(self, found: HuntFinding) -> None:
        found.reproducer.unlink(missing_ok=True)
        found.record.unlink(missing_ok=True)
        shutil.rmtree(found.record.with_suffix(""), ignore_errors=True)

    def _emulation(self, trial: Trial, script: Path) -> Emulation | None:
        if self.blank.place is not EMULATED:
            return None
        return Emulation.of(trial, self.redactor.record(self.blank), self.sets, script)

    def _claim_stem(self, wanted: str) -> str:
        """Return a name that only this hunt's files have. An earlier one's may have been edited."""
        if wanted not in self._stems:
            self.path.mkdir(parents=True, exist_ok=True)
            for stem in itertools.chain([wanted], (f"{wanted}-{n}" for n in itertools.count(2))):
                if not any(os.path.lexists(self.path / f"{stem}{end}") for end in (".py", ".json")):
                    with contextlib.suppress(FileExistsError):
                        (self.path / stem).mkdir()  # This claims it, even from a hunt under way.
                        break
            self._stems[wanted] = stem
        return self._stems[wanted]

    def _lines_setting_variables(self) -> list[str]:
        shared = self.redactor.record(self.blank).set.env
        lines = []
        for name, value in self.blank.set.env.items():
            if shared.get(name) == value and can_paste(name, value):
                lines.append(f"os.environ.setdefault({name!r}, {value!r})")
            else:
                lines.append(f"# {name!r} was also set.")
        return lines

    def _reproducer(self, found: HuntFinding, trial: Trial) -> str:
        paragraphs = [
            f"{found.symptom}: {found.error}",
            "Exit status: 1 if JAX differs from NumPy, crashes or hangs; 0 if it is right; 2 after "
            "any other error. All values are small whole numbers, so every order of evaluation "
            "gives the same.",
        ]
        # The file may move or be published, so it does not name its folder.
        if emulation := self._emulation(trial, Path(found.reproducer.name)):
            paragraphs.append(emulation.caveat)
        elif self.blank.compiled_for:
            paragraphs.append(
                f"This was only compiled for {self.blank.compiled_for}, and may well be right on "
                "another device. To compile it again with no GPU, give it as --script to "
                "`wheelproof run` or `wheelproof bisect`, with --compile-only."
            )
        if not found.confirmed:
            paragraphs.append("It was seen once, and has not been confirmed.")
        lines = [f"{REPRODUCER_MARK} on {self.blank.set.name}, with --seed {self.seed}."]
        for paragraph in paragraphs:
            lines += textwrap.wrap(paragraph, 100, initial_indent="# ", subsequent_indent="# ")
        for purpose, command in emulation.commands.items() if emulation else ():
            lines += [f"# {purpose}:", f"#   {command}"]
        lines += [f"import {module}" for module in _STANDARD_MODULES]
        lines += [_START, *self._lines_setting_variables()]
        lines += [f"__import__({module!r})" for module in self.blank.set.imports]
        return "\n".join([*lines, source_of(trial.program)]) + _MAIN.format(timeout=self.timeout)
