"""The types of vendors.toml, which explains each key."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from packaging.version import InvalidVersion, Version


class OldPlugin(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    up_to: str
    paths: dict[str, list[str]]


class SystemLibrary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    debian: str
    fedora: str
    needed_by: dict[str, str] = {}

    def is_needed_by(self, pins: Mapping[str, str | None]) -> bool:
        return any(is_up_to(pins.get(name), last) for name, last in self.needed_by.items())


class SystemRocm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    since: str
    libraries: tuple[str, ...] = ()
    minimum: str = ""
    because: str = ""


class Vendors(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    placeholders: str
    families: list[list[str]]
    same_version: dict[str, str]
    competing: dict[str, str]
    notable: str
    gpu_libraries: str
    simulators: str
    nightly_days: int
    interfering: str
    loading: str
    passed_through: str
    harmless: str
    public: frozenset[str]
    caches: list[str]
    old_plugin: OldPlugin
    system_rocm: list[SystemRocm]
    system_libraries: list[SystemLibrary]


@functools.cache
def vendors() -> Vendors:
    return msgspec.toml.decode(Path(__file__).with_name("vendors.toml").read_bytes(), type=Vendors)


def is_up_to(version: str | None, last: str) -> bool:
    """Say whether `version` is a build of the release `last`, or earlier. 7.14 includes 7.14.1."""
    limit = Version(last).release
    try:
        return Version(version or "").release[: len(limit)] <= limit
    except InvalidVersion:
        return False


def is_placeholder(package: str) -> bool:
    return re.fullmatch(vendors().placeholders, package) is not None


def is_on_pypi(package: str, version: str) -> bool:
    try:
        parsed = Version(version)
    except InvalidVersion:
        return False
    return not (is_placeholder(package) or parsed.local or parsed.is_devrelease)


def is_simulator(package: str) -> bool:
    return re.fullmatch(vendors().simulators, package) is not None


def is_gpu_library(package: str) -> bool:
    return re.fullmatch(vendors().gpu_libraries, package) is not None


@functools.lru_cache(maxsize=4096)
def is_notable(package: str) -> bool:
    return re.fullmatch(vendors().notable, package) is not None


def family_of(package: str) -> str:
    """A regular expression for the packages whose version moves with this one's."""
    families = ("|".join(family) for family in vendors().families)
    return next((f for f in families if re.fullmatch(f, package)), re.escape(package))
