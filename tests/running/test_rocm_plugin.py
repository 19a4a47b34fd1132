"""Runs on a GPU, and what goes wrong in them: PyPI's real ROCm plugin on the stand-in GPU."""

import os
import re
import shutil

import pytest

from support import stand_in
from support.machines import amd_gpu
from support.project import CHECKOUT, is_running
from support.stand_in import DRIVER_FILES, ROCM_FOLDER, ROCM_VERSION, SET, site_packages
from wheelproof.compiling import stand_ins

pytestmark = [pytest.mark.wheels, stand_in.needs_the_emulator]


@pytest.fixture(autouse=True)
def _emulator_variables(project):
    project.env |= stand_in.variables()


def jaxcheck(project, venv, *arguments, **options):
    return project.run("check", "--python", venv, *arguments, **options)


def verdicts(project):
    """The status and the cause of each stage in the project's only record."""
    (stored,) = project.records()
    return {stage.name: (stage.status, stage.cause) for stage in stored.record.stages}


def failed_stages(project):
    return [stage.name for stored in project.records() for stage in stored.record.failures]


def test_a_session_installs_the_set_and_runs_it_on_the_device(project, amd, rocm_venv):
    files = dict(DRIVER_FILES)
    for library in (site_packages(rocm_venv) / ROCM_FOLDER).glob("lib*"):
        files[f"{ROCM_FOLDER}/{library.name}"] = library.read_bytes()
    amd.add_rocm(ROCM_VERSION, files=files)
    stand_in.copy_session(project, amd)
    amd_gpu(project.sysroot)

    nox = [CHECKOUT / "scripts/run", "nox", "-s", SET]
    project.call(*nox, "--", "--stages", "link", "devices", "scatter_set", status=0, timeout=900)

    assert verdicts(project) == {
        "install": ("ok", None),
        "link": ("ok", None),
        "devices": ("ok", None),
        "scatter_set": ("ok", None),
    }
    record = project.records()[0].record
    assert (record.kind, record.set.name, record.gpu.target) == ("run", SET, "gfx1151")
    indexes = {package.name: package.index for package in record.packages}
    assert indexes["jax-rocm7-pjrt"] == "pypi"
    assert indexes["rocm-sdk-core"] == amd.url
    assert record.host.simulated
    assert "simulated machine" in project.run("validate", status=2).stderr


def test_link_and_devices_pass_and_name_what_they_found(project, rocm_venv):
    amd_gpu(project.sysroot)
    jaxcheck(project, rocm_venv, "--stages", "link", "devices", status=0)
    assert verdicts(project) == {"link": ("ok", None), "devices": ("ok", None)}
    hip = project.stage("link").details["libraries"]["libamdhip64.so.7"]
    assert hip.endswith(f"{ROCM_FOLDER}/libamdhip64.so.7")
    details = project.stage("devices").details
    assert details["devices"] == [project.env["WHEELPROOF_EMULATOR_NAME"]]
    assert "rocm" in details["runtime"]


def test_libraries_from_outside_the_set_fail_link(project, rocm_venv):
    system = shutil.copytree(site_packages(rocm_venv) / ROCM_FOLDER, project.root / "system-rocm")
    jaxcheck(project, rocm_venv, "--stages", "link", status=1, LD_LIBRARY_PATH=str(system))
    assert verdicts(project) == {"link": ("fail", "system-rocm")}


def test_a_matmul_that_reports_success_and_computes_nothing_is_a_wrong_result(project, rocm_venv):
    amd_gpu(project.sysroot)
    jaxcheck(project, rocm_venv, "--stages", "matmul", status=1, STANDIN_IDLE_PRODUCT="1")
    assert verdicts(project) == {"matmul": ("fail", "wrong-result")}
    assert "elements are wrong" in project.stage("matmul").error


def test_a_fault_that_then_hangs_is_killed_and_the_next_stage_runs(project, rocm_venv):
    amd_gpu(project.sysroot)
    stages = ["--stages", "scatter_set", "cross_concat", "--pause", "0"]
    jaxcheck(project, rocm_venv, *stages, status=1, STANDIN_FAULT="scatter")
    assert list(verdicts(project).items()) == [
        ("scatter_set", ("fault", "aperture-violation")),
        ("cross_concat", ("ok", None)),
    ]
    assert len(project.stage("scatter_set").attempts) == 1
    (pid,) = re.findall(r"stand-in: process (\d+) hangs", project.log("scatter_set"))
    assert not is_running(pid)


