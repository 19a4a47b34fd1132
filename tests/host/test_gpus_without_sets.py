"""GPUs that no set is made for, and kernels that do not say which GPU there is."""

import re
import shlex

import pytest

from support.machines import GIB, amd_gpu, put
from support.project import CHECKOUT
from wheelproof.host.coverage import why_no_set
from wheelproof.host.gpus import amd_gpus
from wheelproof.host.hardware import hardware
from wheelproof.host.model import Gpu, Host
from wheelproof.sets.validation import find_set, load_all
from wheelproof.workspace import Workspace


@pytest.fixture(scope="module")
def shipped():
    return load_all(Workspace(CHECKOUT))[0]


def host_with(target, **fields):
    return Host(system="Linux", gpus=[Gpu(vendor="amd", name="GPU", target=target)], **fields)


def gpu_on_an_old_kernel(root, device_id):
    properties = f"simd_count 256\ndevice_id {device_id}\ndrm_render_minor 128\n"
    properties += f"local_mem_size {16 * GIB}"
    put(root, "sys/class/kfd/kfd/topology/nodes/1/properties", properties)
    put(root, "dev/kfd")
    put(root, "dev/dri/renderD128")


@pytest.mark.parametrize(
    ("device_id", "target", "name"),
    [
        (0x6860, "gfx900", "AMD GPU"),
        (0x73BF, "gfx1030", "AMD GPU"),
        (0x67DF, None, "AMD GPU 1002:67df"),
    ],
)
def test_an_old_kernels_gpu_is_known_by_its_id(tmp_path, monkeypatch, device_id, target, name):
    monkeypatch.setenv("WHEELPROOF_SYSROOT", str(tmp_path))
    gpu_on_an_old_kernel(tmp_path, device_id)
    assert [(gpu.target, gpu.name, gpu.vram_total) for gpu in amd_gpus()] == [
        (target, name, 16 * GIB)
    ]


@pytest.mark.processes
@pytest.mark.parametrize(
    ("device_id", "words"), [(0x6860, "no JAX set for gfx900"), (0x67DF, "Boot Linux 5.15")]
)
def test_no_command_invents_a_target_on_an_old_kernel(project, device_id, words):
    gpu_on_an_old_kernel(project.sysroot, device_id)
    for command, status in (("doctor", 0), ("sets", 0), ("run", 3)):
        said = project.run(command, status=status).text
        assert words in said
        assert "gfx000" not in said
    assert "gfx000" not in project.run("recommend", status=0).text
    program = project.write("program.py", "")
    project.run("check", "--platform", "rocm", "--script", program, status=0)
    assert "gfx000" not in project.records()[0].path.read_text()


@pytest.mark.processes
def test_following_the_advice_gives_an_rdna2_owner_a_set_with_the_override(project):
    project.copy_session("amd-jax0.11.1-system-rocm")
    amd_gpu(project.sysroot, 100302, vram=8 * GIB)
    put(project.sysroot, "opt/rocm/.info/version", "7.2.4")
    advice = project.run("run", status=3).stderr
    assert "accepts only gfx1030" in advice
    project.run(*shlex.split(re.search(r"new-session [^`]+", advice)[0]), status=0)
    path = project.root / "sessions/gfx1032-jax0.11.1.toml"
    path.write_text(re.search(r'runs_as = "\w+"', advice)[0] + "\n" + path.read_text())
    made = find_set(Workspace(project.root), "gfx1032-jax0.11.1")
    assert (made.target, made.env["HSA_OVERRIDE_GFX_VERSION"]) == ("gfx1032", "10.3.0")
    assert "no JAX set" not in project.run("doctor", status=0).stdout


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("gfx803", "--target cpu"),
        ("gfx906", "refuses"),
        ("gfx1010", "refuses"),
        ("gfx908", "--like gfx90a-"),
        ("gfx1035", 'runs_as = "gfx1030"'),
        ("gfx1152", "gfx1152-onnxruntime"),
        ("gfx1300", "new-session gfx1300-"),
        ("gfx1030", "in /opt/rocm, and there is none"),
    ],
)
def test_each_kind_of_gpu_gets_its_own_advice(shipped, target, words):
    error = why_no_set(host_with(target), target, shipped)
    assert words in f"{error.problem} {error.remedy}"


@pytest.mark.parametrize("target", ["gfx1030", "gfx1102", "gfx1151", "cpu", "cuda", "rocm"])
def test_nothing_is_said_where_a_set_can_run(shipped, target):
    assert why_no_set(host_with(target, system_rocm="7.2.4"), target, shipped) is None


def test_the_sets_to_copy_exist_and_are_as_the_advice_says(shipped):
    by_name = {wheel_set.name: wheel_set for wheel_set in shipped}
    likes = [by_name[note.like] for note in hardware().without_set if note.like]
    assert likes
    assert all(each.system_rocm and "jax-rocm7-plugin" in each.pins for each in likes)


@pytest.mark.processes
def test_a_processors_small_gpu_beside_a_card_gets_no_advice_and_excuses_no_override(project):
    project.copy_session("amd-jax0.11.1-rocm10.1.0")
    amd_gpu(project.sysroot, 110000, vram=24 * GIB)
    amd_gpu(project.sysroot, 100306, node=2)
    said = project.run("doctor", status=0, HSA_OVERRIDE_GFX_VERSION="10.3.0").stdout
    assert "warning Variables: HSA_OVERRIDE_GFX_VERSION" in said
    assert "no JAX set" not in said + project.run("sets", status=0).text
