"""Reinforcement learning from end to end, as Playground's own examples do it."""

import contextlib
import functools
import os
from typing import Any

from .check import Check, StageFailure, rounding
from .libs import brax_networks, brax_ppo, jax, jnp, locomotion_params, np, playground
from .mjx import load_environment
from .reference import normal
from .registry import Role, stage

PPO_IMPORTS = ("jax", "mujoco_playground", "brax.training.agents.ppo.train")
UNROLL = 10
MINIBATCHES = 4

ROBOT = "Op3Joystick"
ROBOT_SIZES = (128, 2048)
ROBOT_UPDATES = 3
TRAINER_XLA_FLAGS = "--xla_gpu_triton_gemm_any=True"


def train_ppo(check: Check, env: Any, environments: int, updates: int, **options: Any) -> Any:
    """Run Brax's PPO. Each update takes one unroll, of `UNROLL` steps unless the options say
    otherwise, from each environment."""
    settings = {
        "max_devices_per_host": len(check.devices()),
        "num_minibatches": MINIBATCHES,
        "unroll_length": UNROLL,
        "episode_length": 100,
        "learning_rate": 1e-3,
        "normalize_observations": True,
        **options,
    }
    return brax_ppo.train(
        env,
        wrap_env_fn=playground.wrapper.wrap_for_brax_training,
        num_timesteps=environments * settings["unroll_length"] * updates,
        num_envs=environments,
        batch_size=environments // settings["num_minibatches"],
        run_evals=False,
        **settings,
    )


@stage(
    Role("PPO", trains=True, learner="a cartpole"),
    suite="full",
    imports=PPO_IMPORTS,
    can_compile=False,
)
def ppo(check: Check) -> None:
    """20 updates of Brax's PPO on Playground's `CartpoleBalance`. Every step is counted, the
    weights move and stay finite, and the trained policy's actions match NumPy's.

    The weights themselves have no reference: training is chaotic, so healthy devices diverge.
    """
    env = load_environment(check, "CartpoleBalance")
    environments, updates = 64 * len(check.devices()), 20
    snapshots = []

    def keep(step: int, make_policy: Any, params: Any) -> None:
        snapshots.append(jax.device_get(params))
        # Otherwise a NaN would end in an assertion of Brax's, which gives no reason.
        check.finite("parameters", snapshots[-1])
        check.phase("running")

    make_policy, params, _ = train_ppo(check, env, environments, updates, policy_params_fn=keep)
    trained = check.fetch(params)
    _check_training(check, snapshots[0], trained, environments * UNROLL * updates)
    _check_actions(check, make_policy, trained, env.action_size)


@stage(
    Role("PPO", trains=True, learner="a legged robot", conditions=("meshes",)),
    suite="full",
    imports=PPO_IMPORTS,
    time_factor=4,
)
def ppo_robot(check: Check) -> None:
    """Three updates of Brax's PPO on Playground's `Op3Joystick`, at 128 and at 2,048 environments,
    with the flags, networks and settings of Playground's trainer. The checks are those of `ppo`,
    and the losses must be finite.

    Such training is reported to crash at both sizes on gfx1151, and to give NaN on gfx1201 unless
    command buffers are off. This stage has not been shown to trigger either. Its updates are
    smaller than Playground's, so it is `sort` that makes the shuffle of 8,192.
    """
    _set_trainer_flags()
    env = load_environment(check, ROBOT)
    with check.library_programs():
        if not hasattr(jax, "device_put_replicated"):
            # If Brax still calls it, let that fail now, and not after the robot's long compile.
            train_ppo(check, _EmptyEnvironment(), 4, updates=1, max_devices_per_host=1)
    for environments in ROBOT_SIZES:
        # After a crash or any other error, the last size named is the one that failed.
        print(f"training with {environments} environments", flush=True)
        check.details.setdefault("environments", []).append(environments)
        try:
            _train_robot(check, env, environments)
        except StageFailure as failure:
            message = f"with {environments} environments: {failure}"
            raise StageFailure(failure.cause, message, **failure.named) from None


def _set_trainer_flags() -> None:
    """Set what Playground's `train-jax-ppo` sets. JAX reads it when it first opens a device."""
    # Of two values for a flag the later wins, so the user's and a workaround's come last.
    os.environ["XLA_FLAGS"] = f"{TRAINER_XLA_FLAGS} {os.environ.get('XLA_FLAGS', '')}".strip()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(f"XLA_FLAGS={os.environ['XLA_FLAGS']}", flush=True)


