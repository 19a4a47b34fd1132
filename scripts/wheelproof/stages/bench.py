"""Throughput. These measure, and check only the device and that the values stay finite."""

import itertools
import time
from dataclasses import replace
from typing import Any

from .check import Check
from .libs import jax, np
from .mjx import load_environment, random_keys
from .ppo import PPO_IMPORTS, UNROLL, train_ppo
from .reference import normal
from .registry import Role, stage

ROUNDS = 5
BENCH = Role("Bench", published=False, conditions=("meshes",))


@stage(BENCH, suite=None, imports=("jax", "mujoco_playground"), can_compile=False)
def bench_step(check: Check) -> None:
    """Environment steps a second of `jit(vmap(step))`, in several rounds."""
    count, steps = check.params["environments"], check.params["steps"]
    env = load_environment(check, check.params["env"])
    action = jax.device_put(np.tanh(normal(count, env.action_size)) / 2)
    step = jax.jit(jax.vmap(env.step))
    started = time.perf_counter()
    state = jax.jit(jax.vmap(env.reset))(random_keys(count))
    # A step returns other weak types than a reset, so the second call compiles again.
    state = jax.block_until_ready(step(step(state, action), action))
    check.details["compile_seconds"] = time.perf_counter() - started
    check.phase("running")
    rates = []
    rounds = min(ROUNDS, steps)
    for length in (len(range(first, steps, rounds)) for first in range(rounds)):
        started = time.perf_counter()
        for _ in range(length):
            state = step(state, action)
        jax.block_until_ready(state)
        rates.append(count * length / (time.perf_counter() - started))
    check.finite("qpos", check.fetch(state.data.qpos))
    check.details["rates"] = rates


@stage(replace(BENCH, trains=True), suite=None, imports=PPO_IMPORTS, can_compile=False)
def bench_ppo(check: Check) -> None:
    """Environment steps a second of Brax's PPO, one update a round."""
    count = check.params["environments"]
    env = load_environment(check, check.params["env"])
    warm_up = 2
    ends = [time.perf_counter()]

    def tick(step: int, make_policy: Any, params: Any) -> None:
        if step:
            jax.block_until_ready(params)
            ends.append(time.perf_counter())
            check.phase("running" if len(ends) > warm_up else "compiling")

    updates = warm_up + ROUNDS
    params = train_ppo(check, env, count, updates, num_evals=updates + 1, policy_params_fn=tick)[1]
    check.finite("parameters", check.fetch(params))
    check.details["compile_seconds"] = ends[warm_up] - ends[0]
    check.details["rates"] = [
        count * UNROLL / (b - a) for a, b in itertools.pairwise(ends[warm_up:])
    ]
