"""Check that a set's name says nothing that its pins contradict."""

import re

from wheelproof.sets.model import WheelSet

_NAMED_VERSION = re.compile(r"(?<![a-z])(jax|rocm)-?(\d+(?:\.\d+)+)")


def name_contradiction(wheel_set: WheelSet) -> str | None:
    """Say how the name and the pins disagree, if they do. "jax0.11" fits any jax 0.11.x."""
    pins = wheel_set.pins
    for package, named in _NAMED_VERSION.findall(wheel_set.name.lower()):
        pinned = pins.get(package)
        if pinned and not re.match(rf"{re.escape(named)}(?!\d)", f"{pinned}.0"):
            return f"'{wheel_set.name}' says {package} {named}, but it pins {package}=={pinned}"
    return None
