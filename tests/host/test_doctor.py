import os
import shutil

import pytest

from support.machines import GIB, amd_gpu, put
from wheelproof.host.gpus import amd_gpus
from wheelproof.host.probe import machine_id, probe_host


def doctor(project, status=0, **env):
    return {item["name"]: item for item in project.json("doctor", status=status, **env)["checks"]}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("version", "target"),
    [(110501, "gfx1151"), (90010, "gfx90a"), (90402, "gfx942"), (120001, "gfx1201")],
)
def test_targets(root, version, target):
    amd_gpu(root, version)
    assert [gpu.target for gpu in amd_gpus()] == [target]


def test_a_node_that_cannot_be_read_is_passed_over(root):
    amd_gpu(root, node=2)
    (root / "sys/class/kfd/kfd/topology/nodes/1/properties").mkdir(parents=True)
    assert [gpu.memory_total for gpu in amd_gpus()] == [96 * GIB]


def test_nothing_recorded_identifies_the_machine(root):
    put(root, "proc/cmdline", "root=UUID=1234 amd_iommu=off amdgpu.gttsize=1 ip=::::myhost")
    put(root, "etc/machine-id", "0123456789abcdef" * 2)
    assert probe_host().parameters == {"amd_iommu": "off", "amdgpu.gttsize": "1"}
    assert machine_id() == machine_id()
    assert machine_id() not in "0123456789abcdef" * 2


@pytest.mark.processes
def test_a_sound_strix_halo(project):
    amd_gpu(project.sysroot)
    before = sorted(project.root.rglob("*"))
    items = doctor(project)
    assert {items[n]["verdict"] for n in ("GPU", "Access", "Kernel fix", "Firmware", "Memory")} == {
        "ok"
    }
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.processes
def test_everything_that_is_known_to_be_bad(project):
    amd_gpu(project.sysroot, mes=0x83, cwsr=False, vram=64 * GIB, gtt=32 * GIB)
    put(project.sysroot, "opt/rocm/.info/version", "7.1.1")
    (project.sysroot / "dev/kfd").unlink()
    items = doctor(project, 1, HSA_OVERRIDE_GFX_VERSION="11.5.1")
    assert [items[name]["verdict"] for name in ("Access", "Kernel fix", "Firmware")] == ["fail"] * 3
    assert "known to fail" in items["System ROCm"]["detail"]
    assert "carve-out" in items["Memory"]["fix"]
    assert items["Variables"]["detail"] == "HSA_OVERRIDE_GFX_VERSION"


@pytest.mark.processes
def test_a_machine_without_a_gpu_hears_once_of_emulation(project):
    assert project.run("doctor", status=0).stdout.count("--emulate") == 1
    amd_gpu(project.sysroot)
    assert "--emulate" not in project.run("doctor", status=0).stdout


@pytest.mark.processes
def test_wsl_containers_and_two_gpus(project):
    put(project.sysroot, ".dockerenv")
    assert "--device /dev/kfd" in doctor(project)["GPU"]["fix"]
    put(project.sysroot, "dev/dxg")
    assert "WSL" in doctor(project)["GPU"]["detail"]
    amd_gpu(project.sysroot)
    amd_gpu(project.sysroot, 120001, node=2, mes=0x83, vram=16 * GIB)
    items = doctor(project)
    assert items["GPU 1: Firmware"]["verdict"] == "ok"
    assert "ROCR_VISIBLE_DEVICES" in items["Several GPUs"]["fix"]


@pytest.mark.processes
@pytest.mark.parametrize(
    ("answer", "expected"),
    [("exec sleep 600", "NVIDIA GPU"), ("echo 'Test Card, 580.1, 8192, 8000'", "Test Card, 580.1")],
)
def test_a_vendor_tool_may_answer_or_hang(project, answer, expected):
    for node in ("nvidia0", "nvidiactl"):
        put(project.sysroot, f"dev/{node}")
    project.write("bin/nvidia-smi", f"#!/bin/sh\n{answer}").chmod(0o755)
    assert (
        doctor(project, PATH=f"{project.root / 'bin'}:{os.environ['PATH']}")["GPU"]["detail"]
        == expected
    )


def partitions(project, number=64):
    """An MI300X node's partitions, whose free memory differs slightly."""
    for node in range(1, number + 1):
        amd_gpu(project.sysroot, 90402, node=node, vram=24 * GIB, used=node << 24)


@pytest.mark.processes
def test_identical_gpus_are_reported_once(project):
    partitions(project)
    items = doctor(project)
    assert [name for name in items if name.startswith("GPU")] == [
        f"GPUs 0-63: {name}" for name in ("GPU", "Access", "Kernel fix", "Firmware", "Memory")
    ]
    assert items["GPUs 0-63: Memory"]["detail"].endswith("23 GiB to 24 GiB free")
    assert len(project.json("doctor")["host"]["gpus"]) == 64


@pytest.mark.processes
def test_a_full_or_inaccessible_gpu_leaves_its_group(project):
    partitions(project, 8)
    amd_gpu(project.sysroot, 90402, node=4, vram=24 * GIB, used=24 * GIB)
    items = doctor(project)
    assert items["GPUs 0-2, 4-7: Access"]["verdict"] == "ok"
    assert items["GPU 3: Access"]["verdict"] == "warning"
    assert "other programs hold" in items["GPU 3: Access"]["detail"]
    items = doctor(project, 1, ROCR_VISIBLE_DEVICES="3")
    assert items["GPU 3: Access"]["verdict"] == "fail"
    assert items["GPUs 0-2, 4-7: Access"]["verdict"] == "ok"
    (project.sysroot / "dev/dri/renderD135").unlink()
    assert "may not open" in doctor(project, 1)["GPU 7: Access"]["detail"]


@pytest.mark.processes
def test_scattered_gpus_share_their_lines(project):
    partitions(project, 16)
    for node in range(1, 17):
        if node % 4 != 1:
            shutil.rmtree(project.sysroot / f"sys/class/drm/renderD{127 + node}")
    items = doctor(project)
    assert items["GPUs 1-3, 5-7, 9-11, 13-15: Memory"]["detail"] == "not shown by the driver"


@pytest.mark.processes
def test_harmless_variables_and_a_needed_override_are_no_warning(project):
    assert doctor(project, PYTHONUNBUFFERED="1", CUDA_VERSION="13")["Variables"]["verdict"] == "ok"
    amd_gpu(project.sysroot, 100302)
    needed = doctor(project, HSA_OVERRIDE_GFX_VERSION="10.3.0")["Variables"]
    assert (needed["verdict"], needed["detail"][-7:]) == ("ok", "gfx1032")
    assert doctor(project, HSA_OVERRIDE_GFX_VERSION="11.0.0")["Variables"]["verdict"] == "warning"
