"""Reinforcement learning from end to end, as Playground's own examples do it."""

from typing import Any

from .check import Check, StageFailure, rounding
from .inputs import normal
from .libs import brax_ppo, jax, np, playground
from .registry import Role, stage
from .robot import load_environment

PPO_IMPORTS = ("jax", "mujoco_playground", "brax.training.agents.ppo.train")
UNROLL = 10
MINIBATCHES = 4


def train_ppo(check: Check, env: Any, environments: int, updates: int, **options: Any) -> Any:
    """Run Brax's PPO. Each update takes `environments * UNROLL` environment steps."""
    return brax_ppo.train(
        env,
        wrap_env_fn=playground.wrapper.wrap_for_brax_training,
        num_timesteps=environments * UNROLL * updates,
        max_devices_per_host=len(check.devices()),
        num_envs=environments,
        batch_size=environments // MINIBATCHES,
        num_minibatches=MINIBATCHES,
        unroll_length=UNROLL,
        episode_length=100,
        learning_rate=1e-3,
        normalize_observations=True,
        run_evals=False,
        **options,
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
        snapshots.append(jax.device_get(params[1]))
        check.phase("running")

    make_policy, params, _ = train_ppo(check, env, environments, updates, policy_params_fn=keep)
    statistics, policy, value = check.fetch(params)
    check.finite("parameters", (statistics, policy, value))
    counted = getattr(statistics.count, "lo", statistics.count)
    check.equal("observations counted", counted, environments * UNROLL * updates)
    if any(jax.tree.leaves(jax.tree.map(np.array_equal, snapshots[0], policy))):
        raise StageFailure("wrong-result", "training left a layer of the policy unchanged")

    def act(params: Any, x: Any) -> Any:
        return make_policy(params, deterministic=True)(x, jax.random.PRNGKey(0))[0]

    observations = statistics.mean + statistics.std * normal(256, env.observation_size)
    got = check.run(act, (statistics, policy, value), observations)
    x = (observations.astype(np.float64) - statistics.mean) / statistics.std
    *hidden, last = (layer for _, layer in sorted(policy["params"].items()))
    for layer in hidden:
        x = x @ layer["kernel"] + layer["bias"]
        x /= 1 + np.exp(-x)  # Swish, Brax's default.
    want = np.tanh(x @ last["kernel"] + last["bias"])[:, : env.action_size]
    check.close("actions", got, want, 32 * len(hidden) * rounding(np.float32, 32))
