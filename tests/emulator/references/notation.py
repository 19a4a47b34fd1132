"""How a reference is written.

    define("v_add_co_u32", "u32 mask <- u32 u32", lambda a, b: (a + b, a + b >= 2**32))

An integer source is a Python int, and an integer result is cut to its width. A float source is a
NumPy scalar of its width, and a float result is rounded to its width. `mask` is the lane's bit of a
scalar register, and `f16x2` a pair of halves. The assembly leaves out `scc`, `vcc`, `exec` and
`lane`. A result of None is one that AMD does not define, or that another test checks.
"""

from collections.abc import Callable
from dataclasses import dataclass

from emulator.harness.assembler import TARGET


@dataclass(frozen=True)
class Reference:
    results: list[str]
    sources: list[str]
    compute: Callable
    text: str
    """The assembly, in which {0} is the first operand, and {all} is all of them."""
    ulps: int
    """How far a float may be from the correctly rounded result."""
    target: str = TARGET


REFERENCES = {}


def define(names, signature, compute, *, text=None, ulps=0, target=TARGET):
    results, sources = (side.split() for side in signature.split("<-"))
    for name in names.split():
        assert name not in REFERENCES, name
        mnemonic, _, modifier = name.partition(".")
        spelling = text or f"{mnemonic} {{all}} {modifier}"
        REFERENCES[name] = Reference(results, sources, compute, spelling, ulps, target)


def width(type_):
    return 32 if type_ == "f16x2" or not type_[1:].isdigit() else int(type_[1:])


def limits(type_):
    half = 2 ** (width(type_) - 1)
    return (-half, half - 1) if type_.startswith("i") else (0, 2 * half - 1)


def saturate(value, type_):
    low, high = limits(type_)
    return sorted([low, value, high])[1]


def field(value, first, count):
    return value // 2**first % 2**count


def signed_field(value, first, count):
    bits = field(value, first, count)
    return bits - 2**count if count and bits >= 2 ** (count - 1) else bits


def digits(value, count):
    """Return the lowest binary digits of a value as text, the highest first."""
    return format(value % 2**count, f"0{count}b")
