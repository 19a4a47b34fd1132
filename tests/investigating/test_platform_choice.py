"""With no plugin, the CPU is tested only where nothing suggests a GPU."""

import sys
from pathlib import Path

import pytest

from support.machines import amd_gpu, put
from wheelproof.running.sources.existing import ExistingVenv

pytestmark = pytest.mark.processes


def on_the_bus(root, vendor):
    put(root, "sys/bus/pci/devices/0/vendor", vendor)
    put(root, "sys/bus/pci/devices/0/class", "0x030000")


def inaccessible(root):
    amd_gpu(root)
    (root / "dev/kfd").unlink()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    return tmp_path


def chosen(given=None):
    source = ExistingVenv.inspect(Path(sys.executable), given, None, None)
    return source.subject.wheel_set.platform


@pytest.mark.parametrize(
    ("arrange", "platform"),
    [
        (lambda root: None, "cpu"),
        (lambda root: on_the_bus(root, "0x1a03"), "cpu"),  # A server's console.
        (amd_gpu, "rocm"),
        (inaccessible, "rocm"),
        (lambda root: on_the_bus(root, "0x1002"), "rocm"),
        (lambda root: on_the_bus(root, "0x10de"), "cuda"),
        (lambda root: put(root, "sys/class/kfd/kfd/uevent"), "rocm"),
        (lambda root: put(root, "proc/driver/nvidia/gpus/0/information"), "cuda"),
        (lambda root: put(root, "dev/dxg"), "rocm"),
    ],
)
def test_by_the_machine(machine, arrange, platform):
    arrange(machine)
    assert chosen() == platform


@pytest.mark.parametrize(
    ("package", "platform"),
    [("rocm_sdk_core", "rocm"), ("jax_cuda13_plugin", "cuda"), ("onnxruntime_migraphx", "rocm")],
)
def test_a_venv_that_has_lost_its_plugin(machine, package, platform):
    put(machine, f"{package}-1.dist-info/METADATA", f"Name: {package}\nVersion: 1")
    assert chosen() == platform


def test_what_is_asked_for(machine):
    assert [chosen("gpu"), chosen("cuda")] == ["rocm", "cuda"]
    amd_gpu(machine)
    assert chosen("cpu") == "cpu"


def test_an_instinct_without_its_driver_is_a_gpu(machine):
    put(machine, "sys/bus/pci/devices/0000:11:00.0/class", "0x120000")
    put(machine, "sys/bus/pci/devices/0000:11:00.0/vendor", "0x1002")
    assert chosen() == "rocm"
