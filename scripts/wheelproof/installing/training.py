"""The command that shows a new venv training."""

import shlex
from collections.abc import Mapping

FULL_TRAINING = "train-jax-ppo --env_name CartpoleBalance --num_videos 0"
"""With Playground's own sizes, 60 million steps."""

_TRAINER = [
    "train-jax-ppo --env_name CartpoleBalance --num_timesteps 500000 --num_evals 4",
    "--num_envs 128 --batch_size 16 --num_minibatches 8 --num_updates_per_batch 4",
    "--unroll_length 10 --action_repeat 4 --discounting 0.97 --learning_rate 3e-3",
    # A video needs OpenGL and ffmpeg, and without them the trainer fails after all its work.
    "--num_videos 0",
]
"""Playground's own trainer, on a task that needs no meshes, in a size that a CPU can finish."""


def training_command(variables: Mapping[str, str]) -> str:
    """Return the command for a shell in which the venv is active, with these variables for it."""
    lines = list(_TRAINER)
    if variables:
        lines.insert(0, " ".join(f"{name}={shlex.quote(v)}" for name, v in variables.items()))
    return " \\\n    ".join(lines)
