"""The types of hardware.toml, and the known-bad facts that a machine matches."""

import functools
import re
from pathlib import Path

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
    """All of hardware.toml."""

    apus: list[str]
    names: dict[str, str]
    common: dict[str, str]
    cards: dict[str, list[str]]
    brands: dict[str, str]
    device_ids: dict[str, list[int]]
    known_bad: list[KnownBad]
    without_set: list[WithoutSet]


@functools.cache
def hardware() -> Hardware:
    """Read hardware.toml, once."""
    data = Path(__file__).with_name("hardware.toml").read_bytes()
    return msgspec.toml.decode(data, type=Hardware)


def known_bad(host: Host, gpu: Gpu | None) -> list[KnownBad]:
    """Return the rules that this machine breaks, for this GPU."""
    if gpu is None:
        return []
    known = facts(host, gpu)
    broken = []
    for rule in hardware().known_bad:
        if rule.target == gpu.target and re.fullmatch(rule.value, known.get(rule.fact, "")):
            broken.append(rule)
    return broken
