"""What must hold of the files in sessions/."""

import dataclasses
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from packaging.requirements import Requirement

from support.project import CHECKOUT
from wheelproof.backends import DEVICE
from wheelproof.errors import CannotJudgeSet
from wheelproof.host.model import Host
from wheelproof.investigating.choice import reason_it_cannot_run
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.install import Installer
from wheelproof.sets.installing.commands import install_commands
from wheelproof.sets.installing.defaults import defaults_for
from wheelproof.sets.installing.export import as_pyproject
from wheelproof.sets.model import WheelSet
from wheelproof.sets.moving import pin_newest
from wheelproof.sets.rocm import release_of, rocm_need
from wheelproof.sets.validation import load_all
from wheelproof.stages import JAX
from wheelproof.workspace import Workspace

SETS = {wheel_set.name: wheel_set for wheel_set in load_all(Workspace(CHECKOUT))[0]}
COMMAND_BUFFERS_OFF = "--xla_gpu_enable_command_buffer="
TRITON_GEMM_OFF = "--xla_gpu_enable_triton_gemm=false"


def pypi_half(wheel_set):
    """Return what the set takes from PyPI. It holds no index, and no wheel's address."""
    return WheelSet(
        name="half",
        platform=wheel_set.platform,
        python=wheel_set.python,
        packages=[text for text in wheel_set.packages if not Requirement(text).url],
        latest=wheel_set.latest,
    )


def with_extras_joined(halves):
    """Return one for each choice of pins. It asks for the extras of all targets at once."""
    choices = {}
    for half in halves:
        requirements = [Requirement(text) for text in half.packages]
        pins = [f"{requirement.name}{requirement.specifier}" for requirement in requirements]
        key = (half.platform, half.python, half.latest, *pins)
        _, joined = choices.setdefault(key, (half, requirements))
        for first, other in zip(joined, requirements, strict=True):
            first.extras |= other.extras
    return [replace(half, packages=list(map(str, joined))) for half, joined in choices.values()]


def resolves(half):
    """False if a mirror lacks a version. Raises InstallFailed if the pins conflict.

    A pjrt wheel needs nothing, and is so large that an index may have it late, or never.
    """
    left_out = ["rocm", *(name for name in half.pins if name.endswith("-pjrt"))]
    installer = dataclasses.replace(Installer.for_own_system(half), left_out=left_out)
    try:
        installer.resolve(pin_newest(half)[0])
    except CannotJudgeSet:
        return False
    return True


@pytest.mark.wheels
def test_the_pins_that_each_set_takes_from_pypi_fit_together():
    halves = with_extras_joined(map(pypi_half, SETS.values()))
    fitting = []
    for half in sorted(halves, key=lambda half: -len(half.packages)):
        system = PLATFORMS[half.platform].resolves_for
        choice = {system, half.python, half.latest, *half.packages}
        is_part_of_one_that_fits = any(choice <= other for other in fitting)
        if not is_part_of_one_that_fits and resolves(half):
            fitting.append(choice)
    assert fitting


def test_a_plugin_and_its_pjrt_have_one_version():
    for wheel_set in SETS.values():
        pins = wheel_set.pins
        for name in (name for name in pins if name.endswith("-pjrt")):
            assert pins[name] == pins[name.replace("-pjrt", "-plugin")], wheel_set.name


def test_a_set_that_some_index_lacks_today_is_still_tried():
    host = Host(system="Linux")
    assert reason_it_cannot_run(SETS["gfx1102-jax0.12.1-rocm10.2.0"], DEVICE, host) is None


def test_jaxs_own_extra_comes_with_the_index_that_it_needs():
    wheel_set = SETS["gfx1151-jax0.12.1-rocm10.2.0"]
    assert "jax[rocm10-device-gfx1151]==0.12.1" in wheel_set.packages
    assert "https://stable.repo.amd.com/rocm/whl-next/" in install_commands(wheel_set)


def flags_of(wheel_set):
    return wheel_set.env.get("XLA_FLAGS", "").split()


def test_command_buffers_are_off_where_training_is_reported_to_need_that():
    checked = []
    for wheel_set in (each for each in SETS.values() if each.framework is JAX):
        need = rocm_need(wheel_set)
        rocm = wheel_set.pins.get("rocm") or need.minimum or need.major or ""
        is_a_radeon = wheel_set.target in ("gfx1100", "gfx1101", "gfx1102", "gfx1200", "gfx1201")
        is_reported = wheel_set.name.startswith(("gfx1201", "gfx1100-jax0.11.0"))
        if is_reported or (is_a_radeon and release_of(rocm) >= (7, 14)):
            checked.append(wheel_set.name)
            assert COMMAND_BUFFERS_OFF in flags_of(wheel_set), wheel_set.name
    assert {"gfx1100-jax0.11.0-rocm10.0.0", "gfx1201-jax0.11.2-system-rocm10"} <= set(checked)


def test_triton_gemm_is_off_on_gfx1102_and_nowhere_else():
    for wheel_set in (each for each in SETS.values() if each.framework is JAX):
        is_off = TRITON_GEMM_OFF in flags_of(wheel_set)
        assert is_off == (wheel_set.target == "gfx1102"), wheel_set.name


def test_the_flags_reach_the_venv_the_export_and_the_recipe():
    wheel_set = SETS["gfx1102-jax0.11.1-rocm10.1.0"]
    flags = f"{COMMAND_BUFFERS_OFF} {TRITON_GEMM_OFF}"
    venv = SimpleNamespace(packages={}, glob=lambda *patterns: [])
    assert defaults_for(wheel_set, venv, None, False).variables["XLA_FLAGS"] == flags
    assert f"export XLA_FLAGS='{flags}'" in install_commands(wheel_set)
    assert f"export XLA_FLAGS='{flags}'" in as_pyproject(wheel_set, [], "")


def test_marks_are_no_part_of_the_fingerprint():
    wheel_set = SETS["gfx1151-jax0.11.1"]
    marked = replace(wheel_set, preferred=False, does_not_resolve="gone")
    assert marked.fingerprint == wheel_set.fingerprint


def test_a_refused_target_gets_the_override_and_the_other_targets_wheels():
    wheel_set = SETS["gfx1102-jax0.11.1-rocm10.1.0"]
    assert (wheel_set.target, wheel_set.runs_as) == ("gfx1102", "gfx1100")
    assert wheel_set.env["HSA_OVERRIDE_GFX_VERSION"] == "11.0.0"
    assert "the plugin refuses gfx1102" in wheel_set.description
    assert wheel_set.index == SETS["gfx1100-jax0.11.1-rocm10.1.0"].index


def test_only_plugins_that_are_known_to_refuse_a_target_get_the_override():
    for wheel_set in SETS.values():
        plugins = [text for text in wheel_set.packages if text.startswith("jax-rocm")]
        is_tried = bool(plugins) and wheel_set.pins["jax"] != "0.12.1"  # Reported to accept it.
        is_reported = wheel_set.pins.get("jax-rocm10-plugin") == "0.11.1+rocm10.1.0"
        refuses = wheel_set.target == "gfx1102" and (is_tried or is_reported)
        assert wheel_set.runs_as == ("gfx1100" if refuses else None), wheel_set.name


def test_each_amd_set_for_onnx_runtime_brings_migraphx_and_its_paths():
    for wheel_set in SETS.values():
        if (wheel_set.platform, wheel_set.framework.name) == ("rocm", "onnxruntime"):
            assert {"migraphx", "migraphx-libs"} <= wheel_set.pins.keys()
            assert {"migraphx_libs", "_rocm_sdk_core/lib"} <= set(wheel_set.library_paths)
