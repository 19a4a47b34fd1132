"""TheRock's nightlies: which dates are whole, and whether a pinned one has expired."""

import re
from collections import defaultdict
from datetime import date, datetime

from msgspec.structs import replace
from packaging.version import Version

from wheelproof.errors import CannotJudge
from wheelproof.sets import index as indexes
from wheelproof.sets.model import Index, WheelSet, package_name, pinned_version
from wheelproof.sets.uv import default_index
from wheelproof.sets.vendors import family_of, vendors


def date_of(version: object) -> date | None:
    """The date in 7.14.0a20260608, and in 0.9.2+rocm7.14.0a20260608."""
    match = re.search(r"(?:a|rc|dev)(20\d{6})$", str(version))
    try:
        return datetime.strptime(match[1], "%Y%m%d").date() if match else None
    except ValueError:
        return None


def refuse_expired(wheel_set: WheelSet) -> None:
    """A nightly that its index has dropped says nothing about whether it worked."""
    for text, index in wheel_set.requirements:
        pin = pinned_version(text)
        if index is None or pin is None or (built := date_of(pin)) is None:
            continue
        kept = [day for v in indexes.versions(index, package_name(text)) if (day := date_of(v))]
        too_old = (date.today() - built).days > vendors().nightly_days
        if built not in kept and (too_old or (kept and built < min(kept))):
            raise CannotJudge(
                f"the nightly {text} has expired: {indexes.public_url(index.url)} no longer has it",
                f"Nightlies are kept {vendors().nightly_days} days. Test a newer set: "
                "`wheelproof sets` lists them.",
            )


def nightlies(wheel_set: WheelSet) -> dict[date, WheelSet | None]:
    """Each date on the set's indexes, oldest first, with the set pinned to it; None if partial."""
    builds: dict[str, dict[date, list[Version]]] = {}
    for text, index in wheel_set.requirements:
        if index and (pinned_version(text) is None or date_of(pinned_version(text))):
            name = package_name(text)
            builds[name] = defaultdict(list)
            for version in indexes.versions(index, name, wheel_set.python):
                if day := date_of(version):
                    builds[name][day].append(version)
    for index in wheel_set.index:
        indexes.require_reachable(index)
    pins = {package_name(text): pinned_version(text) for text in wheel_set.packages}
    released = [Version(pins["jax"] or "")] if pins.get("jax") else _released_jax()
    days = sorted({day for by_day in builds.values() for day in by_day})
    return {
        day: _pinned(wheel_set, {name: by_day[day] for name, by_day in builds.items()}, released)
        for day in days
    }


def _released_jax() -> list[Version]:
    pypi = Index(default_index(), ["jaxlib"])
    indexes.require_reachable(pypi, try_root=False)
    return [version for version in indexes.versions(pypi, "jaxlib") if not version.is_prerelease]


def _pinned(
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


def newest(wheel_set: WheelSet) -> tuple[date, WheelSet]:
    whole = [(day, pinned) for day, pinned in nightlies(wheel_set).items() if pinned]
    if not whole:
        raise CannotJudge(
            f"no nightly has all the wheels of {wheel_set.name} for Python {wheel_set.python}",
            "Try another day, another --python, or a released set: `wheelproof sets` lists them.",
        )
    return whole[-1]
