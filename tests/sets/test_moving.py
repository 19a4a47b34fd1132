"""Sets that follow the latest release, or the newest nightly."""

import pytest
from msgspec.structs import replace

from support.index import LoopbackIndex
from wheelproof.errors import CannotJudge
from wheelproof.investigating.candidates import candidates
from wheelproof.sets.model import Index, WheelSet
from wheelproof.sets.moving import pin_newest

pytestmark = pytest.mark.processes

PARTS = ["jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt"]
LATEST = WheelSet(
    name="s", platform="rocm", python="3.12", packages=[*PARTS, "mujoco"], latest=True
)


@pytest.fixture
def index(monkeypatch):
    """A stand-in for PyPI, which this process uses."""
    with LoopbackIndex(missing=404) as index:
        index.add("pip", "1.0")
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        yield index


def publish(index, version, parts=PARTS, **options):
    for name in parts:
        index.add(name, version, **options)


def test_latest_is_the_newest_release_with_all_four_wheels(index):
    for version in ("0.9.2", "0.12.0", "0.13.0rc1"):
        publish(index, version)
    publish(index, "0.12.0.post1", ["jax-rocm7-plugin"])
    publish(index, "0.12.1", PARTS[:3])
    publish(index, "0.12.2", tag="cp314-cp314-any")
    pinned, variant = pin_newest(LATEST)
    assert variant == "JAX 0.12.0"
    assert list(pinned.pins.values()) == ["0.12.0", "0.12.0", "0.12.0.post1", "0.12.0", None]
    assert (LATEST.is_moving, pinned.is_moving) == (True, False)
    assert pin_newest(pinned) == (pinned, None)


def test_a_hotfix_of_jax_goes_with_the_plugin_of_its_release(index):
    publish(index, "0.12.0")
    publish(index, "0.12.0.1", PARTS[:2])
    pinned, variant = pin_newest(LATEST)
    assert (variant, pinned.pins["jax-rocm7-pjrt"]) == ("JAX 0.12.0.1", "0.12.0")


def test_no_whole_release_is_no_result(index):
    publish(index, "0.12.1", PARTS[:3])
    with pytest.raises(CannotJudge, match="no release has all the wheels of s"):
        pin_newest(LATEST)


def test_a_nightly_is_pinned_by_the_same_function(index, amd):
    publish(index, "0.11.1", PARTS[:2])
    amd.add("rocm", "10.1.0a20261001")
    publish(amd, "0.11.1+rocm10.1.0a20261001", PARTS[2:])
    nightly = replace(LATEST, latest=False, nightly=True, packages=PARTS[:2])
    pinned, variant = pin_newest(replace(nightly, index=[Index(amd.url, ["rocm", *PARTS[2:]])]))
    assert (variant, pinned.pins["jax"]) == ("nightly of 2026-10-01", "0.11.1")
    assert not pinned.is_moving


def test_the_candidates_of_a_bisection_neither_move_nor_inherit_a_mark(index):
    for version in ("0.9.2", "0.10.0", "0.12.0"):
        publish(index, version)
    found = candidates(replace(LATEST, does_not_resolve="no pjrt"), "0.9.2", "0.10.0", None)
    assert [each.wheel_set.pins["jax-rocm7-pjrt"] for each in found] == ["0.9.2", "0.10.0"]
    assert not any(each.wheel_set.is_moving or each.wheel_set.does_not_resolve for each in found)
