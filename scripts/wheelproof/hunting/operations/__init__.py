"""The operations of generated programs. Each takes the newest value and choices, and gives a step.

An operation must be exact on whole numbers in any order of evaluation, and have one right result.
"""

from wheelproof.hunting.operations import arithmetic, indexing, layout, windows

_ALL = (
    arithmetic.unary,
    arithmetic.binary,
    arithmetic.select,
    arithmetic.reduce,
    arithmetic.dot,
    arithmetic.cross,
    arithmetic.cumsum,
    arithmetic.sort,
    layout.broadcast,
    layout.reshape,
    layout.transpose,
    layout.reverse,
    layout.static_slice,
    layout.pad,
    layout.concatenate,
    indexing.dynamic_slice,
    indexing.dynamic_update,
    indexing.gather,
    indexing.scatter,
    windows.window,
    windows.convolution,
)
OPERATIONS = {function.__name__: function for function in _ALL}
INCIDENTAL = {"unary", "binary", "select", "reshape", "transpose"}
"""Compilers fuse these into their neighbours, so they say little about which defect was met."""
