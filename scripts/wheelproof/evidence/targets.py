"""Targets: the kinds of device, such as gfx1151 or cpu, under which sets and rows are listed."""

import re

from wheelproof.errors import BadInput
from wheelproof.host.hardware import Card, cards_like, cards_named, hardware
from wheelproof.platforms import PLATFORMS, platform_for_target
from wheelproof.sets.model import WheelSet

_ASK_DOCTOR = "`wheelproof doctor` shows the target of this machine's GPU."


def target_of(wheel_set: WheelSet) -> str:
    return wheel_set.target or PLATFORMS[wheel_set.platform].default_target


def target_meant_by(word: str) -> str:
    """Return the target for what a user typed: a target, a platform, or the name of a card.

    A name that fits cards of several targets is refused, and so is one that looks like a card's
    but is not known. Any other word is returned in lower case, since a set may have it as a target.
    """
    name = word.strip().lower()
    if name in PLATFORMS:
        return PLATFORMS[name].default_target
    if could_be_target(name):
        return name
    for target, brand in hardware().brands.items():
        if re.search(brand, name):
            return target
    cards = cards_named(name)
    if len({card.target for card in cards}) > 1:
        problem = f"--target: '{word}' fits GPUs of several targets"
        raise BadInput(problem, f"Choose one of {_listed(cards)}. {_ASK_DOCTOR}")
    if cards:
        return cards[0].target
    problem = f"--target: no GPU is known as '{word}'"
    if near := cards_like(name):
        raise BadInput(problem, f"The nearest names are {_listed(near)}. {_ASK_DOCTOR}")
    if " " in name:
        raise BadInput(problem, f"Give its target, such as gfx1100 or cuda. {_ASK_DOCTOR}")
    return name


def _listed(cards: list[Card]) -> str:
    return ", ".join(f"{card.name} ({card.target})" for card in cards)


def could_be_target(word: str) -> bool:
    """A GPU that no set names yet may have a target of a new form, so its "gfx" is enough."""
    prefixes = (re.match(r"[a-z]+", platform.target or "") for platform in PLATFORMS.values())
    has_a_prefix = any(prefix and word.startswith(prefix[0]) for prefix in prefixes)
    return has_a_prefix or platform_for_target(word) is not None


def target_title(target: str) -> str:
    if common_name := hardware().names.get(target):
        return f"{target} ({common_name})"
    platform = platform_for_target(target)
    if platform and target == platform.default_target:
        return platform.title
    return target


def target_order(target: str) -> tuple[int, str]:
    """Most readers come for gfx1151. Then follow other GPUs, whole platforms, and the CPU."""
    platform = platform_for_target(target)
    if target == "gfx1151":
        return 0, target
    if platform and platform.has_target(target):
        return 1, target
    return 3 if platform and platform.vendor is None else 2, target
