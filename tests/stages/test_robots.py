"""`mjx_rollout` and `ppo_robot` pass on a healthy build, and fail when one element is wrong."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.project import QUICK_TO_COMPILE
from wheelproof.diagnosis import catalogue

pytestmark = pytest.mark.wheels

USERS_FLAGS = f"--xla_gpu_triton_gemm_any=false {QUICK_TO_COMPILE['XLA_FLAGS']}"


def tries(venv, *arguments, flags=""):
    command = [venv / "bin/python", "-I", Path(__file__).with_name("sabotage_robots.py")]
    done = subprocess.run(
        [*command, *arguments],
        env=os.environ | {"XLA_FLAGS": flags},
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_a_rollout_notices_one_wrong_element_in_any_call_and_a_borrowed_model(jax_venv):
    report = tries(jax_venv, "mjx_rollout")
    assert report["healthy"] == "ok"
    assert len(report["damaged"]) == 12
    for outcome in [*report["damaged"], report["borrowed"]]:
        assert outcome.startswith("wrong-result")


def test_robot_training_notices_each_kind_of_damage_and_names_the_size(jax_venv):
    shim = catalogue().workarounds["brax-shim"].python
    report = tries(jax_venv, "ppo_robot", shim, flags=USERS_FLAGS)
    assert "device_put_replicated" in report["no shim"]
    assert report["details without the shim"] == {}, "it must fail before the robot compiles"
    assert report["flags"] == f"--xla_gpu_triton_gemm_any=True {USERS_FLAGS}"
    assert report["healthy"] == "ok"
    for damage, words in {
        "action": "actions: 1 of 512",
        "count": "observations counted",
        "normaliser": "summed_variance holds NaN",
        "loss": "v_loss'] holds NaN",
        "weight": "['kernel'] holds NaN",
        "stuck": "left unchanged",
    }.items():
        assert report[damage].startswith("wrong-result: with 32 environments: ")
        assert words in report[damage]
