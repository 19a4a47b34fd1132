"""What a stage declares about itself."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from .check import Check

SUITES = ("quick", "default", "full")
"""Each suite holds the ones before it."""

StageFunction = Callable[[Check], None]


@dataclass(frozen=True)
class Stage:
    function: StageFunction
    group: str
    suite: str | None
    needs: tuple[str, ...]
    imports: tuple[str, ...]
    uses_device: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())


STAGES: dict[str, Stage] = {}


def stage(
    group: str,
    *,
    suite: str | None = "quick",
    needs: tuple[str, ...] = ("devices",),
    imports: tuple[str, ...] = ("jax",),
    uses_device: bool = True,
) -> Callable[[StageFunction], StageFunction]:
    """Register a function as a stage. The first paragraph of its docstring goes into the docs.

    group: its column in the matrix.
    suite: the smallest suite that holds it, or None if only wheelproof itself calls for it.
    needs: stages whose failure skips it.
    imports: modules to import before its turn. It is skipped where one is not installed.
    """

    def register(function: StageFunction) -> StageFunction:
        STAGES[function.__name__] = Stage(function, group, suite, needs, imports, uses_device)
        return function

    return register
