"""The types of vendors.toml, which explains each key."""

import functools
import re
from pathlib import Path

import msgspec


class OldPlugin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    up_to: str
    paths: dict[str, list[str]]


class Vendors(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    placeholders: str
    families: list[list[str]]
    notable: str
    nightly_days: int
    interfering: str
    caches: list[str]
    old_plugin: OldPlugin


@functools.cache
def vendors() -> Vendors:
    return msgspec.toml.decode(Path(__file__).with_name("vendors.toml").read_bytes(), type=Vendors)


def is_placeholder(package: str) -> bool:
    return re.fullmatch(vendors().placeholders, package) is not None


@functools.lru_cache(maxsize=4096)
def is_notable(package: str) -> bool:
    return re.fullmatch(vendors().notable, package) is not None


def family_of(package: str) -> str:
    """A regular expression for the packages whose version moves with this one's."""
    families = ("|".join(family) for family in vendors().families)
    return next((f for f in families if re.fullmatch(f, package)), re.escape(package))
