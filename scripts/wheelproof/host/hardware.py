"""What hardware.toml knows: which machines are known to fail, and which card is which target."""

import difflib
import functools
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from wheelproof.host.model import Gpu, Host, facts

SYSTEM_ROCM = "system ROCm"
"""The name of the fact that holds the version in /opt/rocm."""


class KnownBad(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A value of one fact about a machine with which a target is known to fail."""

    target: str
    fact: str
    value: str
    problem: str
    fix: str


class WithoutSet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What is known of JAX on some targets that no set is made for."""

    targets: str
    known: str
    like: str | None = None
    runs_as: str | None = None


class Hardware(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    apus: list[str]
    names: dict[str, str]
    common: dict[str, str]
    cards: dict[str, list[str]]
    brands: dict[str, str]
    device_ids: dict[str, list[int]]
    known_bad: list[KnownBad]
    without_set: list[WithoutSet]


class Card(NamedTuple):
    """The name of a graphics card, or of a processor with a GPU, and its target."""

    name: str
    target: str


@functools.cache
def hardware() -> Hardware:
    data = Path(__file__).with_name("hardware.toml").read_bytes()
    return msgspec.toml.decode(data, type=Hardware)


def known_bad(host: Host, gpu: Gpu | None) -> list[KnownBad]:
    if gpu is None:
        return []
    known = facts(host, gpu)
    rules = [rule for rule in hardware().known_bad if rule.target == gpu.target]
    return [rule for rule in rules if re.fullmatch(rule.value, known.get(rule.fact, ""))]


def all_cards() -> list[Card]:
    cards = [Card(name, target) for target, name in hardware().names.items()]
    for target, names in hardware().cards.items():
        cards += [Card(name, target) for name in names]
    return cards


def cards_named(text: str) -> list[Card]:
    """Return the cards with this name; or else those whose name has all of its words.

    No word is guessed away, because one letter can mean another chip: the RX 7700S is no RX 7700.
    """
    if exact := [card for card in all_cards() if _key(card.name) == _key(text)]:
        return exact
    words = set(_words(text))
    has_model_number = any(word.isdecimal() and len(word) > 1 for word in words)
    if not has_model_number:
        return []
    return [card for card in all_cards() if words <= set(_words(card.name))]


def cards_like(text: str) -> list[Card]:
    by_key = {_key(card.name): card for card in all_cards()}
    keys = difflib.get_close_matches(_key(text), by_key, n=3, cutoff=0.65)
    return [by_key[key] for key in keys]


def _words(name: str) -> list[str]:
    # A processor calls itself "AMD RYZEN AI MAX+ 395 w/ Radeon 8060S".
    name = re.sub(r"\((tm|r)\)| w/ .*", " ", name.lower())
    name = re.sub("amd|radeon|instinct|graphics|gpu", " ", name)
    return re.findall(r"[a-z]+|[0-9]+", name)


def _key(name: str) -> str:
    return "".join(_words(name))
