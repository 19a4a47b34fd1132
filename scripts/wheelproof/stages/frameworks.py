"""The frameworks that the stages test, one entry each."""

from collections.abc import Iterable
from dataclasses import dataclass

from .registry import STAGES, Stage


@dataclass(frozen=True)
class Framework:
    """A library that computes on a device."""

    name: str
    """The name of its main package and of its module."""
    title: str
    variants: tuple[str, ...]
    """How the names of other packages that bring it begin."""
    opening_stage: str
    """The stage that shows that it reaches the device."""
    probe: str
    """The least that shows whether the device answers again after a fault."""
    workload_stage: str | None = None
    """The stage that is most like its users' work. Of equal sets, one that passed it is advised."""
    is_named_with_version: bool = False
    """The names of its sets carry its version, as in cpu-jax0.11.1."""

    @property
    def stages(self) -> list[Stage]:
        """The stages that test it, in the order in which they run."""
        return [stage for stage in STAGES.values() if self.name in stage.imports]

    @property
    def basics(self) -> list[str]:
        """The stages without which a set is of no use."""
        return [stage.name for stage in self.stages if stage.role.basic]

    def is_among(self, packages: Iterable[str]) -> bool:
        """Say whether one of these packages, by its canonical name, is this framework."""
        return any(name == self.name or name.startswith(self.variants) for name in packages)


JAX = Framework(
    "jax",
    "JAX",
    variants=(),
    opening_stage="devices",
    probe="probe",
    workload_stage="mjx_step",
    is_named_with_version=True,
)
ONNX_RUNTIME = Framework(
    "onnxruntime",
    "ONNX Runtime",
    variants=("onnxruntime",),
    opening_stage="ort_provider",
    probe="ort_provider",
)
FRAMEWORKS = (JAX, ONNX_RUNTIME)


def framework_among(packages: Iterable[str]) -> Framework:
    """Return the first framework among these packages; else JAX, which others may draw in."""
    names = list(packages)
    for framework in FRAMEWORKS:
        if framework.is_among(names):
            return framework
    return JAX