def test_a_gpu_that_passes_only_small_programs_has_not_recovered(project, rocm_venv):
    amd_gpu(project.sysroot)
    project.env |= {"STANDIN_FAULT": "scatter", "STANDIN_WEDGED": "1"}
    jaxcheck(project, rocm_venv, "--stages", "scatter_set", "scatter_add", "--pause", "0", status=1)
    assert verdicts(project)["scatter_add"] == ("skipped", "gpu-unresponsive")


def test_the_rest_is_skipped_if_the_gpu_never_answers_and_resume_runs_it(project, rocm_venv):
    amd_gpu(project.sysroot)
    stages = ["--stages", "scatter_set", "scatter_add"]
    # The probe opens the device and launches, but its sum is wrong.
    broken = {"STANDIN_FAULT": "scatter", "STANDIN_IDLE_KERNEL": "add"}
    jaxcheck(project, rocm_venv, *stages, "--pause", "0", status=1, **broken)
    assert verdicts(project) == {
        "scatter_set": ("fault", "aperture-violation"),
        "scatter_add": ("skipped", "gpu-unresponsive"),
    }
    jaxcheck(project, rocm_venv, *stages, "--resume", status=1)
    assert verdicts(project) == {
        "scatter_set": ("fault", "aperture-violation"),
        "scatter_add": ("ok", None),
    }


def test_the_wrong_gpu_counts_against_no_set(project, rocm_venv):
    amd_gpu(project.sysroot)
    amd_gpu(project.sysroot, 110000, node=2)
    project.env |= stand_in.variables("gfx1100")
    done = jaxcheck(project, rocm_venv, "--stages", "devices", status=3)
    assert "JAX uses a gfx1100, not a gfx1151" in done.stderr
    assert failed_stages(project) == []


def test_a_machine_with_no_gpu_counts_against_no_set(project, rocm_venv):
    stages = ["--stages", "link", "devices"]
    done = jaxcheck(project, rocm_venv, *stages, status=3, STANDIN_NO_DEVICE="1")
    assert re.search(r"no (AMD )?GPU", done.stderr)
    assert failed_stages(project) == []


def test_a_runtime_that_misses_a_usable_gpu_fails_devices(project, rocm_venv):
    amd_gpu(project.sysroot)
    jaxcheck(project, rocm_venv, "--stages", "link", "devices", status=1, STANDIN_NO_DEVICE="1")
    assert verdicts(project) == {"link": ("ok", None), "devices": ("fail", "device-not-found")}


def test_a_target_that_the_plugin_refuses_is_named_with_its_override(project, rocm_venv):
    amd_gpu(project.sysroot, 110002)
    project.env |= stand_in.variables("gfx1102")
    done = jaxcheck(project, rocm_venv, "--stages", "devices", status=1)
    assert verdicts(project) == {"devices": ("fail", "arch-unsupported")}
    said = " ".join(done.text.split())
    assert "The plugin refuses gfx1102" in said
    assert "HSA_OVERRIDE_GFX_VERSION=11.0.0" in said


def test_a_library_that_lacks_an_imported_function_fails_link(project, rocm_venv):
    # Hard links make the copy cheap. Its libraries are removed, so the originals are not rewritten.
    venv = shutil.copytree(rocm_venv, project.root / "venv", symlinks=True, copy_function=os.link)
    site = site_packages(venv)
    shutil.rmtree(site / ROCM_FOLDER)
    required = stand_ins.required_libraries(site)
    del required["libhipsolver"].functions["hipsolverSgeqrf"]
    stand_in.build_libraries(required, site / ROCM_FOLDER)

    jaxcheck(project, venv, "--stages", "link", status=1)
    assert verdicts(project) == {"link": ("fail", "abi-mismatch")}
    assert "hipsolverSgeqrf" in project.stage("link").error
