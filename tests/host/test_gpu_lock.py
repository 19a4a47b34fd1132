"""Runs take turns on a GPU, and only there."""

import fcntl
import os
import shutil

import pytest

from support.machines import amd_gpu
from support.project import wait_until
from wheelproof.host.gpu_lock import gpu_lock, gpus_opened
from wheelproof.platforms import PLATFORMS

HOLD = "open('first', 'w')\nimport os, time\nwhile not os.path.exists('go'): time.sleep(0.02)"


def check(project, source):
    path = project.write(f"program{len(project.started)}.py", source)
    return project.command("check", "--platform", "rocm", "--script", path)


@pytest.mark.processes
def test_runs_take_turns_on_one_gpu_whatever_its_index(project):
    for node in (1, 2):
        amd_gpu(project.sysroot, node=node)
    confined = shutil.copytree(project.sysroot, project.root / "confined")
    (confined / "dev/dri/renderD128").unlink()  # As in a job that was given only the second GPU.
    first = project.start(*check(project, HOLD), ROCR_VISIBLE_DEVICES="1")
    wait_until((project.root / "first").exists)

    other_gpu = project.call(*check(project, ""), ROCR_VISIBLE_DEVICES="0", status=0)
    assert "Waiting" not in other_gpu.text
    as_gpu_0 = {"WHEELPROOF_SYSROOT": str(confined), "ROCR_VISIBLE_DEVICES": "0"}
    second = project.start(*check(project, "open('second', 'w')"), **as_gpu_0)
    assert any("Waiting for another run" in line for line in second.stdout)
    assert not (project.root / "second").exists()
    project.write("go", "")
    assert (first.wait(60), second.wait(60)) == (0, 0)


@pytest.mark.processes
def test_a_run_on_the_cpu_takes_no_lock(project):
    with project.write("gpu.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        project.guard("", status=0, timeout=60)


@pytest.mark.parametrize(("held", "wanted"), [([], ["a"]), (["a"], []), ([], [])])
def test_a_run_whose_gpu_is_unknown_takes_turns_with_all(tmp_path, monkeypatch, held, wanted):
    monkeypatch.setenv("WHEELPROOF_LOCK", str(tmp_path / "gpu.lock"))

    def give_up():
        raise TimeoutError

    with gpu_lock(held, give_up), pytest.raises(TimeoutError), gpu_lock(wanted, give_up):
        pass


@pytest.mark.parametrize(
    ("env", "minors"),
    [
        ({}, [128, 129, 130]),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, [130]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-00000000000000ff"}, [129]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-unheard-of"}, []),
        ({"CUDA_VISIBLE_DEVICES": "7"}, []),
    ],
)
def test_amds_gpus_are_known_by_their_render_nodes(tmp_path, monkeypatch, env, minors):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    for node in (1, 2, 3):
        amd_gpu(tmp_path, node=node)
    with (tmp_path / "sys/class/kfd/kfd/topology/nodes/2/properties").open("a") as properties:
        properties.write("unique_id 255\n")
    assert gpus_opened(PLATFORMS["rocm"], env) == [f"renderD{minor}" for minor in minors]


@pytest.mark.processes
@pytest.mark.parametrize(
    ("second_model", "env", "expected"),
    [
        ("Big", {"CUDA_VISIBLE_DEVICES": "1"}, ["GPU-bb22"]),
        ("Small", {"CUDA_VISIBLE_DEVICES": "1"}, []),
        ("Small", {"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, ["GPU-bb22"]),
        ("Small", {"CUDA_VISIBLE_DEVICES": "GPU-aa"}, ["GPU-aa11"]),
    ],
)
def test_nvidias_gpus_are_known_by_their_uuids(tmp_path, monkeypatch, second_model, env, expected):
    tool = tmp_path / "nvidia-smi"
    tool.write_text(f"#!/bin/sh\necho 'GPU-aa11, Big'\necho 'GPU-bb22, {second_model}'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert gpus_opened(PLATFORMS["cuda"], env) == expected
