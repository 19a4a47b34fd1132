"""Tell a pin that does not exist from a mirror of PyPI that lacks it."""

import re

from packaging.version import InvalidVersion, Version

from wheelproof.errors import CannotJudgeSet
from wheelproof.sets import index as indexes
from wheelproof.sets.model import Index, WheelSet, package_name
from wheelproof.sets.uv import mirror

_NAME = r"(?P<name>[\w.-]+)(?:\[[\w,.-]+\])?"
# The ways in which uv says that an index lacks something.
_LACKS = [
    re.compile(rf"there is no version of {_NAME}==(?P<version>[\w.+!]+)"),
    re.compile(rf"{_NAME} was not found in the package registry"),
    re.compile(rf"there are no versions of {_NAME}"),
    re.compile(rf"only {_NAME}[<=>]\S+ is available"),
    re.compile(rf"only the following versions of {_NAME}"),
]


def refuse_if_stale(wheel_set: WheelSet, log: str) -> None:
    """Raise if uv's `log` says that something from PyPI is missing, and a mirror may be why."""
    url = mirror()
    if url is None:
        return
    from_elsewhere = {package_name(text) for text, index in wheel_set.requirements if index}
    text = " ".join(log.split())
    for pattern in _LACKS:
        for match in pattern.finditer(text):
            name, version = package_name(match["name"]), match.groupdict().get("version")
            if name in from_elsewhere or _lies_in_a_gap(url, name, version):
                continue
            raise CannotJudgeSet(
                f"your mirror of PyPI, {indexes.public_url(url)}, lacks "
                f"{name} {version or 'in a version that fits'}",
                "Update the mirror, or unset UV_DEFAULT_INDEX and UV_INDEX_URL to use PyPI itself.",
            )


def _lies_in_a_gap(url: str, name: str, version: str | None) -> bool:
    """Say whether the mirror has both earlier and later versions: then it is not out of date."""
    try:
        wanted = Version(version or "")
    except InvalidVersion:
        return False
    held = indexes.versions(Index(url, [name]), name)
    return bool(held) and held[0] < wanted < held[-1]
