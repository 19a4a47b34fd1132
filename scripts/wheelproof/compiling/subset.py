"""The part of a set that is needed where there is no GPU."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from wheelproof.platforms import PLATFORMS
from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.vendors import vendors
from wheelproof.stages import Stage


def unneeded_packages(wheel_set: WheelSet, stages: Iterable[Stage]) -> re.Pattern[str]:
    framework = wheel_set.framework
    patterns = [PLATFORMS[wheel_set.platform].compile[framework.name].unneeded]
    if all(stage.imports == (framework.name,) for stage in stages):
        patterns.append(vendors().simulators)
    return re.compile("|".join(patterns))


def without(wheel_set: WheelSet, unneeded: re.Pattern[str]) -> WheelSet:
    def needed(requirements: list[str]) -> list[str]:
        return [text for text in requirements if not unneeded.fullmatch(package_name(text))]

    indexes = [replace(index, packages=needed(index.packages)) for index in wheel_set.index]
    return replace(
        wheel_set,
        packages=needed(wheel_set.packages),
        index=[index for index in indexes if index.packages],
        system_rocm=False,
    )
