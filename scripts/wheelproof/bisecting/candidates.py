"""The versions or dates between two ends, as the indexes list them."""

import bisect
import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from packaging.version import Version

from wheelproof.errors import BadInput
from wheelproof.sets import index as indexes
from wheelproof.sets.model import Index, WheelSet, package_name, pinned_version
from wheelproof.sets.nightly import nightlies
from wheelproof.sets.uv import default_index
from wheelproof.sets.vendors import family_of

Point = TypeVar("Point", date, Version)
_DATE = r"\d{4}-\d\d-\d\d|20\d{6}"


class Candidate(NamedTuple):
    label: str
    wheel_set: WheelSet | None
    """None if only some of its wheels were published."""


def candidates(wheel_set: WheelSet, good: str, bad: str, package: str | None) -> list[Candidate]:
    """From the good end to the bad one, whichever of them is the later."""
    by_date = wheel_set.nightly or any(re.fullmatch(_DATE, end) for end in (good, bad))
    if by_date and package:
        remedy = "Bisect a nightly by date, or a package in a set with fixed versions."
        raise BadInput("--package does not go with nightlies", remedy)
    try:
        days = (date.fromisoformat(good), date.fromisoformat(bad)) if by_date else None
        versions = None if by_date else (Version(good), Version(bad))
    except ValueError:
        example = "dates such as 2026-10-01" if by_date else "versions such as 0.9.2"
        raise BadInput(f"--good {good} --bad {bad}: not two ends", f"Give two {example}.") from None
    if days:
        return _between(nightlies(wheel_set), *days)
    assert versions
    return _between(_releases(wheel_set, package or wheel_set.runtime, versions), *versions)


def _between(found: Mapping[Point, WheelSet | None], good: Point, bad: Point) -> list[Candidate]:
    if good == bad:
        raise BadInput(f"--good and --bad are both {good}", "Give two different ends.")
    whole = [point for point in found if found[point]]
    for end in (good, bad):
        if end not in whole:
            position = bisect.bisect(whole, end)
            near = whole[max(position - 1, 0) : position + 1]
            raise BadInput(
                f"the indexes do not have all the wheels of {end}",
                f"Use the nearest that they do: {' or '.join(map(str, near)) or 'there is none'}.",
            )
    points = sorted(point for point in found if min(good, bad) <= point <= max(good, bad))
    return [Candidate(str(point), found[point]) for point in points[:: 1 if good < bad else -1]]


def _releases(
    wheel_set: WheelSet, package: str, ends: tuple[Version, Version]
) -> dict[Version, WheelSet | None]:
    lead = "jax" if re.fullmatch(family_of("jax"), package_name(package)) else package_name(package)
    if lead not in {package_name(text) for text, _ in wheel_set.requirements}:
        wheel_set = replace(wheel_set, packages=[*wheel_set.packages, lead])
    pypi = Index(default_index(), ["pip"])
    available = {}
    for text, index in wheel_set.requirements:
        name = package_name(text)
        if re.fullmatch(family_of(lead), name):
            versions = indexes.versions(index or pypi, name, wheel_set.python)
            if not versions:
                indexes.require_reachable(index or pypi)
            # A plugin pinned to one ROCm build stays with that build.
            build = Version(pinned_version(text) or "0").local
            available[name] = [v for v in versions if v.local == build or name == lead]
    leads = [v for v in available.pop(lead) if v in ends or not v.is_prerelease]
    return {version: _moved(wheel_set, lead, version, available) for version in leads}


def _moved(
    wheel_set: WheelSet, lead: str, version: Version, others: dict[str, list[Version]]
) -> WheelSet | None:
    """The others at the same release, each in its last post-release."""
    pins = {lead: str(version)}
    for name, versions in others.items():
        final = [v for v in versions if v.pre == version.pre and v.dev == version.dev]
        same = [v for v in final if v.release == version.release]
        same = same or [v for v in final if v.release == version.release[:3]]
        if not same:
            return None
        pins[name] = str(max(same))
    return wheel_set.repinned(pins)
