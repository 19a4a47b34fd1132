"""Pin a set that follows the newest nightly, or the latest release."""

from msgspec.structs import replace

from wheelproof.errors import CannotJudge
from wheelproof.sets import nightly
from wheelproof.sets.model import WheelSet
from wheelproof.sets.releases import releases


def pin_newest(wheel_set: WheelSet) -> tuple[WheelSet, str | None]:
    """Return the set as it stands today, and its variant: "nightly of 2026-10-01", "JAX 0.12.0".

    A set that does not move comes back as it is, with None. Raises CannotJudge if an index cannot
    be reached, or has nothing whole.
    """
    if wheel_set.nightly:
        day, pinned = nightly.newest(wheel_set)
        return pinned, f"nightly of {day}"
    if wheel_set.latest:
        return _latest_release(wheel_set)
    return wheel_set, None


def _latest_release(wheel_set: WheelSet) -> tuple[WheelSet, str]:
    """Pin the newest release of the set's framework of which no wheel is missing."""
    framework = wheel_set.framework
    for version, pinned in reversed(releases(wheel_set, framework.name).items()):
        if pinned:
            return replace(pinned, latest=False), f"{framework.title} {version}"
    raise CannotJudge(
        f"no release has all the wheels of {wheel_set.name} for Python {wheel_set.python} "
        "on this system",
        "Try another --python, or a set with fixed versions: `wheelproof sets` lists them.",
    )
