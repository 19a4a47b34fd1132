"""Train a cart to balance a pole, with Brax's PPO on MuJoCo Playground.

    scripts/run invoke install gfx1151-jax0.11.1 --venv jax-env
    JAX_PLATFORMS=rocm,cpu jax-env/bin/python examples/train.py

Naming the platform makes JAX fail, rather than fall back to the CPU, if the GPU is not usable.
In a venv that `install` did not build, start it with `rocm-run`, which mends Brax and Playground.
"""

import functools
from collections.abc import Mapping

import jax
from brax.training.agents.ppo import networks
from brax.training.agents.ppo import train as ppo
from mujoco_playground import registry, wrapper

EPISODE = 500


def report(step: int, metrics: Mapping[str, float]) -> None:
    print(f"{step:>9,} steps: reward {metrics['eval/episode_reward']:.0f} of {EPISODE}", flush=True)


print("Training on", jax.devices())
ppo.train(
    registry.load("CartpoleBalance"),
    wrap_env_fn=wrapper.wrap_for_brax_training,
    network_factory=functools.partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=(32, 32),
        value_hidden_layer_sizes=(64, 64),
    ),
    num_timesteps=2_000_000,
    num_envs=256,
    batch_size=32,
    num_minibatches=8,
    num_updates_per_batch=8,
    unroll_length=25,
    episode_length=EPISODE,
    action_repeat=4,
    discounting=0.97,
    learning_rate=3e-3,
    entropy_cost=1e-2,
    normalize_observations=True,
    num_evals=6,
    num_eval_envs=16,
    deterministic_eval=True,
    progress_fn=report,
)
