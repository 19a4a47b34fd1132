"""Train a cart to balance a pole, with Brax's PPO on MuJoCo Playground, and say if it learned.

    scripts/run invoke install gfx1151-jax0.11.1 --venv jax-env
    jax-env/bin/python examples/train.py

Checkpoints and the reward curve go into cartpole-1/, and the next run's into cartpole-2/.
A run that was stopped resumes. No file is ever replaced.

The exit status is 0 if it learned, 1 if not, 2 for a bad argument, and 3 if the GPU is unusable.
In a venv that `install` did not build, start it with `rocm-run`, which mends Brax and Playground.
"""

import argparse
import contextlib
import fcntl
import functools
import importlib.util
import io
import itertools
import math
import os
import shlex
import sys
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from brax.envs.wrappers.training import EvalWrapper
from brax.training import acting
from brax.training.acme import running_statistics
from brax.training.agents.ppo import networks
from brax.training.agents.ppo import train as ppo
from matplotlib.figure import Figure
from mujoco_playground import registry, wrapper

EPISODE = 500  # Steps, each with a reward of at most 1.
ACTION_REPEAT = 4
LEARNED = 400  # The reward of an episode that counts as success.
ROUNDS = 6  # Each ends with a checkpoint.
ROUND_STEPS = 102_400
NETWORKS = functools.partial(
    networks.make_ppo_networks,
    policy_hidden_layer_sizes=(32, 32),
    value_hidden_layer_sizes=(64, 64),
)
SETTINGS = {
    "num_envs": 256,
    "batch_size": 32,
    "num_minibatches": 8,
    "num_updates_per_batch": 8,
    "unroll_length": 25,
    "discounting": 0.97,
    "reward_scaling": 0.1,
    "learning_rate": 3e-3,
    "entropy_cost": 1e-2,
    "clipping_epsilon": 0.2,
    "max_grad_norm": 1.0,
}
CHECKPOINTS = f"checkpoint-{'[0-9]' * 6}.npz"
JAXCHECK = f"Test the venv with `jaxcheck --python {shlex.quote(sys.executable)} --suite full`."

Params = Any  # Brax's: the statistics of the observations, the policy, and the value function.
Curve = list[tuple[int, float]]  # At each checkpoint, the steps trained and the reward.


class UntilThePoleFalls(wrapper.Wrapper):  # type: ignore[misc]
    """Playground's episode goes on after a fall, and with some seeds PPO then never learns."""

    def step(self, state: Any, action: Any) -> Any:
        state = self.env.step(state, action)
        has_fallen = state.obs[1] < 0.9  # The cosine of the pole's angle.
        return state.replace(done=jax.numpy.maximum(state.done, has_fallen))


