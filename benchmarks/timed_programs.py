"""The programs that emulation_speed.py times. It runs this in a venv with JAX, on one platform.

usage: timed_programs.py {compile,time} PROGRAM FOLDER

The CPU compiles first, and leaves the arguments and the results for both. The timer is a process
of its own, so that no memory of the compiler's counts.
"""

import json
import os
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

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
    """One update of `ppo_robot` at 2,048 environments. It returns the policy's normaliser."""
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


class Program(NamedTuple):
    make: Callable[[], tuple[Callable[..., Any], Any]]
    calls: int
    """After one call that is not timed, unless there is only one."""


PROGRAMS = {"products": Program(chain_of_products, 9), "ppo": Program(ppo_update, 1)}


def compile_program(name: str, folder: Path) -> None:
    function, arguments = PROGRAMS[name].make()
    arguments = jax.device_get(arguments)
    compiled = jax.jit(function).lower(*arguments).compile()
    if PLATFORM == "cpu":
        expected = np.asarray(jax.tree.leaves(compiled(*arguments))[0], np.float32)
        (folder / f"{name}.values").write_bytes(pickle.dumps((arguments, expected)))
    serialized = serialize_executable.serialize(compiled)
    (folder / f"{name}.{PLATFORM}").write_bytes(pickle.dumps(serialized))


def peak_megabytes() -> float:
    """Of this process, and of the emulator's helpers, which are its children."""
    children = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children"))
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in ["self", *children.split()]]
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024


def time_program(name: str, folder: Path) -> dict[str, float]:
    jnp.linalg.cholesky(jnp.eye(1))  # Loads the libraries that tracing would have loaded.
    serialized = pickle.loads((folder / f"{name}.{PLATFORM}").read_bytes())
    compiled = serialize_executable.deserialize_and_load(*serialized)
    arguments, expected = pickle.loads((folder / f"{name}.values").read_bytes())
    arguments = jax.block_until_ready(jax.device_put(arguments))
    seconds = []
    for _ in range(PROGRAMS[name].calls):
        started = time.perf_counter()
        results = jax.block_until_ready(compiled(*arguments))
        seconds.append(time.perf_counter() - started)
    got = np.asarray(jax.tree.leaves(results)[0], np.float32)
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    if not error < 0.02:
        sys.exit(f"{name} on {PLATFORM} is {error:.1%} from the CPU's result")
    return {"seconds": statistics.median(seconds), "megabytes": peak_megabytes(), "error": float(error)}


if __name__ == "__main__":
    action = {"compile": compile_program, "time": time_program}[sys.argv[1]]
    print(json.dumps(action(sys.argv[2], Path(sys.argv[3]))))
