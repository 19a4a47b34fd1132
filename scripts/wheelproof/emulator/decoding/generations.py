"""The generations of the instruction set."""

import enum


class Generation(enum.Enum):
    """The table has RDNA 3's names. rdna2.py and rdna4.py put the others' statements into those."""

    RDNA2 = "gfx10"
    RDNA3 = "gfx11"
    RDNA4 = "gfx12"


def generation_of(target: str) -> Generation:
    return Generation(target[: len("gfx11")])
