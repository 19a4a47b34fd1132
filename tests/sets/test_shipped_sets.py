"""What must hold of the files in sessions/."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace
from packaging.requirements import Requirement

from support.project import CHECKOUT
from wheelproof.errors import CannotJudgeSet
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.install import Installer, InstallFailed
from wheelproof.sets.model import WheelSet
from wheelproof.sets.moving import pin_newest
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

SETS = {wheel_set.name: wheel_set for wheel_set in load_all(Workspace(CHECKOUT))[0]}


def pypi_half(wheel_set):
    """Return what the set takes from PyPI. It holds no index, and no wheel's address."""
    return WheelSet(
        name="half",
        platform=wheel_set.platform,
        python=wheel_set.python,
        packages=[text for text in wheel_set.packages if not Requirement(text).url],
        latest=wheel_set.latest,
    )


def why_it_does_not_resolve(half):
    system = PLATFORMS[half.platform].resolves_for
    installer = Installer(["--python-version", half.python, "--python-platform", system])
    try:
        installer.resolve(pin_newest(half)[0])
    except (InstallFailed, CannotJudgeSet) as failure:  # The second: a mirror lacks a version.
        return str(failure)
    return None


@pytest.mark.wheels
def test_the_pypi_half_of_each_set_resolves_unless_it_is_marked():
    halves = {half.fingerprint: half for half in map(pypi_half, SETS.values())}
    with ThreadPoolExecutor(4) as pool:
        reasons = dict(zip(halves, pool.map(why_it_does_not_resolve, halves.values()), strict=True))
    wrong = {}
    for name, wheel_set in SETS.items():
        reason = reasons[pypi_half(wheel_set).fingerprint]
        if reason and not wheel_set.does_not_resolve:
            wrong[name] = f"mend it, or mark it with does_not_resolve: {reason}"
        # A mark may also be about the other half, which cannot be tried here.
        if not reason and wheel_set.does_not_resolve.startswith("PyPI"):
            wrong[name] = "it resolves now, so take out does_not_resolve"
    assert wrong == {}


def test_marks_are_no_part_of_the_fingerprint():
    wheel_set = SETS["gfx1151-jax0.11.1"]
    marked = replace(wheel_set, preferred=False, does_not_resolve="gone")
    assert marked.fingerprint == wheel_set.fingerprint


def test_a_refused_target_gets_the_override_and_the_other_targets_wheels():
    wheel_set = SETS["gfx1102-jax0.11.1-rocm10.1.0"]
    assert (wheel_set.target, wheel_set.runs_as) == ("gfx1102", "gfx1100")
    assert wheel_set.env == {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}
    assert "the plugin refuses gfx1102" in wheel_set.description
    assert wheel_set.index == SETS["gfx1100-jax0.11.1-rocm10.1.0"].index


def test_only_plugins_that_are_known_to_refuse_a_target_get_the_override():
    for wheel_set in SETS.values():
        plugins = [text for text in wheel_set.packages if text.startswith("jax-rocm")]
        is_tried = bool(plugins) and not wheel_set.does_not_resolve
        is_reported = wheel_set.pins.get("jax-rocm10-plugin") == "0.11.1+rocm10.1.0"
        refuses = wheel_set.target == "gfx1102" and (is_tried or is_reported)
        assert wheel_set.runs_as == ("gfx1100" if refuses else None), wheel_set.name


def test_each_amd_set_for_onnx_runtime_brings_migraphx_and_its_paths():
    for wheel_set in SETS.values():
        if (wheel_set.platform, wheel_set.framework.name) == ("rocm", "onnxruntime"):
            assert {"migraphx", "migraphx-libs"} <= wheel_set.pins.keys()
            assert {"migraphx_libs", "_rocm_sdk_core/lib"} <= set(wheel_set.library_paths)
