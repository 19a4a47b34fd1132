"""Every stage passes on a healthy build, and fails when one element is wrong."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.project import QUICK_TO_COMPILE, files_of
from wheelproof.diagnosis import catalogue
from wheelproof.running.jobs import SELECTABLE
from wheelproof.stages import STAGES, mjx

pytestmark = pytest.mark.wheels

ORT = [name for name in SELECTABLE if name.startswith("ort_")]
PARTLY_COMPARED = [name for name in SELECTABLE if STAGES[name].group in ("MJX", "PPO")]
DEFECTS = [name for name in SELECTABLE if STAGES[name].role.is_defect]
WITH_CASES = [name for name in SELECTABLE if STAGES[name].has_cases]
ELSEWHERE = ("link", "pallas", *ORT, *PARTLY_COMPARED, *DEFECTS, *WITH_CASES)
SMALL = [name for name in SELECTABLE if name not in ELSEWHERE]


def sabotage(venv, *names, prelude="", env=None):
    command = [venv / "bin/python", "-I", Path(__file__).with_name("sabotage.py"), prelude, *names]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=900, check=False, env=env
    )
    assert done.returncode == 0, done.stderr
    reports = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return {report["stage"]: report for report in reports}


@pytest.fixture(scope="module")
def reports(jax_venv, real_venv):
    return sabotage(jax_venv, *SMALL) | sabotage(real_venv("cpu-onnxruntime"), *ORT)


@pytest.mark.parametrize("name", SMALL + ORT)
def test_one_wrong_element_in_any_result_fails(reports, name):
    assert reports[name]["caught"]
    assert reports[name]["missed"] == []


def test_elementwise_names_a_slightly_wrong_f16_arcsin_of_one(reports):
    assert reports["elementwise"]["arcsin"].startswith("float16 arcsin(1): ")


@pytest.mark.parametrize("name", ["mjx_reset", "mjx_step"])
def test_mjx_notices_one_wrong_element_and_not_a_few_ulps(jax_venv, name):
    before = files_of(jax_venv)
    # Unoptimised, the step misses its tolerance: see docs/measurements.md.
    env = os.environ | QUICK_TO_COMPILE if name == "mjx_reset" else None
    report = sabotage(jax_venv, name, env=env)[name]
    fields = [f".data.{field}" for names in mjx.FIELDS.values() for field in names.split()]
    compared = {*fields, ".data.sensordata", ".obs", ".done"}
    assert compared <= set(report["caught"]) - set(report["missed"])
    assert report["details"] == {"meshes": "stand-in"}
    assert report["nudged"] == [None] * 10
    assert files_of(jax_venv) == before


def test_ppo_trains_with_the_shim_and_notices_a_wrong_action_or_count(jax_venv):
    shim = catalogue().workarounds["brax-shim"].python
    report = sabotage(jax_venv, "ppo", prelude=shim, env=os.environ | QUICK_TO_COMPILE)["ppo"]
    assert {"", "[0].count.lo"} <= set(report["caught"])
