"""Run a Radeon's machine code on the CPU, under the real ROCm plugin.

The plugin loads stand-ins for ROCm's libraries (environment.py), which pass its calls to one C
library (native/, built by build.py). That has a helper process decode each kernel (decoding/), and
interprets it with handlers that are generated from a table (instructions/). A second helper does
the work of AMD's libraries (libraries/).

In native/:

- hip_*.c are HIP's device, memory, streams, modules, launches and graphs. Work is done by the time
  that its call returns.
- launch.c, group.c and threads.c spread workgroups over the cores, or single waves if those
  have nothing to do with one another. order.h shuffles both.
- access.c, control.c, lanes.c and wmma.c are the instructions that the table cannot express.
  simd.h moves all lanes at once.
- mishap.c runs a workgroup again after a fault, with other values in its unwritten registers, to
  learn whether the address came from one.
- rocblas.c, hipblaslt.c and solvers.c are the host's versions of the library calls that XLA makes
  most. libraries.c passes the others on.
- stop.c ends a stage with a message, which messages.py reads. start_up/locating.py adds the line
  of Python.
"""

TARGETS = (
    "gfx1030",
    *("gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    *("gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    *("gfx1200", "gfx1201"),
)
"""RDNA 2, 3, 3.5 and 4."""