class Agent:
    """The task and the networks, whose parameters the caller keeps."""

    def __init__(self, seed: int) -> None:
        env: Any = UntilThePoleFalls(registry.load("CartpoleBalance"))
        env.reset, env.step = jax.jit(env.reset), jax.jit(env.step)  # JAX reuses their traces.
        self.env, self.seed = env, seed
        self.keys = (jax.random.fold_in(jax.random.PRNGKey(seed), n) for n in itertools.count())
        size = jax.eval_shape(env.reset, jax.random.PRNGKey(0)).obs.size
        nets = NETWORKS(size, env.action_size, running_statistics.normalize)
        self.make_policy = networks.make_inference_fn(nets)
        self.untrained = (
            running_statistics.init_state(np.zeros(size, np.float32)),
            nets.policy_network.init(next(self.keys)),
            nets.value_network.init(next(self.keys)),
        )
        self._play = jax.jit(self._episodes)

    def train(self, params: Params, done: int, rounds: int, after_round: Any) -> None:
        def report(steps: int, _: Any, params: Params) -> None:
            if steps:  # Brax also calls this before it trains.
                after_round(done + steps, params)

        ppo.train(
            self.env,
            wrap_env_fn=wrapper.wrap_for_brax_training,
            episode_length=EPISODE,
            action_repeat=ACTION_REPEAT,
            network_factory=NETWORKS,
            normalize_observations=True,
            restore_params=params,  # Brax cannot restore the optimiser, which starts afresh.
            num_timesteps=rounds * ROUND_STEPS,
            num_evals=rounds + 1,
            run_evals=False,
            policy_params_fn=report,
            seed=self.seed + done,
            max_devices_per_host=1,
            **SETTINGS,
        )

    def play(self, params: Params) -> float:
        """Return the mean reward of 16 new episodes, or NaN if a weight is not finite."""
        params = jax.device_get(params)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params)):
            return math.nan
        return float(self._play(params, next(self.keys)))

    def _episodes(self, params: Params, key: Any) -> Any:
        env = EvalWrapper(wrapper.wrap_for_brax_training(self.env, EPISODE, ACTION_REPEAT))
        policy = self.make_policy(params, deterministic=True)
        state = env.reset(jax.random.split(key, 16))
        state, _ = acting.generate_unroll(env, state, policy, key, EPISODE // ACTION_REPEAT)
        return state.info["eval_metrics"].episode_metrics["reward"].mean()


# Brax's own checkpoints will not do: a resumed run counts from 0 again, and overwrites them.
def save(folder: Path, params: Params, curve: Curve) -> None:
    last = max((int(path.stem[-6:]) for path in folder.glob(CHECKPOINTS)), default=-1)
    archive = io.BytesIO()  # Given a file, NumPy would answer Ctrl-C with half a valid archive.
    np.savez(archive, *jax.tree.leaves(params), curve=curve)
    with (folder / f"checkpoint-{last + 1:06}.npz").open("xb") as file:
        file.write(archive.getvalue())


def load(folder: Path, untrained: Params) -> tuple[Params, Curve]:
    """Return the newest checkpoint that is whole, or else the untrained parameters."""
    leaves, structure = jax.tree.flatten(untrained)
    for path in sorted(folder.glob(CHECKPOINTS), reverse=True):
        try:
            with path.open("rb") as file, np.load(file) as saved:
                curve = [(int(steps), float(reward)) for steps, reward in saved["curve"]]
                arrays = [saved[name] for name in saved.files if name != "curve"]
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            print(f"Skipping {path}, which is not a whole checkpoint.")
            continue
        if list(map(np.shape, arrays)) != list(map(np.shape, leaves)):
            raise FileExistsError(f"{path} holds networks of other sizes")
        return jax.tree.unflatten(structure, arrays), curve
    return untrained, []


def draw(curve: Curve, path: Path) -> None:
    figure = Figure(layout="constrained")  # Without pyplot, it needs no display.
    axes = figure.subplots()
    axes.plot(*zip(*curve, strict=True), marker="o")
    axes.axhline(LEARNED, color="grey", linestyle="--", label="counts as learned")
    axes.set(xlabel="steps trained", ylabel="reward of an episode", ylim=(0, 1.05 * EPISODE))
    axes.legend(loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture)
    with contextlib.suppress(FileExistsError), path.open("xb") as file:
        file.write(picture.getvalue())


def train(agent: Agent, folder: Path) -> None:
    """Do the rounds that the folder lacks."""
    params, curve = load(folder, agent.untrained)

    def checkpoint(steps: int, params: Params) -> None:
        reward = agent.play(params)
        curve.append((steps, reward))
        save(folder, params, curve)
        print(f"{steps:>9,} steps: reward {reward:.0f} of {EPISODE}", flush=True)
        if not math.isfinite(reward):
            raise FloatingPointError

    with contextlib.suppress(FloatingPointError):  # The verdict reports it.
        if not curve:
            checkpoint(0, params)
        elif len(curve) > ROUNDS or not math.isfinite(curve[-1][1]):
            print("This run has ended, so its policy is only judged again.")
            return
        else:
            print(f"Resuming after {curve[-1][0]:,} steps.", flush=True)
        agent.train(params, curve[-1][0], ROUNDS + 1 - len(curve), checkpoint)


def judge(agent: Agent, folder: Path) -> tuple[int, str]:
    """Load the saved policy, draw its curve, and return the exit status and the verdict."""
    params, curve = load(folder, agent.untrained)
    reward = agent.play(params)
    # With all weights 0 the cart stands still. If the pole then stays up, the physics is wrong.
    statistics, policy, value = agent.untrained
    idle = agent.play((statistics, jax.tree.map(np.zeros_like, policy), value))
    picture = folder / f"reward-{curve[-1][0]}.png"
    draw(curve, picture)
    print(f"The reward curve is in {picture}")

    rewards = f"the saved policy earns {reward:.0f} of {EPISODE}, and doing nothing {idle:.0f}"
    if not math.isfinite(reward + idle):
        problem = "the weights or the rewards are not finite"
    elif idle >= LEARNED or round(reward) > EPISODE:
        problem = f"{rewards}, which a sound simulation cannot give"
    elif reward < LEARNED:
        problem = f"{rewards}. It should reach {LEARNED}"
    else:
        return 0, f"It learned: {rewards}."
    return 1, f"It did not learn: {problem}. {JAXCHECK}"


def device_name() -> str:
    """Raises RuntimeError if JAX cannot open its GPU, or has fallen back to the CPU."""
    device = jax.devices()[0]
    named = (jax.config.jax_platforms or "").split(",")[0]
    wants_gpu = named != "cpu" if named else importlib.util.find_spec("jax_plugins")
    if wants_gpu and device.platform == "cpu":
        raise RuntimeError("JAX found only the CPU. To train on that, set JAX_PLATFORMS=cpu.")
    return str(device.device_kind)


def claim(folder: Path) -> None:
    """Make the folder, and lock it until this program ends."""
    if sys.prefix != sys.base_prefix and folder.resolve().is_relative_to(
        Path(sys.prefix).resolve()
    ):
        raise PermissionError(f"{folder} is inside the venv, which should stay as installed")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise FileExistsError(f"{folder} is in use by another run") from None
    except OSError:  # Some clusters' file systems have no locks.
        pass


def main() -> int:
    folders = (Path(f"cartpole-{number}") for number in itertools.count(1))
    unfinished = next(folder for folder in folders if not any(folder.glob("reward-*.png")))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "folder", nargs="?", type=Path, default=unfinished, help="the run to start, resume or judge"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the weights and the episodes")
    args = parser.parse_args()
    try:
        device = device_name()
    except RuntimeError as error:
        print(f"{error}\nThe GPU cannot be used. {JAXCHECK}", file=sys.stderr)
        return 3
    try:
        claim(args.folder)
        print(f"Training on {device}, in {args.folder}. Most of the time is compiling.", flush=True)
        agent = Agent(args.seed)
        train(agent, args.folder)
        status, verdict = judge(agent, args.folder)
    except OSError as error:
        parser.error(f"{error}. Name another folder.")
    except KeyboardInterrupt:
        status, verdict = 130, "\nStopped. Run this again to resume."
    print(verdict)
    return status


if __name__ == "__main__":
    sys.exit(main())
