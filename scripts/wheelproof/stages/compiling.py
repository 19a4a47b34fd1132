"""Take a stage through its programs with no device: compile each one, scan it, and run nothing.

The stage goes on with zeros for results, and its comparisons are off. So it is written only once.
"""

import contextlib
import importlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from .check import Check, StageFailure
from .libs import jax, jnp, np
from .poison import Scan
from .protocol import CompileTarget

# The parts of an optimised program for which XLA generates kernels, rather than call a library.
_GENERATED = re.compile(r"kind=k(Loop|Input)|__triton")


class CompilingCheck(Check):
    """A check that compiles for a described GPU."""

    def __init__(self, compile_for: CompileTarget, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._compile_for = compile_for
        self._scan = Scan()
        self._programs: set[str] = set()
        self._kept = Path(tempfile.mkdtemp(dir=".")).absolute()

    def run_stage(self, stage: Callable[[Check], None], params: dict[str, Any]) -> None:
        """Run the stage's function. One that compiles nothing has shown nothing."""
        self._scan = Scan()
        super().run_stage(stage, params)
        if "programs" not in self.details:
            raise StageFailure("scan-incomplete", "the stage compiled no program")

    def devices(self) -> list[Any]:
        """Return the described GPU, once the plugin has compiled a trivial program for it."""
        if not self.opened:
            self.phase("opening")
            os.environ["TMPDIR"] = str(self._kept)  # Where XLA keeps its IR, if told to.
            jax.config.update("jax_enable_compilation_cache", False)  # A hit would leave no IR.
            _load_plugins()
            topologies = importlib.import_module("jax.experimental.topologies")
            self.opened = topologies.get_topology_desc(
                self._compile_for.name,
                self.platform,
                target_config=self._compile_for.description,
                topology="1x1x1",
            ).devices
            # If this fails, it is the compiler's surroundings that are wrong, not a stage.
            self._scan_into(Scan(), self._lower(jnp.sin, np.zeros(8, np.float32)).compile())
            self.phase("compiling")
        return self.opened

    def compile(
        self,
        function: Any,
        *args: Any,
        precision: str | None = "highest",
        xla_options: dict[str, Any] | None = None,
    ) -> Any:
        """Compile for these shapes and scan the result. Return a function that gives zeros."""
        self.devices()
        self.phase("compiling")
        with self.matmul_precision(precision):
            lowered = self._lower(function, *args)
            compiled = lowered.compile(xla_options)
        self.details["programs"] = self.details.get("programs", 0) + 1
        self.phase("checking")
        self._scan_into(self._scan, compiled)
        return lambda *_: jax.tree.map(lambda out: np.zeros(out.shape, out.dtype), lowered.out_info)

    def naming_the_gpu(self) -> Any:
        """Tell Pallas which GPU to compile for. From JAX 0.11 on, it would ask the CPU."""
        if jax.__version_info__ < (0, 11):
            return super().naming_the_gpu()
        # It knows AMD's GPUs by their targets, and NVIDIA's by their models.
        kind = self._compile_for.name if self.platform == "rocm" else self.devices()[0].device_kind
        gpu = jax.sharding.AbstractDevice(kind, None, self.platform)
        return jax.sharding.use_abstract_mesh(
            jax.sharding.AbstractMesh((), (), abstract_device=gpu)
        )

    def call(self, compiled: Any, *args: Any) -> Any:
        """Return zeros in the shape of the program's results."""
        return compiled(*args)

    @contextlib.contextmanager
    def library_programs(self) -> Iterator[None]:
        """Compile each program that a library calls through `pmap`, and give it zeros back."""
        real_pmap = jax.pmap

        def pmap(function: Any, axis_name: str, **options: Any) -> Any:
            mapped = real_pmap(function, axis_name, devices=self.devices(), **options)
            compiled = None

            def call(*args: Any) -> Any:
                nonlocal compiled
                compiled = compiled or self.compile(mapped, *args, precision=None)
                return jax.device_put(compiled(*args))

            return call

        def replicate(tree: Any, devices: list[Any]) -> Any:
            return jax.tree.map(lambda leaf: jnp.stack([leaf] * len(devices)), tree)

        self.devices()
        # Whether JAX still has `device_put_replicated` says nothing about its compiler.
        with mock.patch.multiple("jax", pmap=pmap, device_put_replicated=replicate, create=True):
            yield

    def fetch(self, results: Any) -> Any:
        return results

    def close(self, what: str, got: Any, want: Any, tolerance: Any) -> None:
        """Compare nothing, since nothing was computed."""

    def _lower(self, function: Any, *args: Any) -> Any:
        on_the_gpu = jax.sharding.SingleDeviceSharding(self.opened[0])

        def placed(shape: Any) -> Any:
            return jax.ShapeDtypeStruct(
                shape.shape, shape.dtype, sharding=on_the_gpu, weak_type=shape.weak_type
            )

        shapes = jax.eval_shape(lambda *same: same, *args)
        return jax.jit(function).lower(*jax.tree.map(placed, shapes))

    def _scan_into(self, scan: Scan, compiled: Any) -> None:
        """Scan the IR that compiling has left, and fail unless all of it is clean."""
        if not self._compile_for.is_scanned:
            return
        seen_before = scan.kernels
        for path in sorted(self._kept.glob("*_opt.ll")):
            scan.add(path.read_text(errors="replace"))
            path.unlink()
        self.details["kernels_scanned"] = self._scan.kernels
        if scan.miscompiled:
            names = list(dict.fromkeys(scan.miscompiled))
            raise StageFailure(
                "miscompile",
                f"{', '.join(names)}: some lanes load or store with an undefined value "
                f"({len(scan.miscompiled)} of {scan.kernels} kernels)",
                kernel=names,
            )
        if scan.unfinished:
            where = ", ".join(dict.fromkeys(scan.unfinished))
            raise StageFailure(
                "scan-incomplete", f"the scan could not follow every path in {where}"
            )
        # A program that was compiled before comes from a cache, which leaves no IR.
        program = compiled.as_text()
        is_new = program not in self._programs
        self._programs.add(program)
        if scan.kernels == seen_before and is_new and _GENERATED.search(program):
            raise StageFailure("scan-incomplete", "the plugin left no optimised IR of its kernels")


def _load_plugins() -> None:
    """Have JAX load its plugins. ROCm's does not where it counts no GPU, except under WSL."""
    exists = os.path.exists
    with mock.patch("os.path.exists", lambda path: path == "/dev/dxg" or exists(path)):
        jax.devices()
