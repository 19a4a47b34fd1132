"""A stand-in for ROCm and one GPU, on which the real plugin runs. hip.c lists its switches."""

from pathlib import Path

from wheelproof.compiling.stand_ins import HIP

_HERE = Path(__file__).parent

SOURCES = {HIP: _HERE / "hip.c", "librocblas": _HERE / "blas.c", "libhipblaslt": _HERE / "blas.c"}

# Files for site-packages, with which every interpreter of the venv imports driver.py at its start.
DRIVER_FILES = {
    "stand_in_driver.py": (_HERE / "driver.py").read_bytes(),
    "stand_in_driver.pth": b"import stand_in_driver\n",
}
