"""What a stage works with: run a program on the intended device, and compare its values."""

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .libs import jax, jnp, np
from .protocol import Phase, StageCause

# AMD's GPUs up to CDNA 4 and RDNA 4 but for CDNA 3, and NVIDIA's before Ampere.
# docs/measurements.md gives the sources.
_WITHOUT_TF32 = re.compile(r"gfx(90.|950|1[01]..|120.)|[1-7]\.\d")


class StageFailure(Exception):
    """A failure whose cause the stage knows. `named` carries details into the advice."""

    def __init__(self, cause: StageCause, message: str, **named: list[str]) -> None:
        super().__init__(message)
        self.cause = cause
        self.named = named


class NotOffered(Exception):
    """By design, this build or device lacks what the stage tests. The stage is skipped."""


def is_on(device: Any, platform: str) -> bool:
    # ROCm and CUDA devices both call their platform "gpu".
    if device.platform == "gpu":
        return platform in device.client.platform_version.lower()
    return bool(device.platform.lower() == platform)


def architecture(device: Any) -> str:
    """A GPU's target or compute capability, such as "gfx1151" or "8.6". Empty if it gives none."""
    return str(getattr(device, "compute_capability", "")).split(":")[0]


def _kind(device: Any) -> tuple[str, str]:
    """A device's name, which on AMD may say little, and its architecture."""
    return device.device_kind, architecture(device)


def rounding(dtype: Any, terms: int = 1) -> float:
    """A bound on the error of a sum, relative to the sum of its terms' magnitudes.

    Rounding errors grow with the square root of the number of terms, in whatever order a device
    adds them. The constant allows each term a few units in the last place of its own.
    """
    return float(jnp.finfo(dtype).eps) * float(terms**0.5 + 8)


