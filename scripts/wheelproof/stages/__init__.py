"""The checks. They run inside the venv under test, and import nothing else of wheelproof.

Importing a module here registers its stages, in the order in which they run.
"""

# isort: off
from . import link, basics, mjx, matmul, linalg, neural, program  # noqa: F401
from . import training, ppo, onnx_runtime, bench, script  # noqa: F401
from .registry import STAGES, SUITES, Stage

__all__ = ["STAGES", "SUITES", "Stage"]
