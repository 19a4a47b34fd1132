"""A wheel set, as session files define it and records keep it."""

import functools
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelproof.platforms import PLATFORMS
from wheelproof.stages import Framework, framework_among

PYPI = "pypi"
# Some private indexes take their token as a folder. Hashes of commits and files have other lengths.
_TOKEN_IN_A_PATH = re.compile(
    r"(?<=/)((?=\w*\d)(?=\w*[A-Z])(?=\w*[a-z])\w{16,}|[0-9a-f]{32}|[0-9a-f]{48})(?=/|$)"
)
if TYPE_CHECKING:
    PlatformName = str
else:  # So that msgspec checks the name, and the schemas list the names.
    PlatformName = Literal[tuple(PLATFORMS)]


class Index(msgspec.Struct, frozen=True, omit_defaults=True):
    """Packages that come from this address and nowhere else."""

    url: str
    packages: list[str]
    find_links: bool = False


class Package(msgspec.Struct, frozen=True, gc=False):
    """An installed package. Its index is `pypi`, `unknown`, or an index's or a wheel's address."""

    name: str
    version: str
    index: str


class WheelSet(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The wheels to test together, and how to run them."""

    name: str
    description: str = ""
    platform: PlatformName
    target: str | None = None
    runs_as: str | None = None
    python: str
    packages: list[str] = []
    index: list[Index] = []
    env: dict[str, str] = {}
    library_paths: list[str] = []
    symlinks: dict[str, str] = {}
    imports: list[str] = []
    nightly: bool = False
    latest: bool = False
    system_rocm: bool = False
    preferred: bool = False
    does_not_resolve: str = ""
    withheld: dict[str, str] = {}
    """Only in a record: by variable, a keyed digest of each value that it hides."""

    @property
    def is_moving(self) -> bool:
        """Whether its versions are chosen anew for each run, by `moving.pin_newest`."""
        return self.nightly or self.latest

    @property
    def requirements(self) -> list[tuple[str, Index | None]]:
        """Each requirement, with its index, or None for PyPI."""
        on_indexes = [(text, index) for index in self.index for text in index.packages]
        return [*((text, None) for text in self.packages), *on_indexes]

    @property
    def index_by_package(self) -> dict[str, Index]:
        return {package_name(text): index for index in self.index for text in index.packages}

    @property
    def pins(self) -> dict[str, str | None]:
        """Each package that the set names, with its version if it is pinned to one."""
        return {package_name(text): pinned_version(text) for text, _ in self.requirements}

    @property
    def framework(self) -> Framework:
        return framework_among(self.pins)

    @property
    def fingerprint(self) -> str:
        """Equal for two sets that install and run the same, whatever they are called."""
        essence = replace(self.unmarked(), name="", description="")
        return hashlib.sha256(msgspec.json.encode(essence, order="sorted")).hexdigest()[:8]

    def unmarked(self) -> "WheelSet":
        """The same set without the marks that only steer advice."""
        return replace(self, preferred=False, does_not_resolve="")

    def repinned(self, versions: Mapping[str, str]) -> "WheelSet":
        """The same set with these packages at other versions, which may well resolve."""

        def pins(texts: list[str]) -> list[str]:
            return [_repinned(text, versions.get(package_name(text))) for text in texts]

        indexes = [replace(i, packages=pins(i.packages)) for i in self.index]
        return replace(self, packages=pins(self.packages), index=indexes, does_not_resolve="")


@dataclass(frozen=True)
class Changes:
    """What --python and --env change in a set."""

    python: str | None = None
    env: dict[str, str] = field(default_factory=dict)

    def applied_to(self, wheel_set: WheelSet) -> WheelSet:
        return replace(
            wheel_set, python=self.python or wheel_set.python, env=wheel_set.env | self.env
        )

    def in_words(self, wheel_set: WheelSet) -> list[str]:
        """Say what really differs from the set, without the values, which may be secret."""
        words = []
        if self.python not in (None, wheel_set.python):
            words.append(f"Python {self.python}")
        for name, value in self.env.items():
            if wheel_set.env.get(name) != value:
                words.append(f"{name} set")
        return words


@functools.lru_cache(maxsize=4096)
def package_name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


@functools.lru_cache(maxsize=4096)
def pinned_version(requirement: str) -> str | None:
    match = re.search(r"==\s*([\w.+!]+)\s*(?:;|$)", requirement)
    return match[1] if match else None


def _repinned(text: str, version: str | None) -> str:
    if version is None:
        return text
    requirement = Requirement(text)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    marker = f"; {requirement.marker}" if requirement.marker else ""
    return f"{requirement.name}{extras}=={version}{marker}"


def public_url(url: str) -> str:
    address = re.sub(r"(?<=://)[^/]*@|\?[^#]*", "", url)
    return address if "file://" in url else _TOKEN_IN_A_PATH.sub("<secret>", address)


def without_credentials(wheel_set: WheelSet) -> WheelSet:
    return replace(
        wheel_set,
        packages=[public_url(text) for text in wheel_set.packages],
        index=[replace(index, url=public_url(index.url)) for index in wheel_set.index],
    )
