"""What a stage declares about itself. Other code asks these declarations, never a stage's name."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from .check import Check

SUITES = {
    "quick": ("quick",),
    "default": ("quick", "default"),
    "full": ("quick", "default", "full", "defects"),
    "defects": ("defects",),
    "primitives": ("primitives",),
}
"""Each suite, with the suites whose stages it holds."""

Proof = Literal["install", "link", "device"]
"""What a pass shows: that the wheels install, that they link, or that the device computed."""

StageFunction = Callable[[Check], None]


@dataclass(frozen=True)
class Role:
    """What a stage's result means to those who read it."""

    group: str
    """Its column in the matrix."""
    proves: Proof = "device"
    basic: bool = False
    """A set that fails it is of no use, whatever else is wanted of the set."""
    published: bool = True
    """Its result is evidence that other people can use."""
    is_weighed: bool = True
    """If not, its result stays in the record: it has no column, and the advice ignores it."""
    trains: bool = False
    """It tests training, which counts against a set only for those who ask for it."""
    underlies_training: bool = False
    """Training goes wrong where it fails, even if the training stages pass."""
    learner: str = ""
    """What it trains, such as "a cartpole"."""
    conditions: tuple[str, ...] = ()
    """The keys of its details that are part of its result, such as which meshes it used."""
    is_defect: bool = False
    """It looks for one known defect. Every build has some, so it counts against no set."""


@dataclass(frozen=True)
class Stage:
    """A check that runs under the guard."""

    function: StageFunction
    role: Role
    suite: str | None = "quick"
    """The smallest suite that holds it, or None if only wheelproof itself calls for it."""
    needs: tuple[str, ...] = ("devices",)
    """The stages whose failure skips it."""
    imports: tuple[str, ...] = ("jax",)
    """Modules to import before its turn. It is skipped where one is not installed."""
    takes: tuple[str, ...] = ()
    """Facts that it finds in `check.params`: `packages`, and the platform's `rules` or `provider`.
    It is skipped where the platform has none."""
    is_program: bool = False
    """It stands for the user's own program, inside which the function is called."""
    can_compile: bool = True
    """All its programs go through `check.compile` or `check.run`, and none depends on the result
    of another. Otherwise --compile-only skips it."""
    shares_process: bool = False
    """It changes no setting, so it may run in a process in which others have passed."""
    is_library_work: bool = False
    """All that it tests is one operation, which XLA may hand to the vendor's library. If the
    emulator's host has done that, a pass shows nothing of the set."""
    has_cases: bool = False
    """It runs many cases and accounts for each in its details, which are kept however it ends."""
    time_factor: int = 1
    """It gets this many times the time limit, which a healthy build could otherwise hit."""
    upstream: str | None = None
    """For a known defect, the address of its report."""

    @property
    def name(self) -> str:
        if self.role.is_defect:
            return DEFECT_PREFIX + self.function.__name__
        return self.function.__name__

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    @property
    def analysis(self) -> str:
        """For a known defect, the evidence that follows the summary, in Markdown."""
        rest = (inspect.getdoc(self.function) or "").partition("\n\n")[2]
        return rest if self.role.is_defect else ""

    @property
    def group(self) -> str:
        return self.role.group

    @property
    def uses_device(self) -> bool:
        """Whether it opens the device, and so must have it to itself."""
        return self.role.proves == "device"


STAGES: dict[str, Stage] = {}

INSTALL = "install"
"""The first stage of a session. The checker carries it out itself, so it is not in `STAGES`."""
LOAD = "Load"
"""The column of the stages that come before any real work."""
EXTRAS = "Extras"
"""The column of what a set can lack, and still serve everyone who does not ask for it."""
DEFECTS = Role("Defects", is_defect=True)
DEFECT_PREFIX = "defect_"
"""By this a reader knows a defect's result even if its own collection lacks that defect."""


def stage(role: Role | str, **options: Any) -> Callable[[StageFunction], StageFunction]:
    """Register a function as a stage. The first paragraph of its docstring goes into the docs.

    For an ordinary check on the device, `role` is just its column. `options` are fields of `Stage`.
    """

    def register(function: StageFunction) -> StageFunction:
        declared = Stage(function, Role(role) if isinstance(role, str) else role, **options)
        STAGES[declared.name] = declared
        return function

    return register


def defect(upstream: str | None, **options: Any) -> Callable[[StageFunction], StageFunction]:
    """Register a function that fails where a known defect is present.

    Its docstring says in one sentence what goes wrong. `upstream` is the address of the report, or
    None if wheelproof found the defect and no report is known. Further paragraphs of the docstring
    go into the bug report that wheelproof writes.
    """
    return stage(DEFECTS, suite="defects", shares_process=True, upstream=upstream, **options)


def role_of(name: str) -> Role:
    """Return the role of a stage in a record, which another checker or version may have written."""
    if name == INSTALL:
        return Role(LOAD, proves="install")
    if name in STAGES:
        return STAGES[name].role
    if name.startswith(DEFECT_PREFIX):
        return DEFECTS
    return Role("Other")
