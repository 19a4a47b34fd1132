"""Runs in the venv under test: `mjx_rollout` or `ppo_robot`, made small, healthy and then broken.

Prints one line of JSON, with how each try ended.
"""

import json
import os
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))
sys.path.insert(0, str(Path(__file__).parent))

from sabotage import Saboteur

from wheelproof.stages import ppo, rollout
from wheelproof.stages.check import Check, StageFailure
from wheelproof.stages.libs import jax, jnp, playground


def outcome(stage, check):
    try:
        stage(check)
    except StageFailure as failure:
        return f"{failure.cause}: {failure}"
    except AttributeError as error:
        return f"AttributeError: {error}"
    return "ok"


def borrow_a_model(fields, start, controls):
    """Give the last robot the model of the first."""
    return jax.tree.map(lambda x: np.concatenate([x[:-1], x[:1]]), fields), start, controls


def try_rollout():
    rollout.ROLLOUT_ROBOTS = 4
    programs = {}
    clean = Saboteur(programs)
    report = {"healthy": outcome(rollout.mjx_rollout, clean)}
    report["damaged"] = [
        outcome(rollout.mjx_rollout, Saboteur(programs, victim))
        for victim, path in enumerate(clean.seen)
        if path.startswith("[1]")  # The readings. The last state must only be finite.
    ]
    for_a_gpu = {name: (gpu, gpu) for name, (_, gpu) in rollout.ROLLOUT_TOLERANCES.items()}
    with patch.object(rollout, "ROLLOUT_TOLERANCES", for_a_gpu):
        report["borrowed"] = outcome(rollout.mjx_rollout, Saboteur(programs, nudge=borrow_a_model))
    return report


class Drift:
    """A point that the actions push about, in the robot's place."""

    action_size = 2

    def reset(self, key):
        zero = jnp.zeros(())
        return playground.State(None, jax.random.normal(key, (2,)), zero, zero, {}, {})

    def step(self, state, action):
        position = 0.9 * state.obs + 0.1 * action
        return state.replace(obs=position, reward=-jnp.sum(position**2))


class Recording:
    """Trains once, and from then on repeats the calls that Brax made to the stage."""

    def __init__(self):
        self.train, self.calls = ppo.train_ppo, []

    def __call__(self, *args, **options):
        for name, arguments in self.calls:
            options[name](*arguments)
        for name in ("policy_params_fn", "progress_fn"):
            if name in options:
                options[name] = self.recorded(name, options[name])
        return self.train(*args, **options)

    def recorded(self, name, callback):
        def record(*arguments):
            self.calls.append((name, arguments))
            callback(*arguments)

        return record


class Changing(Saboteur):
    """Changes each array from the device whose path ends in a certain way."""

    def __init__(self, programs, ending, change):
        super().__init__(programs)
        self.ending, self.change = ending, change

    def visit(self, path, array):
        name = "".join(map(str, path)) or "actions"
        return self.change(np.array(array)) if name.endswith(self.ending) else array


def last_plus(error):
    def change(array):
        array.flat[-1] += error
        return array

    return change


def try_training(shim):
    ppo.ROBOT_SIZES = (32,)
    ppo.load_environment = lambda check, name: Drift()
    plain = Check("cpu", phase=lambda phase: None)
    report = {"no shim": outcome(ppo.ppo_robot, plain), "flags": os.environ["XLA_FLAGS"]}
    report["details without the shim"] = plain.details
    exec(shim, {})
    ppo.train_ppo = Recording()
    programs = {}
    report["healthy"] = outcome(ppo.ppo_robot, Saboteur(programs))
    for name, (ending, change) in {
        "action": ("actions", last_plus(0.05)),
        "count": (".count.lo", last_plus(1)),
        "normaliser": (".summed_variance", last_plus(np.nan)),
        "loss": ("v_loss']", last_plus(np.nan)),
        "weight": ("['hidden_5']['kernel']", last_plus(np.nan)),
        "stuck": ("[1]['params']['hidden_2']['bias']", np.zeros_like),
    }.items():
        report[name] = outcome(ppo.ppo_robot, Changing(programs, ending, change))
    return report


if __name__ == "__main__":
    print(
        json.dumps(
            {"mjx_rollout": try_rollout, "ppo_robot": try_training}[sys.argv[1]](*sys.argv[2:])
        )
    )
