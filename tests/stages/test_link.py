import json
import os
import shutil
import subprocess
import sys

import pytest

from support.project import CHECKOUT
from wheelproof.sets.environment import parameters_for, without_interference
from wheelproof.sets.model import WheelSet
from wheelproof.stages import STAGES
from wheelproof.stages.check import StageFailure
from wheelproof.stages.link import _check_versions

pytestmark = pytest.mark.processes

# Runs the stage in an interpreter of its own, since what a process has loaded counts.
LINK = """
import json, sys
sys.path[:0] = sys.argv[1:3]
from wheelproof.stages import STAGES
from wheelproof.stages.check import Check, StageFailure
check, cause = Check("rocm", params=json.loads(sys.argv[3]), phase=str), None
try:
    STAGES["link"].function(check)
except StageFailure as failure:
    cause = failure.cause
print(json.dumps([cause, check.details["libraries"]]))
"""
HIP, MIGRAPHX = "libamdhip64.so.7", "libmigraphx_c.so.3"
BLAS, FFT = "librocblas.so.5", "libhipfft.so.0"


def installed(jax="0.11.1", jaxlib="0.11.1", plugin="0.11.1", pjrt="0.11.1", **more):
    packages = {"jax": jax, "jaxlib": jaxlib, "jax-rocm7-plugin": plugin, "jax-rocm7-pjrt": pjrt}
    packages |= {name.replace("_", "-"): version for name, version in more.items()}
    return {name: version for name, version in packages.items() if version}


def belongs_together(packages):
    try:
        _check_versions(packages)
    except StageFailure:
        return False
    return True


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        (installed(), True),
        (installed(plugin="0.11.1.post1"), True),
        (installed(plugin="0.11.1+rocm10.1.0", pjrt="0.11.1+rocm10.1.0"), True),
        (installed(jax="0.11.2"), True),
        (installed(plugin=None, pjrt=None), True),
        (installed(jax="0.11.0"), False),
        (installed(jaxlib=None), False),
        (installed(jax="0.12.1", jaxlib="0.12.1"), True),
        (installed(pjrt=None), False),
        (installed(plugin="0.11.1+rocm7.14.0", pjrt="0.11.1+rocm7.14.1"), True),
        (installed(jax_rocm10_plugin="0.11.1", jax_rocm10_pjrt="0.11.1"), False),
    ],
)
def test_which_versions_belong_together(packages, expected):
    assert belongs_together(packages) is expected


@pytest.fixture
def site(tmp_path):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux's loader and a C compiler")
    return tmp_path / "site packages"


def library(path, *linked, runpath=None):
    """Build a library that calls a function in each of the `linked` ones."""

    def function(file):
        return file.name.partition(".")[0]

    source = "".join(f"void {function(other)}(void);" for other in linked)
    calls = "".join(f"{function(other)}();" for other in linked)
    source += f"void {function(path)}(void) {{ {calls} }}"
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, "-xc", "-"]
    if runpath:
        command.append(f"-Wl,--enable-new-dtags,-rpath,{runpath}")
    if linked:
        command += ["-xnone", *linked]
    subprocess.run(command, input=source, text=True, check=True, timeout=60)
    return path


def loading_module(path, file):
    """Write a module that loads a library by its path when it is imported."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"import ctypes; ctypes.CDLL({str(file)!r})")


def link(site, packages, folders=(), imports=(), platform="rocm"):
    """Return the stage's cause, or None if it passes, and where it found each library."""
    wheel_set = WheelSet(
        name="s", platform=platform, python="3.12", packages=list(packages), imports=list(imports)
    )
    params = json.dumps(parameters_for(STAGES["link"], wheel_set, packages))
    env = without_interference(os.environ) | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}
    command = [sys.executable, "-I", "-c", LINK, site, CHECKOUT / "scripts", params]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.processes
class TestOnnxRuntime:
    @pytest.fixture(autouse=True)
    def wheels(self, site):
        """MIGraphX finds ROCm's wheels by its RUNPATH here, and the provider finds nothing."""
        self.hip = library(site / "_rocm_sdk_core/lib" / HIP)
        self.migraphx = library(
            site / "migraphx_libs" / MIGRAPHX, self.hip, runpath=self.hip.parent
        )
        library(site / "onnxruntime_ep_migraphx/libprovider.so", self.migraphx, self.hip)
        self.packages = {"onnxruntime": "1.29.0"}
        self.found = {HIP: str(self.hip), MIGRAPHX: str(self.migraphx)}

    def test_a_set_that_lacks_its_library_paths_fails(self, site):
        missing = dict.fromkeys(self.found, "not found")
        assert link(site, self.packages) == ["missing-library", missing]

    def test_its_library_paths_make_it_pass(self, site):
        folders = [self.hip.parent, self.migraphx.parent]
        assert link(site, self.packages, folders) == [None, self.found]

    def test_what_the_sets_imports_load_needs_no_path(self, site):
        loading_module(site / "migraphx.py", self.migraphx)
        assert link(site, self.packages)[0] == "missing-library"
        assert link(site, self.packages, imports=["migraphx"]) == [None, self.found]

    def test_a_loaded_library_does_not_bring_its_neighbours(self, site):
        loading_module(site / "migraphx.py", library(self.migraphx.with_name("libother.so")))
        assert link(site, self.packages, imports=["migraphx"])[0] == "missing-library"

    def test_what_onnx_runtime_itself_loads_needs_no_path(self, site):
        bridge = library(site / "onnxruntime/capi/libonnxruntime_providers_shared.so")
        library(bridge.with_name("libonnxruntime_providers_migraphx.so"), bridge)
        loading_module(site / "onnxruntime/__init__.py", bridge)
        folders = [self.hip.parent, self.migraphx.parent]
        assert link(site, self.packages, folders) == [None, self.found]

    def test_a_system_rocm_does_not_pass_for_the_sets_own(self, site):
        system = library(site.parent / "system-rocm" / HIP)
        assert link(site, self.packages, [system.parent, self.migraphx.parent])[0] == "system-rocm"


@pytest.mark.processes
class TestLibrariesOpenedByName:
    @pytest.fixture(autouse=True)
    def plugin(self, site):
        """A plugin that links only HIP, from a system ROCm that only its RUNPATH names."""
        self.system = site.parent / "system-rocm"
        hip = library(self.system / HIP)
        library(site / "jax_plugins/xla_rocm7/xla_rocm_plugin.so", hip, runpath=self.system)

    def test_missing_ones_fail(self, site):
        library(self.system / BLAS)
        cause, libraries = link(site, installed())
        assert (cause, libraries[FFT]) == ("missing-library", "not found")

    def test_they_are_found_by_the_plugins_runpath(self, site):
        found = {name: str(library(self.system / name)) for name in (HIP, BLAS, FFT)}
        assert link(site, installed()) == [None, found]

    def test_they_are_found_on_the_library_path(self, site):
        files = [library(site / "_rocm_sdk_libraries/lib" / name) for name in (BLAS, FFT)]
        assert link(site, installed())[0] == "missing-library"
        assert link(site, installed(), [files[0].parent])[0] is None

    def test_cudas_plugin_looks_in_nvidias_wheels_by_itself(self, site):
        library(site / "jax_plugins/xla_cuda12/xla_cuda_plugin.so")
        runtime = library(site / "nvidia/cuda_runtime/lib/libcudart.so.12")
        packages = {"jax": "0.9.2", "jaxlib": "0.9.2"}
        packages |= {"jax-cuda12-plugin": "0.9.2", "jax-cuda12-pjrt": "0.9.2"}
        assert link(site, packages, platform="cuda")[1][runtime.name] == str(runtime)