class _EmptyEnvironment:
    """An environment in which nothing happens, and which takes no time to compile."""

    action_size = 1

    def reset(self, key: Any) -> Any:
        zero = jnp.zeros(())
        return playground.State(None, jnp.zeros(1), reward=zero, done=zero, metrics={}, info={})

    def step(self, state: Any, action: Any) -> Any:
        return state


def _robot_settings() -> dict[str, Any]:
    """Return Playground's settings for the robot, less those that make training long."""
    settings: dict[str, Any] = locomotion_params.brax_ppo_config(ROBOT).to_dict()
    for name in ("num_timesteps", "num_envs", "batch_size"):
        del settings[name]
    networks = functools.partial(brax_networks.make_ppo_networks, **settings["network_factory"])
    return settings | {
        "network_factory": networks,
        "num_evals": ROBOT_UPDATES + 1,  # Each update is then a call of its own.
        "num_resets_per_eval": 0,  # A later reset is another program, as slow to compile.
        "eval_env": _EmptyEnvironment(),  # Brax compiles its reset even if it never evaluates.
        "max_devices_per_host": 1,  # The sizes are those that one GPU is given.
    }


class _Trained(Exception):
    """Ends Brax's training after the last update.

    All that Brax has left to do is to assert what a NaN, or a run that only compiles, makes false.
    """


def _train_robot(check: Check, env: Any, environments: int) -> None:
    """Train at one size, and check each update and the policy that results."""
    settings = _robot_settings()
    snapshots, policy_makers = [], []

    def keep(step: int, make_policy: Any, params: Any) -> None:
        policy_makers.append(make_policy)
        snapshots.append(check.fetch(params))

    def check_update(step: int, metrics: Any) -> None:
        update = len(snapshots) - 1
        losses = {name: value for name, value in metrics.items() if name.endswith("loss")}
        check.finite(f"after update {update}, losses", check.fetch(losses))
        steps = environments * settings["unroll_length"] * update
        _check_training(check, snapshots[-2], snapshots[-1], steps)
        if update == ROBOT_UPDATES:
            raise _Trained
        check.phase("running")

    callbacks = {"policy_params_fn": keep, "progress_fn": check_update}
    with check.library_programs(), contextlib.suppress(_Trained):
        train_ppo(check, env, environments, ROBOT_UPDATES, **settings, **callbacks)
    check.equal("updates", len(snapshots) - 1, ROBOT_UPDATES)
    _check_actions(check, policy_makers[-1], snapshots[-1], env.action_size)


def _check_training(check: Check, before: Any, after: Any, steps: int) -> None:
    """Check that the parameters are finite, count every step, and have moved in every layer."""
    statistics, policy, value = after
    check.finite("parameters", {"normaliser": statistics, "policy": policy, "value": value})
    counted = getattr(statistics.count, "lo", statistics.count)
    check.equal("observations counted", counted, steps)
    unchanged = jax.tree.leaves(jax.tree.map(np.array_equal, before[1], policy))
    check.equal("arrays of the policy that training left unchanged", sum(unchanged), 0)


def _check_actions(check: Check, make_policy: Any, params: Any, action_size: int) -> None:
    """Compare a trained policy's actions with those that NumPy computes from its weights."""

    def act(params: Any, x: Any) -> Any:
        return make_policy(params, deterministic=True)(x, jax.random.PRNGKey(0))[0]

    statistics, policy, _ = params
    observations = statistics.mean + statistics.std * normal(256, len(statistics.mean))
    got = check.run(act, params, observations)
    with np.errstate(invalid="ignore"):  # The deviations are zeros where nothing has run.
        x = (observations.astype(np.float64) - statistics.mean) / statistics.std
    *hidden, last = (layer for _, layer in sorted(policy["params"].items()))
    for layer in hidden:
        x = x @ layer["kernel"] + layer["bias"]
        x /= 1 + np.exp(-x)  # Swish, Brax's default.
    want = np.tanh(x @ last["kernel"] + last["bias"])[:, :action_size]
    width = len(last["kernel"])
    check.close("actions", got, want, 32 * len(hidden) * rounding(np.float32, width))
