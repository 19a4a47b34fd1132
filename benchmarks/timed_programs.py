"""The programs that emulation_speed.py times. It runs this in a venv with JAX, on one platform.

usage: timed_programs.py {compile,time} PROGRAM FOLDER

`time` prints its figures for each line of input. The CPU's timer compiles for itself, since XLA
cannot save a sort for the CPU, and leaves the arguments and results for the emulator's. That one
loads what `compile` saved, so no memory of the compiler's counts.
"""

import json
import os
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import serialize_executable

from wheelproof.stages import ppo
from wheelproof.stages.check import Check
from wheelproof.stages.mjx import load_environment

PLATFORM = os.environ["JAX_PLATFORMS"]


def chain_of_products() -> tuple[Callable[..., Any], Any]:
    """Eight products of bf16 matrices, each 1,024 by 1,024."""
    size = 1024
    matrices = np.random.default_rng(0).normal(size=(9, size, size)) / size**0.5

    def chain(x: Any, *others: Any) -> Any:
        for other in others:
            x = x @ other
        return x

    return chain, list(matrices.astype(jnp.bfloat16))


class _Caught(Exception):
    """Carries Brax's update and its arguments out of its training loop."""


def ppo_update() -> tuple[Callable[..., Any], Any]:
    """One update of `ppo_robot` at 2,048 environments. Its first result sums the rollouts up."""
    pmap = jax.pmap

    def catch(function: Any, axis_name: str, **options: Any) -> Any:
        def call(*arguments: Any) -> Any:
            if function.__name__ != "reset":
                raise _Caught(pmap(function, axis_name), arguments)
            if PLATFORM == "cpu":
                return jax.jit(jax.vmap(function))(*arguments)
            shapes = jax.eval_shape(jax.vmap(function), *arguments)
            return jax.tree.map(jnp.zeros_like, shapes)

        return call

    def replicate(tree: Any, devices: Any) -> Any:
        return jax.tree.map(lambda leaf: jnp.stack([leaf]), tree)

    vars(jax).update(pmap=catch, device_put_replicated=replicate)
    ppo._set_trainer_flags()
    check = Check(PLATFORM, phase=lambda phase: None)
    try:
        ppo.train_ppo(check, load_environment(check, ppo.ROBOT), 2048, 3, **ppo._robot_settings())
    except _Caught as caught:
        update, arguments = caught.args
    leaves, tree = jax.tree.flatten(arguments)

    def run(*leaves: Any) -> Any:
        results = update(*jax.tree.unflatten(tree, leaves))
        return [results[0].normalizer_params.std, *jax.tree.leaves(results)]

    return run, leaves


PROGRAMS = {"products": (chain_of_products, 15), "ppo": (ppo_update, 1)}
"""Each with the number of calls whose median is one round's time."""


def compiled_with_arguments(name: str) -> tuple[Any, Any]:
    function, arguments = PROGRAMS[name][0]()
    arguments = jax.device_get(arguments)
    return jax.jit(function).lower(*arguments).compile(), arguments


def save_program(name: str, folder: Path) -> None:
    serialized = serialize_executable.serialize(compiled_with_arguments(name)[0])
    (folder / f"{name}.rocm").write_bytes(pickle.dumps(serialized))


def megabytes(pid: str, figure: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(figure)[2].split()[0]) / 1024


def first_of(results: Any) -> Any:
    return np.asarray(jax.tree.leaves(results)[0], np.float32)


def time_program(name: str, folder: Path) -> None:
    if PLATFORM == "cpu":
        compiled, arguments = compiled_with_arguments(name)
        expected = first_of(compiled(*arguments))
        (folder / f"{name}.values").write_bytes(pickle.dumps((arguments, expected)))
    else:
        jax.jit(jnp.linalg.cholesky).lower(np.eye(1))  # Loads what tracing would have loaded.
        serialized = pickle.loads((folder / f"{name}.rocm").read_bytes())
        compiled = serialize_executable.deserialize_and_load(*serialized)
        arguments, expected = pickle.loads((folder / f"{name}.values").read_bytes())
    sizes = compiled.memory_analysis()
    own = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = megabytes("self", "VmRSS:")
    on_device = jax.block_until_ready(jax.device_put(arguments))

    def call() -> float:
        started = time.perf_counter()
        results = jax.block_until_ready(compiled(*on_device))
        seconds = time.perf_counter() - started
        error = np.linalg.norm(first_of(results) - expected) / np.linalg.norm(expected)
        leaves, results = jax.tree.leaves(results), None
        while leaves:  # One at a time, or the host's copies would count as the emulator's memory.
            if not np.isfinite(np.asarray(leaves.pop())).all():
                sys.exit(f"{name} on {PLATFORM} gives NaN or infinity")
        if not error < 0.02:
            sys.exit(f"{name} on {PLATFORM} is {error:.1%} from the CPU's first result")
        return seconds

    for _ in sys.stdin:
        seconds = statistics.median(call() for _ in range(PROGRAMS[name][1]))
        helpers = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children"))
        figures = {
            "seconds": seconds,
            "own": own / 2**20,
            "growth": megabytes("self", "VmHWM:") - before,
            "helpers": sum(megabytes(pid, "VmHWM:") for pid in helpers.split()),
        }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    {"compile": save_program, "time": time_program}[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
