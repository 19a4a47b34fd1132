"""The checks. They run inside the venv under test, and import nothing else of wheelproof.

Importing a module here registers its stages, in the order in which they run.
"""

# isort: off
from . import link, basics, mjx, rollout, linalg, neural, program  # noqa: F401
from . import sorting, elementary, language, training, ppo, extras  # noqa: F401
from . import onnx_runtime, bench, script, generated, probe, defects, primitives  # noqa: F401
from .frameworks import FRAMEWORKS, JAX, Framework, framework_among
from .registry import DEFECTS, EXTRAS, INSTALL, LOAD, STAGES, SUITES, Role, Stage, role_of

LINK = STAGES["link"]
GENERATED = STAGES["generated"]
SCRIPT = STAGES["script"]
COMMAND = STAGES["command"]
BENCHMARKS = {"step": STAGES["bench_step"], "ppo": STAGES["bench_ppo"]}
"""By the workload that each measures."""

__all__ = [
    "BENCHMARKS",
    "COMMAND",
    "DEFECTS",
    "EXTRAS",
    "FRAMEWORKS",
    "GENERATED",
    "INSTALL",
    "JAX",
    "LINK",
    "LOAD",
    "SCRIPT",
    "STAGES",
    "SUITES",
    "Framework",
    "Role",
    "Stage",
    "framework_among",
    "role_of",
]
