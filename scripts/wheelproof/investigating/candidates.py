"""The versions or dates between two ends, as the indexes list them."""

import bisect
import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple, TypeVar

from packaging.version import Version

from wheelproof.errors import BadInput
from wheelproof.sets.model import WheelSet
from wheelproof.sets.moving import nightlies, pin_newest, releases

Point = TypeVar("Point", date, Version)
_DATE = r"\d{4}-\d\d-\d\d|20\d{6}"


class Revision(NamedTuple):
    label: str
    wheel_set: WheelSet | None
    """None if only some of its wheels were published."""


def candidates(wheel_set: WheelSet, good: str, bad: str, package: str | None) -> list[Revision]:
    """From the good end to the bad one, whichever of them is the later."""
    by_date = wheel_set.nightly or any(re.fullmatch(_DATE, end) for end in (good, bad))
    if by_date and package:
        remedy = "Bisect a nightly by date, or a package in a set with fixed versions."
        raise BadInput("--package does not go with nightlies", remedy)
    try:
        if by_date:
            days = date.fromisoformat(good), date.fromisoformat(bad)
        else:
            versions = Version(good), Version(bad)
    except ValueError:
        example = "dates such as 2026-10-01" if by_date else "versions such as 0.9.2"
        raise BadInput(f"--good {good} --bad {bad}: not two ends", f"Give two {example}.") from None
    if by_date:
        return _between(nightlies(wheel_set), *days)
    wheel_set, _ = pin_newest(wheel_set)  # Or each candidate would move on to the latest release.
    return _between(releases(wheel_set, package or wheel_set.framework.name, versions), *versions)


def _between(published: Mapping[Point, WheelSet | None], good: Point, bad: Point) -> list[Revision]:
    if good == bad:
        raise BadInput(f"--good and --bad are both {good}", "Give two different ends.")
    complete = [point for point in published if published[point]]
    for end in (good, bad):
        if end not in complete:
            position = bisect.bisect(complete, end)
            near = complete[max(position - 1, 0) : position + 1]
            raise BadInput(
                f"the indexes do not have all the wheels of {end}",
                f"Use the nearest that they do: {' or '.join(map(str, near)) or 'there is none'}.",
            )
    points = sorted(point for point in published if min(good, bad) <= point <= max(good, bad))
    return [Revision(str(point), published[point]) for point in points[:: 1 if good < bad else -1]]
