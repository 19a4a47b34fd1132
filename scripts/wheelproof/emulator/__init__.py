"""Run a Radeon's machine code on the CPU, under the real ROCm plugin. docs/emulation.md has a map.

The plugin loads stand-ins for ROCm's libraries (environment.py), which pass its calls to one C
library (native/, built by build.py). That has a helper process decode each kernel (decoding/), and
interprets it with handlers that are generated from a table (instructions/).
"""

TARGETS = (
    *("gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    *("gfx1150", "gfx1151", "gfx1152", "gfx1153"),
)
"""RDNA 3 and 3.5."""
