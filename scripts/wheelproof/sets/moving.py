"""Pin a set to a release or to one of TheRock's nightlies, with all the wheels that go with it."""

import re
from collections import defaultdict
from collections.abc import Collection
from datetime import date, datetime

from msgspec.structs import replace
from packaging.version import Version

from wheelproof.errors import CannotJudge
from wheelproof.sets.index import default_index, list_versions, require_reachable
from wheelproof.sets.model import WheelSet, package_name, pinned_version
from wheelproof.sets.vendors import family_of


def pin_newest(wheel_set: WheelSet) -> tuple[WheelSet, str | None]:
    """Return the set as it stands today, and its variant: "nightly of 2026-10-01", "JAX 0.12.0".

    A set that does not move comes back as it is, with None. Raises CannotJudge if an index cannot
    be reached, or has nothing with all the wheels.
    """
    wheels = f"all the wheels of {wheel_set.name} for Python {wheel_set.python}"
    if wheel_set.nightly:
        for day, pinned in reversed(nightlies(wheel_set).items()):
            if pinned:
                return pinned, f"nightly of {day}"
        raise CannotJudge(
            f"no nightly has {wheels}",
            "Try another day, another --python, or a released set: `wheelproof sets` lists them.",
        )
    if wheel_set.latest:
        framework = wheel_set.framework
        for version, pinned in reversed(releases(wheel_set, framework.name).items()):
            if pinned:
                return replace(pinned, latest=False), f"{framework.title} {version}"
        raise CannotJudge(
            f"no release has {wheels} on this system",
            "Try another --python, or a set with fixed versions: `wheelproof sets` lists them.",
        )
    return wheel_set, None


def releases(
    wheel_set: WheelSet, package: str, prereleases: Collection[Version] = ()
) -> dict[Version, WheelSet | None]:
    """Return each release of `package`, oldest first, with the set pinned to it; None if partial.

    Of the pre-releases, only those in `prereleases` count.
    """
    lead = "jax" if re.fullmatch(family_of("jax"), package_name(package)) else package_name(package)
    if lead not in wheel_set.pins:
        wheel_set = replace(wheel_set, packages=[*wheel_set.packages, lead])
    pypi = default_index("pip")
    available = {}
    for text, index in wheel_set.requirements:
        name = package_name(text)
        if re.fullmatch(family_of(lead), name):
            versions = list_versions(index or pypi, name, wheel_set.python)
            if not versions:
                require_reachable(index or pypi)
            # A plugin pinned to one ROCm build stays with that build.
            build = Version(pinned_version(text) or "0").local
            available[name] = [v for v in versions if v.local == build or name == lead]
    leads = [v for v in available.pop(lead) if v in prereleases or not v.is_prerelease]
    return {version: _pin_release(wheel_set, lead, version, available) for version in leads}


def _pin_release(
    wheel_set: WheelSet, lead: str, version: Version, others: dict[str, list[Version]]
) -> WheelSet | None:
    """Pin `lead` to `version`, and the others to their last post-release of the same release."""
    pins = {lead: str(version)}
    for name, versions in others.items():
        final = [v for v in versions if v.pre == version.pre and v.dev == version.dev]
        same = [v for v in final if v.release == version.release]
        same = same or [v for v in final if v.release == version.release[:3]]
        if not same:
            return None
        newest = max(same)
        pins[name] = str(newest)
        if name.endswith("-pjrt") and len(same) > 1 and not newest.local:
            # The plugin says which it needs: 0.9.2.post1 wants 0.9.2, although there is a post1.
            pins[name] = f"{newest.base_version}.*"
    return wheel_set.repinned(pins)


def date_of(version: object) -> date | None:
    """The date in 7.14.0a20260608, and in 0.9.2+rocm7.14.0a20260608."""
    match = re.search(r"(?:a|rc|dev)(20\d{6})$", str(version))
    try:
        return datetime.strptime(match[1], "%Y%m%d").date() if match else None
    except ValueError:
        return None


def nightlies(wheel_set: WheelSet) -> dict[date, WheelSet | None]:
    """Each date on the set's indexes, oldest first, with the set pinned to it; None if partial."""
    builds: dict[str, dict[date, list[Version]]] = {}
    for text, index in wheel_set.requirements:
        if index and (pinned_version(text) is None or date_of(pinned_version(text))):
            name = package_name(text)
            builds[name] = defaultdict(list)
            for version in list_versions(index, name, wheel_set.python):
                if day := date_of(version):
                    builds[name][day].append(version)
    for index in wheel_set.index:
        require_reachable(index)
    pins = {package_name(text): pinned_version(text) for text in wheel_set.packages}
    released = [Version(pins["jax"] or "")] if pins.get("jax") else _released_jax()
    days = sorted({day for by_day in builds.values() for day in by_day})
    return {
        day: _pin_nightly(
            wheel_set, {name: by_day[day] for name, by_day in builds.items()}, released
        )
        for day in days
    }


def _released_jax() -> list[Version]:
    pypi = default_index("jaxlib")
    require_reachable(pypi, try_root=False)
    return [version for version in list_versions(pypi, "jaxlib") if not version.is_prerelease]


def _pin_nightly(
    wheel_set: WheelSet, builds: dict[str, list[Version]], released: list[Version]
) -> WheelSet | None:
    """One day's newest ROCm build that has a plugin for a released JAX, and the newest such JAX."""
    plugins = [name for name in builds if re.fullmatch(family_of("jax"), name)]
    rocm = [set(builds[name]) for name in builds if name not in plugins]
    for build in sorted(set.intersection(*rocm) if rocm else (), reverse=True):
        for jax in reversed(released):
            pins = {name: str(build) for name in builds if name not in plugins}
            for name in plugins:
                fitting = [v for v in builds[name] if str(v).endswith(str(build))]
                if same := [version for version in fitting if version.release == jax.release]:
                    pins[name] = str(max(same))
            if len(pins) == len(builds):
                pins |= {"jax": str(jax), "jaxlib": str(jax)}
                return replace(wheel_set.repinned(pins), nightly=False)
    return None
