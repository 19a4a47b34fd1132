"""Pin a set to a release or to one of TheRock's nightlies, with all the wheels that go with it."""

import re
from collections import defaultdict
from collections.abc import Collection
from datetime import date, datetime

from msgspec.structs import replace
from packaging.version import Version

from wheelproof.errors import CannotJudge
from wheelproof.sets.index import default_index, list_versions, require_reachable
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import family_of


def pin_newest(wheel_set: WheelSet) -> tuple[WheelSet, str | None]:
    """Return the set as it stands today, and its variant: "nightly of 2026-10-01", "JAX 0.12.0".

    The variant is None if the set does not move. Raises CannotJudge if it cannot be pinned.
    """
    if wheel_set.nightly:
        variants = {f"nightly of {day}": pinned for day, pinned in nightlies(wheel_set).items()}
    elif wheel_set.latest:
        name, title = wheel_set.framework.name, wheel_set.framework.title
        variants = {f"{title} {v}": pinned for v, pinned in releases(wheel_set, name).items()}
    else:
        return wheel_set, None
    for variant, pinned in reversed(variants.items()):
        if pinned:
            return replace(pinned, latest=False), variant
    raise CannotJudge(
        f"no {'nightly' if wheel_set.nightly else 'release'} has all the wheels of "
        f"{wheel_set.name} for Python {wheel_set.python} on this system",
        "Try another day, another --python, or a set with fixed versions from `wheelproof sets`.",
    )


def releases(
    wheel_set: WheelSet, package: str, prereleases: Collection[Version] = ()
) -> dict[Version, WheelSet | None]:
    """Return each release of `package`, oldest first, with the set pinned to it; None if partial.

    Of the pre-releases, only those in `prereleases` count.
    """
    lead = "jax" if re.fullmatch(family_of("jax"), package_name(package)) else package_name(package)
    if lead not in wheel_set.pins:
        wheel_set = replace(wheel_set, packages=[*wheel_set.packages, lead])
    available = {}
    for name, pin in wheel_set.pins.items():
        if re.fullmatch(family_of(lead), name):
            index = wheel_set.index_by_package.get(name) or default_index("pip")
            versions = list_versions(index, name, wheel_set.python)
            if not versions:
                require_reachable(index)
            # A plugin pinned to one ROCm build stays with that build.
            build = Version(pin or "0").local
            available[name] = [v for v in versions if v.local == build or name == lead]
    leads = [v for v in available.pop(lead) if v in prereleases or not v.is_prerelease]
    return {version: _pin_release(wheel_set, lead, version, available) for version in leads}


def _pin_release(
    wheel_set: WheelSet, lead: str, version: Version, others: dict[str, list[Version]]
) -> WheelSet | None:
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
    pins, indexes = wheel_set.pins, wheel_set.index_by_package
    moving = [name for name in indexes if pins[name] is None or date_of(pins[name])]
    builds: dict[date, dict[str, list[Version]]] = defaultdict(lambda: {n: [] for n in moving})
    for name in moving:
        for version in list_versions(indexes[name], name, wheel_set.python):
            if day := date_of(version):
                builds[day][name].append(version)
    for index in wheel_set.index:
        require_reachable(index)
    jax = None if "jax" in indexes else pins.get("jax")
    released = [Version(jax)] if jax else _released_jax()
    return {day: _pin_nightly(wheel_set, builds[day], released) for day in sorted(builds)}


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
