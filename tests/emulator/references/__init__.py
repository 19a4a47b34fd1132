"""What each entry of the emulator's table has to compute, by AMD's pseudocode.

A reference is a function of one lane's sources. It states its own operand types, so that a wrong
heading in the table shows too. notation.py explains how one is written.
"""

from emulator.references import atomics, floats, integers, rdna4, scalars  # noqa: F401
from emulator.references.notation import REFERENCES

__all__ = ["REFERENCES"]
