"""A set at each release of one package, with the packages whose versions move with it."""

import re
from collections.abc import Collection

from msgspec.structs import replace
from packaging.version import Version

from wheelproof.sets import index as indexes
from wheelproof.sets.model import Index, WheelSet, package_name, pinned_version
from wheelproof.sets.uv import default_index
from wheelproof.sets.vendors import family_of


def releases(
    wheel_set: WheelSet, package: str, prereleases: Collection[Version] = ()
) -> dict[Version, WheelSet | None]:
    """Return each release of `package`, oldest first, with the set pinned to it; None if partial.

    Of the pre-releases, only those in `prereleases` count.
    """
    lead = "jax" if re.fullmatch(family_of("jax"), package_name(package)) else package_name(package)
    if lead not in wheel_set.pins:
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
    leads = [v for v in available.pop(lead) if v in prereleases or not v.is_prerelease]
    return {version: _moved(wheel_set, lead, version, available) for version in leads}


def _moved(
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
