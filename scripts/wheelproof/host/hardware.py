"""The types of hardware.toml, and the known-bad facts that a machine matches."""

import functools
import re
from pathlib import Path

import msgspec

from wheelproof.host.model import Gpu, Host, facts


class KnownBad(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    target: str
    fact: str
    value: str
    problem: str
    fix: str


class Hardware(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    apus: list[str]
    names: dict[str, str]
    known_bad: list[KnownBad]


@functools.cache
def hardware() -> Hardware:
    data = Path(__file__).with_name("hardware.toml").read_bytes()
    return msgspec.toml.decode(data, type=Hardware)


def known_bad(host: Host, gpu: Gpu | None) -> list[KnownBad]:
    known = facts(host, gpu)
    return [
        rule
        for rule in hardware().known_bad
        if gpu and gpu.target == rule.target and re.fullmatch(rule.value, known.get(rule.fact, ""))
    ]
