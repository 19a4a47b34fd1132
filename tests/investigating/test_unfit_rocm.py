"""jaxcheck on a venv that takes its ROCm from the system, which is too old for its plugin."""

import pytest

from support.machines import amd_gpu, put
from support.project import CHECKOUT
from support.records import record
from wheelproof.cli.risks import warn_of_host_and_rocm
from wheelproof.cli.terminal import Terminal
from wheelproof.host.probe import probe_host
from wheelproof.investigating.repairing.case import case_of
from wheelproof.investigating.repairing.repairs import repair_for
from wheelproof.records.store import Stored
from wheelproof.running.request import Subject
from wheelproof.sets.model import WheelSet
from wheelproof.sets.rocm import of_existing_environment
from wheelproof.sets.validation import load_all
from wheelproof.sets.venv import Venv
from wheelproof.workspace import Workspace

SETS = load_all(Workspace(CHECKOUT))[0]


@pytest.fixture
def on_7_2_0(tmp_path, monkeypatch):
    """A venv with these packages, on an RX 7900 XTX with ROCm 7.2.0."""
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    amd_gpu(tmp_path, 110000)
    put(tmp_path, "opt/rocm/.info/version", "7.2.0")
    put(tmp_path, "pyvenv.cfg")

    def subject(jax, plugin, **more):
        packages = {"jax": jax, "jaxlib": jax, "jax-rocm7-plugin": plugin, **more}
        pins = [f"{name}=={version}" for name, version in packages.items()]
        found = WheelSet(
            name="env", platform="rocm", target="gfx1100", python="3.12", packages=pins
        )
        return Subject(
            found, Venv(tmp_path / "bin/python", "3.12.1", [], frozenset(), packages), {}
        )

    return subject


def after_a_crash(subject, tmp_path, sets=SETS):
    stored = Stored(tmp_path / "run.json", record(stages={"matmul": "ok", "ppo": "fail"}))
    case = case_of(subject, probe_host(), stored, sets, [])
    return case, repair_for(case)


@pytest.mark.parametrize("sets", [SETS, []])
def test_the_repair_is_to_upgrade_rocm(on_7_2_0, tmp_path, sets):
    _, repair = after_a_crash(on_7_2_0("0.10.2", "0.10.2"), tmp_path, sets)
    assert "Upgrade to ROCm 7.2.4." in repair.reason


def test_a_mix_is_not_moved_to_a_plugin_that_crashes_on_this_rocm(on_7_2_0, tmp_path):
    on_system = [each for each in SETS if each.system_rocm]
    case, repair = after_a_crash(on_7_2_0("0.10.0", "0.9.1.post4"), tmp_path, on_system)
    assert case.nearest.wheel_set.name == "gfx1100-jax0.9.2-system-rocm"
    assert "Upgrade" not in repair.reason


@pytest.mark.parametrize(("more", "warns"), [({}, True), ({"rocm-sdk-core": "7.14.0"}, False)])
def test_a_venv_that_uses_it_is_warned_before_it_runs(on_7_2_0, capsys, more, warns):
    found = of_existing_environment(on_7_2_0("0.10.2", "0.10.2", **more).wheel_set)
    warn_of_host_and_rocm(probe_host(), found, Terminal())
    assert ("Upgrade to ROCm 7.2.4." in capsys.readouterr().out) is warns
