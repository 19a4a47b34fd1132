"""Decide whether uv failed because of the set, or because of an index or this machine."""

import os
import re
from datetime import date

from packaging.version import InvalidVersion, Version

from wheelproof.diagnosis import Finding, diagnose
from wheelproof.errors import CannotJudge, CannotJudgeSet
from wheelproof.sets import index as indexes
from wheelproof.sets.model import WheelSet, package_name, pinned_version, public_url
from wheelproof.sets.moving import date_of
from wheelproof.sets.vendors import vendors
from wheelproof.text import one_line

_NAME = r"(?P<name>[\w.-]+)(?:\[[\w,.-]+\])?"
# The ways in which uv says that an index lacks something.
_NOT_ON_THE_INDEX = [
    re.compile(rf"there is no version of {_NAME}==(?P<version>[\w.+!]+)"),
    re.compile(rf"{_NAME} was not found in the package registry"),
    re.compile(rf"there are no versions of {_NAME}"),
    re.compile(rf"only {_NAME}[<=>]\S+ is available"),
    re.compile(rf"only the following versions of {_NAME}"),
]


class InstallFailed(Exception):
    """The indexes answered, and the set does not install. That is a result."""

    def __init__(self, finding: Finding, log: str) -> None:
        super().__init__(error_in(log if "error: " in log else finding.line or log))
        self.finding = finding
        self.log = log


def error_in(log: str) -> str:
    return one_line(log[max(log.find("error: "), 0) :].removeprefix("error: "))


def judge_failure(
    wheel_set: WheelSet, log: str, second_log: str, *, for_this_machine: bool
) -> InstallFailed:
    """Return the set's failure in two tries, or raise CannotJudge if it may not be the set's.

    uv words a refusing proxy like a missing wheel, so this asks the indexes before judging.
    """
    error = error_in(log)
    finding = next((f for f in diagnose(log) if f.cause.layer in ("host", "install")), None)
    if finding and finding.cause.layer == "host":
        raise CannotJudge(finding.explanation, finding.fix)
    if indexes.is_offline(os.environ | wheel_set.env):
        raise indexes.not_cached(error)
    if finding is None:
        remedy = "Check the network and any proxy (HTTPS_PROXY), then run again."
        raise CannotJudge(f"the wheels cannot be reached: {error}", remedy)
    for index in wheel_set.index:
        indexes.require_reachable(index)
    from_pypi = [text for text in wheel_set.packages if "@" not in text]
    indexes.require_reachable(indexes.default_index("pip", *from_pypi), try_root=False)
    _refuse_expired_nightly(wheel_set)
    if for_this_machine and "no wheels with a matching platform tag" in " ".join(log.split()):
        remedy = "Use a machine with the system, processor and C library that they are built for."
        raise CannotJudge(f"the wheels are not for this machine: {error}", remedy)
    if _pins_in(second_log) != _pins_in(log):
        remedy = "That was the index or a proxy, not the set. Run again."
        raise CannotJudge(f"an index answered differently when it was asked again: {error}", remedy)
    _refuse_stale_mirror(wheel_set, log)
    return InstallFailed(finding, log)


def _pins_in(log: str) -> set[str]:
    """Return the pins in uv's error. The rest of it can differ, as by a build's temporary paths."""
    return set(re.findall(r"[\w.\]-]+==[\w+!]+(?:\.\w+)*", error_in(log)))


def _refuse_expired_nightly(wheel_set: WheelSet) -> None:
    """A nightly that its index has dropped says nothing about whether it worked."""
    for text, index in wheel_set.requirements:
        pin = pinned_version(text)
        if index is None or pin is None or (built := date_of(pin)) is None:
            continue
        versions = indexes.list_versions(index, package_name(text))
        kept = [day for day in map(date_of, versions) if day]
        too_old = (date.today() - built).days > vendors().nightly_days
        if built not in kept and (too_old or (kept and built < min(kept))):
            raise CannotJudge(
                f"the nightly {text} has expired: {public_url(index.url)} no longer has it",
                f"Nightlies are kept {vendors().nightly_days} days. Test a newer set: "
                "`wheelproof sets` lists them.",
            )


def _refuse_stale_mirror(wheel_set: WheelSet, log: str) -> None:
    url = indexes.mirror_url()
    if url is None:
        return
    text = " ".join(log.split())
    for pattern in _NOT_ON_THE_INDEX:
        for match in pattern.finditer(text):
            name, version = package_name(match["name"]), match.groupdict().get("version")
            if name in wheel_set.index_by_package or _is_within_mirrors_range(name, version):
                continue
            raise CannotJudgeSet(
                f"your mirror of PyPI, {public_url(url)}, lacks "
                f"{name} {version or 'in a version that fits'}",
                "Update the mirror, or unset UV_DEFAULT_INDEX and UV_INDEX_URL to use PyPI itself.",
            )


def _is_within_mirrors_range(name: str, version: str | None) -> bool:
    """Say whether the mirror has both earlier and later versions: then it is not out of date."""
    try:
        wanted = Version(version or "")
    except InvalidVersion:
        return False
    held = indexes.list_versions(indexes.default_index(name), name)
    return bool(held) and held[0] < wanted < held[-1]
