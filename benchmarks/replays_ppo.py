"""Brax's PPO with the robots, networks and sizes of public reports. docs/ has the results.

usage: scripts/run wheelproof run SET --emulate --timeout 7200 \
           --command "python benchmarks/replays_ppo.py PROGRAM"

For a report with command buffers on, add `--env XLA_FLAGS=`, since many sets turn them off.

Training is chaotic, so a program passes if it is left finite, with every step counted and every
array of the policy moved. The robots' meshes are stand-ins: they give no inertia and no contacts.
"""

import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))

import jax
from flax import linen

from wheelproof.stages import mjx, ppo
from wheelproof.stages.check import Check
from wheelproof.stages.libs import brax_networks, playground

UPDATES = 2  # The second replays the command buffers that the first recorded.
OBSERVED = {"policy_obs_key": "state", "value_obs_key": "privileged_state"}


def apply_brax_shim() -> None:
    catalogue = tomllib.loads((files("wheelproof") / "diagnosis/catalogue.toml").read_text())
    exec(catalogue["workarounds"]["brax-shim"]["python"], {})


def load(check: Check, robot: str, task: str) -> Any:
    models = Path(playground._src.mjx_env.ROOT_PATH, "locomotion", robot, "xmls")
    with tempfile.TemporaryDirectory() as menagerie:
        meshes = Path(menagerie, f"unitree_{robot}", "assets")
        meshes.mkdir(parents=True)
        for model in models.glob("*.xml"):
            for name in re.findall(r'(?i)([^/"]+\.stl)"', model.read_text()):
                (meshes / name).write_bytes(mjx._tetrahedron_stl())
        with mock.patch.dict(os.environ, MENAGERIE_ROOT=menagerie):
            return mjx.load_environment(check, task)


def train(robot: str, task: str, environments: int, **settings: Any) -> None:
    """Train with domain randomisation, and check each update."""
    check = Check(os.environ["JAX_PLATFORMS"].split(",")[0], phase=lambda phase: None)
    snapshots = []

    def check_update(step: int, make_policy: Any, params: Any) -> None:
        snapshots.append(jax.device_get(params))
        if step:
            ppo._check_training(check, snapshots[-2], snapshots[-1], step)
            print(f"{step} steps are sound", flush=True)

    ppo.train_ppo(
        check,
        load(check, robot, task),
        environments,
        UPDATES,
        randomization_fn=playground.registry.get_domain_randomizer(task),
        policy_params_fn=check_update,
        num_evals=UPDATES + 1,
        episode_length=1000,
        max_grad_norm=1.0,
        **settings,
    )
    check.equal("updates", len(snapshots) - 1, UPDATES)


def quadruped() -> None:
    """dive-into-embodied-ai, gfx1201: 4,096 robots train, but give NaN with command buffers on.
    Playground's Go1 stands in for their Go2. At this size their shuffle is JAX's own."""
    networks = partial(
        brax_networks.make_ppo_networks,
        policy_hidden_layer_sizes=(512, 256, 128),
        value_hidden_layer_sizes=(512, 256, 128),
        activation=linen.elu,
        distribution_type="normal",
        **OBSERVED,
    )
    settings = {"unroll_length": 24, "num_updates_per_batch": 5, "clipping_epsilon_value": 0.2}
    train("go1", "Go1JoystickFlatTerrain", 4096, network_factory=networks, **settings)


def simba_network(layer_sizes: Sequence[int], **unused: Any) -> Any:
    """Stand in for Brax's MLP, with one residual block for each of its hidden layers."""
    *widths, outputs = layer_sizes

    def layers(module: Any, x: Any) -> Any:
        x = linen.Dense(widths[0])(x)
        for width in widths:
            x += linen.Dense(width)(linen.relu(linen.Dense(4 * width)(linen.LayerNorm()(x))))
        return linen.Dense(outputs)(linen.LayerNorm()(x))

    return type("Simba", (linen.Module,), {"__call__": linen.compact(layers)})()


def simba() -> None:
    """rocm-robot-rl, gfx1201: 1,024 of Playground's G1 on rough ground fault the GPU, if they
    have both a SimBa network and domain randomisation."""
    networks = partial(
        brax_networks.make_ppo_networks,
        policy_hidden_layer_sizes=(256, 256),
        value_hidden_layer_sizes=(512, 512),
        **OBSERVED,
    )
    settings = {"unroll_length": 20, "num_updates_per_batch": 4, "learning_rate": 3e-4}
    with mock.patch("brax.training.networks.MLP", simba_network):
        train("g1", "G1JoystickRoughTerrain", 1024, network_factory=networks, **settings)


if __name__ == "__main__":
    apply_brax_shim()
    {it.__name__: it for it in (quadruped, simba)}[sys.argv[1]]()
    print(f"{sys.argv[1]} trained on {jax.devices()[0].device_kind}")
