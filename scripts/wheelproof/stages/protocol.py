"""What passes between the checker and a stage's process. Both sides import these types.

The checker starts boot.py with an `Order`, and later writes a `Turn` to its standard input. The
process answers on a side channel with JSON lines: `{"phase": Phase}` and perhaps
`{"details": {...}}` as it goes, and `{"result": Report}` once. After a stage that shares its
process, another turn may follow. A stage that sees its own work hang sends
`{"hang": "...", "stack": "..."}`, and its time is then up.

The user's own program gets a `ProgramOrder` in a variable, and answers with a file of `Note`s.
"""

import signal
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

EVENTS_VARIABLE = "WHEELPROOF_EVENTS_FD"
"""It holds the descriptor of the side channel."""
STACK_SIGNAL = signal.SIGUSR1
"""It makes the process write its stack to the side channel."""

Phase = Literal["importing", "opening", "compiling", "running", "checking", "exiting"]
IMPORTING: Phase = "importing"
COMPILING: Phase = "compiling"
EXITING: Phase = "exiting"
OPENING: Phase = "opening"
"""The phase in which a framework loads its plugin and opens the device."""


def has_begun(phase: str | None) -> bool:
    """Say whether a process had the device open. Before that, no program is to blame."""
    return phase not in (IMPORTING, OPENING)


def is_in_jax(phase: str | None) -> bool:
    """Say whether a process was busy with its program, and not with starting or with NumPy."""
    return has_begun(phase) and phase not in (None, "checking")


StageCause = Literal[
    "abi-mismatch",
    "bad-environment",
    "cases-not-judged",
    "cpu-fallback",
    "miscompile",
    "missing-library",
    "old-system-library",
    "other-python",
    "program-refused",
    "provider-not-loaded",
    "scan-incomplete",
    "version-mismatch",
    "wrong-gpu",
    "wrong-result",
]
"""The causes in the catalogue that stages name themselves."""


class CompileTarget(NamedTuple):
    """A GPU to compile for, in place of a device to run on."""

    name: str
    description: str
    """XLA's GpuTargetConfigProto, as text."""
    is_scanned: bool


@dataclass(frozen=True)
class Order:
    """Which stage to get ready for, on what, and for how long."""

    stage: str
    platform: str
    target: str | None
    imports: list[str]
    """Modules to import before the stage's own."""
    prelude: str
    """Python to run just before the first stage."""
    timeout: float
    exit_timeout: float
    compile_for: CompileTarget | None = None
    """JSON makes a list of it."""
    uses_device: bool = True
    """If not, nothing that the stage does can harm a GPU."""


@dataclass(frozen=True)
class Turn:
    """Which stage to run now."""

    stage: str
    params: dict[str, Any]
    deadline: float
    """In seconds since the epoch."""


@dataclass(frozen=True)
class Report:
    """How the stage's function ended."""

    ok: bool
    details: dict[str, Any] = field(default_factory=dict)
    """Facts for the record."""
    error: str = ""
    cause: str | None = None
    """Set if the stage knows why it failed."""
    named: dict[str, list[str]] = field(default_factory=dict)
    """Details for the cause's advice, such as the libraries that are missing."""
    is_not_offered: bool = False
    """It ended because the build or the device by design lacks what it tests, as `error` says."""


@dataclass(frozen=True)
class ProgramOrder:
    """What hook/sitecustomize.py is to do inside the user's program."""

    stage: str
    platform: str
    target: str | None
    prelude: str
    """Python to run once JAX is imported."""
    folder: str
    """Where to write the notes and the stacks."""
    venv: str
    """The venv in which JAX has to run. Empty for a Python that has none."""
    watches_work: bool
    """Once the folder has a file `show-life`, note the next work that JAX completes."""


@dataclass(frozen=True)
class Note:
    """One thing that a Python process of the user's program has seen."""

    is_main: bool
    """It is the process that the guard started."""
    phase: Phase | None = None
    is_on_device: bool = False
    has_computed: bool = False
    error: str = ""
    cause: StageCause | None = None
