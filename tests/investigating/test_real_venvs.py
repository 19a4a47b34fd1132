"""Break a venv of PyPI's real wheels, run the repair that jaxcheck prints, and see it work.

ROCm comes from a loopback index, as stand-ins that a plugin can link to.
"""

import platform
import re
import shutil
import subprocess

import pytest
from uv import find_uv_bin

from support.index import LoopbackIndex
from support.machines import amd_gpu
from wheelproof.compiling import stand_ins
from wheelproof.sets.pythons import find_python

pytestmark = pytest.mark.wheels
needs_rocm = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("cc"),
    reason="the plugins are for Linux on x86-64, and stand-ins need a C compiler",
)

JAX = ["jax==0.11.1", "jaxlib==0.11.1"]
ROCM7 = ["jax-rocm7-plugin==0.11.1", "jax-rocm7-pjrt==0.11.1"]
STRIX_HALO = "gfx1151-jax0.11.1"


def make_venv(folder, *installs):
    """Build a venv by installing each list in turn, as a user comes to a broken one."""
    uv = [find_uv_bin(), "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--python", find_python("3.12"), folder], check=True)
    for packages in installs:
        subprocess.run([*uv, "pip", "install", "--python", folder, *packages], check=True)


def jaxcheck(project, *arguments, status):
    return project.run("check", "--python", "my env", *arguments, status=status).text


def repair(project, printed, status=0):
    """Paste the commands with which jaxcheck ended. The last of them checks again."""
    commands = printed.strip().rpartition("\n\n")[2]
    assert "jaxcheck" in commands.splitlines()[-1]
    project.call("bash", "-c", commands, status=status, timeout=900)
    return commands


@pytest.fixture(autouse=True)
def _clean_up(project):
    yield
    shutil.rmtree(project.root / "my env", ignore_errors=True)


@pytest.fixture(scope="module")
def rocm_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    make_venv(folder / "venv", ["--no-deps", *ROCM7])
    (site,) = folder.glob("venv/lib/*/site-packages")
    stand_ins.build(stand_ins.required_libraries(site), folder / "lib")
    files = {
        f"_rocm_sdk_core/lib/{path.name}": path.read_bytes() for path in folder.glob("lib/lib*")
    }
    shutil.rmtree(folder)
    with LoopbackIndex(missing=403) as index:
        index.add_rocm("7.13.0", files=files)
        index.add("rocm-sdk-libraries-gfx90a", "7.13.0")
        yield index


@pytest.fixture
def strix_halo(project, rocm_index):
    """The machine, and its real session file without MuJoCo."""
    amd_gpu(project.sysroot)
    path = project.copy_session(STRIX_HALO, rocm_index.url)
    path.write_text(re.sub(r'(?m)^ +"(mujoco|playground).*\n', "", path.read_text()))
    return path


def test_an_old_numpy(project):
    make_venv(project.root / "my env", JAX, ["numpy<2"])
    printed = jaxcheck(project, "--platform", "cpu", "--stages", "devices", status=1)
    assert project.stage("devices").cause == "requirement-unmet"
    assert re.search(r"jax 0.11.1 needs numpy>=2\S*, but 1.26.4 is installed", printed)
    repair(project, printed)
    assert project.statuses() == {"devices": "ok"}


def test_a_mujoco_that_is_newer_than_mjx(project):
    make_venv(project.root / "my env", [*JAX, "mujoco==4.2.0", "mujoco-mjx==3.13.0", "pip"])
    model = "mujoco.MjModel.from_xml_string('<mujoco/>')"
    project.write("sim.py", f"import mujoco.mjx\nmujoco.mjx.put_model({model})")
    printed = jaxcheck(project, "--platform", "cpu", "--script", "sim.py", status=1)
    assert "mujoco-mjx 3.13.0 needs mujoco==3.13.0, but 4.2.0 is installed" in printed
    assert "-m pip install mujoco==3.13.0" in repair(project, printed)
    assert project.statuses() == {"script": "ok"}


@needs_rocm
def test_cuda_jax_on_a_radeon(project, strix_halo):
    make_venv(project.root / "my env", ["jax[cuda13]==0.11.2"])
    printed = jaxcheck(project, "--stages", "link", "devices", status=3)
    assert "plugin is for NVIDIA's GPUs, and this machine has gfx1151" in printed
    assert "Use a machine" not in printed
    # The stand-ins link, but are no device.
    repair(project, printed.replace("link devices", "link"))
    record = project.records()[-1].record
    assert (record.set.platform, record.stage("link").status) == ("rocm", "ok")


@needs_rocm
def test_two_plugins_at_one_version(project, strix_halo, rocm_index):
    rocm10 = ["jax-rocm10-plugin==0.11.1", "jax-rocm10-pjrt==0.11.1"]
    # uv may have another test's wheel of that name, from an index that had the same port.
    rocm = ["--default-index", rocm_index.url, "--refresh", "rocm-sdk-core"]
    make_venv(project.root / "my env", [*JAX, *ROCM7, *rocm10], rocm)
    printed = jaxcheck(project, "--stages", "link", status=1)
    assert "More than one GPU plugin" in printed
    assert "all at one version" not in printed
    assert "jax-rocm10-pjrt jax-rocm10-plugin &&" in repair(project, printed)


@needs_rocm
def test_a_plugin_for_rocm_6(project, strix_halo):
    old = [f"{name}==0.5.0" for name in ("jax", "jaxlib", "jax-rocm60-plugin", "jax-rocm60-pjrt")]
    make_venv(project.root / "my env", old)
    printed = jaxcheck(project, "--stages", "link", status=1)
    assert "no built-in kernels for gfx1151" in printed  # So ROCm 6 would not help.
    assert "jaxlib: 0.5.0 here, 0.11.1 in the set" in printed
    repair(project, printed)


@needs_rocm
def test_a_gfx90a_without_rocm_gets_its_own_set(project, strix_halo):
    amd_gpu(project.sysroot, 90010)
    own = strix_halo.read_text().replace("gfx1151", "gfx90a")
    project.write("sessions/gfx90a-jax0.11.1.toml", own)
    make_venv(project.root / "my env", [*JAX, *ROCM7])
    printed = jaxcheck(project, "--stages", "link", status=1)
    assert not re.search("gfx1151|Strix", printed)
    assert "export gfx90a-jax0.11.1" in repair(project, printed)


@needs_rocm
def test_plain_onnxruntime_over_amds(project):
    amd_gpu(project.sysroot)
    make_venv(project.root / "my env", ["onnxruntime-migraphx==1.23.2", "onnx"], ["onnxruntime"])
    listing = "import onnxruntime; print(onnxruntime.get_available_providers())"
    providers = [project.root / "my env/bin/python", "-c", listing]
    assert "MIGraphX" not in project.call(*providers, status=0).stdout
    printed = jaxcheck(project, status=1)
    assert "has overwritten onnxruntime-migraphx" in printed
    assert "-jax" not in printed
    repair(project, printed, status=1)  # This machine has no ROCm.
    assert "MIGraphX" in project.call(*providers, status=0).stdout
    assert project.stage("link").cause == "missing-library"


def test_an_aperture_violation_on_a_new_jax_is_not_sent_to_0_10(project, jax_venv):
    project.write("fault.py", "print('HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION')")
    arguments = ["--python", jax_venv, "--platform", "cpu", "--script", "fault.py"]
    printed = project.run("check", *arguments, status=1).stdout
    assert "Use JAX 0.11.1" not in printed + project.stage("script").fix
    project.call("bash", "-c", printed.splitlines()[-1], status=0)
