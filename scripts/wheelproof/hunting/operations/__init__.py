"""The operations of generated programs. Each takes the newest value and choices, and gives a step.

An operation must be exact on whole numbers in any order of evaluation, and have one right result.
"""

from collections.abc import Callable
from typing import NamedTuple

from wheelproof.hunting.choices import Choices
from wheelproof.hunting.operations import arithmetic, indexing, layout, windows
from wheelproof.hunting.values import Step, Value


class Operation(NamedTuple):
    """One kind of step."""

    function: Callable[[Value, Choices], Step]
    weight: int
    """How often it is drawn."""
    is_incidental: bool = False
    """Compilers fuse it into its neighbours, so it says little about which defect was met."""


_ALL = (
    Operation(arithmetic.unary, 5, is_incidental=True),
    Operation(arithmetic.binary, 7, is_incidental=True),
    Operation(arithmetic.select, 1, is_incidental=True),
    Operation(arithmetic.reduce, 5),
    Operation(arithmetic.dot, 7),
    Operation(arithmetic.cross, 3),
    Operation(arithmetic.cumsum, 1),
    Operation(arithmetic.sort, 1),
    Operation(layout.broadcast, 5),
    Operation(layout.reshape, 4, is_incidental=True),
    Operation(layout.transpose, 3, is_incidental=True),
    Operation(layout.reverse, 1),
    Operation(layout.static_slice, 2),
    Operation(layout.pad, 2),
    Operation(layout.concatenate, 4),
    Operation(indexing.dynamic_slice, 4),
    Operation(indexing.dynamic_update, 4),
    Operation(indexing.gather, 2),
    Operation(indexing.scatter, 2),
    Operation(windows.window, 5),
    Operation(windows.convolution, 6),
)
OPERATIONS = {operation.function.__name__: operation for operation in _ALL}
