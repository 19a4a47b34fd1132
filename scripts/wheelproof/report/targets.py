"""Targets: the kinds of device, such as gfx1151 or cpu, under which sets and rows are listed."""

import re

from wheelproof.host.hardware import hardware
from wheelproof.platforms import PLATFORMS, platform_for_target
from wheelproof.sets.model import WheelSet

FIRST_TARGET = "gfx1151"
"""Most readers come for this one, so every list starts with it."""


def target_of(wheel_set: WheelSet) -> str:
    """Return the target that a set names, or else its platform's default one."""
    return wheel_set.target or PLATFORMS[wheel_set.platform].default_target


def target_meant_by(word: str) -> str:
    """Return the target for what a user typed, which may be the name of a platform."""
    name = word.strip().lower()
    if name in PLATFORMS:
        return PLATFORMS[name].default_target
    return name


def could_be_target(word: str) -> bool:
    """Say whether a word is a platform's target, or starts as its targets do, as "gfx" does.

    A GPU that no set names yet may have a name of a new form.
    """
    if platform_for_target(word):
        return True
    for platform in PLATFORMS.values():
        leading_letters = re.match(r"[a-z]+", platform.target or "")
        if leading_letters and word.startswith(leading_letters[0]):
            return True
    return False


def target_title(target: str) -> str:
    """Return the heading for a target: with the GPU's common name, or as its platform's title."""
    if common_name := hardware().names.get(target):
        return f"{target} ({common_name})"
    platform = platform_for_target(target)
    if platform and target == platform.default_target:
        return platform.title
    return target


def target_order(target: str) -> tuple[int, str]:
    """Return a sort key: `FIRST_TARGET`, other kinds of GPU, whole platforms, and last no GPU."""
    platform = platform_for_target(target)
    if target == FIRST_TARGET:
        return 0, target
    if platform and platform.has_target(target):
        return 1, target
    if platform and platform.vendor is None:
        return 3, target
    return 2, target