@dataclass
class Check:
    platform: str
    target: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    phase: Callable[[Phase], None] = print
    details: dict[str, Any] = field(default_factory=dict)
    """Facts for the record."""
    opened: list[Any] = field(default_factory=list)
    send_details: Callable[[dict[str, Any]], None] = print
    """Send facts ahead, for the record of a process that never gives its result."""
    send_hang: Callable[[str, str], None] = print
    """Say what hangs, with its stack. The guard then ends the stage as it does at the deadline."""
    deadline: float = math.inf
    """In seconds since the epoch."""

    def run_stage(self, stage: Callable[["Check"], None], params: dict[str, Any]) -> None:
        """Run a stage's function, with none of the details of any stage before it."""
        self.params, self.details = params, {}
        stage(self)

    def devices(self) -> list[Any]:
        """JAX's default devices, once they are shown to be the intended ones."""
        if not self.opened:
            self.phase("opening")
            self.opened = self.proven(jax.devices())
            self.phase("compiling")
        return self.opened

    def proven(self, found: list[Any]) -> list[Any]:
        """Fail unless these are the intended devices, and return those like the first."""
        if not all(is_on(device, self.platform) for device in found):
            raise StageFailure("cpu-fallback", f"JAX uses {found}, not {self.platform}")
        actual = architecture(found[0])
        comparable = actual.startswith("gfx") and "HSA_OVERRIDE_GFX_VERSION" not in os.environ
        if comparable and self.target not in (None, actual):
            raise StageFailure("wrong-gpu", f"JAX uses a {actual}, not a {self.target}")
        # A second GPU of another kind is not what this run is about.
        return [device for device in found if _kind(device) == _kind(found[0])]

    def may_use_tf32(self) -> bool:
        """Say whether the default precision may round f32 products, as on any unknown GPU."""
        if self.platform == "cpu":
            return False
        return not _WITHOUT_TF32.fullmatch(architecture(self.devices()[0]))

    def in_f64(self) -> Any:
        """Return a context in which JAX keeps 64-bit types, or skip the stage."""
        if self.platform in ("metal", "mps"):
            raise NotOffered("Apple's GPUs have no f64")
        home = jax if hasattr(jax, "enable_x64") else jax.experimental  # In older releases.
        return home.enable_x64(True)

    def compile(
        self,
        function: Any,
        *args: Any,
        precision: str | None = "highest",
        xla_options: dict[str, Any] | None = None,
    ) -> Any:
        """Compile for these shapes. At the default precision, None, a GPU may use TF32."""
        self.devices()
        self.phase("compiling")
        with self.matmul_precision(precision):
            return jax.jit(function).lower(*args).compile(xla_options)

    def matmul_precision(self, precision: str | None) -> Any:
        return jax.default_matmul_precision(precision) if precision else contextlib.nullcontext()

    def naming_the_gpu(self) -> Any:
        """Return a context for Pallas, which asks the default device what to compile for."""
        return contextlib.nullcontext()

    def call(self, compiled: Any, *args: Any) -> Any:
        """Run a compiled program, and return its results as NumPy arrays."""
        self.phase("running")
        return self.fetch(compiled(*args))

    def run(self, function: Any, *args: Any, precision: str | None = "highest") -> Any:
        return self.call(self.compile(function, *args, precision=precision), *args)

    def runs(
        self, function: Any, *args: Any, precision: str | None = "highest", calls: int = 3
    ) -> Iterator[Any]:
        """Compile a program, and give the results of several calls.

        A race shows only in some calls, and a GPU replays a recorded program from its second on.
        """
        compiled = self.compile(function, *args, precision=precision)
        for _ in range(calls):
            yield self.call(compiled, *args)

    @contextlib.contextmanager
    def refusing(self, pattern: str) -> Iterator[None]:
        """Name an error that matches as the defect that it is: the refusal of a valid program."""
        try:
            yield
        except StageFailure:
            raise
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
            if re.search(pattern, text):
                raise StageFailure("program-refused", text) from error
            raise

    @contextlib.contextmanager
    def library_programs(self) -> Iterator[None]:
        """Let a library compile and call programs of its own with `pmap`, and follow its phases."""
        self.devices()
        phase_after: dict[str, Phase] = {
            "/jax/core/compile/jaxpr_to_mlir_module_duration": "compiling",
            "/jax/core/compile/backend_compile_duration": "running",
        }

        def follow(event: str, seconds: float, **labels: Any) -> None:
            if event in phase_after:
                self.phase(phase_after[event])

        jax.monitoring.register_event_duration_secs_listener(follow)
        try:
            yield
        finally:
            phase_after.clear()  # Older versions of JAX cannot remove a listener.

    def fetch(self, results: Any) -> Any:
        """Copy arrays to the host, once they are shown to come from the intended devices."""
        for array in jax.tree.leaves(jax.block_until_ready(results)):
            if not array.devices() <= set(self.devices()):
                raise StageFailure("cpu-fallback", f"a result was computed on {array.devices()}")
        return self.received(jax.device_get(results))

    def received(self, values: Any) -> Any:
        """Every result from a device passes through here on its way to a comparison."""
        self.phase("checking")
        return values

    def close(self, what: str, got: Any, want: Any, tolerance: Any) -> None:
        """Fail unless every element is within `tolerance`, which may differ by element."""
        got, want = np.asarray(got), np.asarray(want)
        if got.shape != want.shape:
            raise StageFailure("wrong-result", f"{what}: shape {got.shape}, not {want.shape}")
        widest = np.complex128 if np.iscomplexobj(want) else np.float64
        with np.errstate(invalid="ignore"):
            wrong = ~(np.abs(got.astype(widest) - want) <= tolerance)  # A NaN is wrong.
        if wrong.any():
            at = np.unravel_index(wrong.argmax(), wrong.shape)
            allowed = np.broadcast_to(tolerance, wrong.shape)[at]
            raise StageFailure(
                "wrong-result",
                f"{what}: {wrong.sum()} of {wrong.size} elements are wrong; at "
                f"{[int(i) for i in at]} got {got[at]}, expected {want[at]} within {allowed:.2g}",
            )

    def equal(self, what: str, got: Any, want: Any) -> None:
        self.close(what, got, want, 0)

    def finite(self, what: str, tree: Any) -> None:
        for path, leaf in jax.tree_util.tree_leaves_with_path(tree):
            if not np.isfinite(leaf).all():
                name = what + jax.tree_util.keystr(path)
                raise StageFailure("wrong-result", f"{name} holds NaN or infinity")
