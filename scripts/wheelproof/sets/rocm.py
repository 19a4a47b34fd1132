"""What a set's plugin needs of a ROCm that is installed on the system."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from wheelproof.platforms import PLATFORMS
from wheelproof.sets.model import WheelSet
from wheelproof.sets.vendors import vendors

_PLUGIN = re.compile(r"jax-rocm(?:(6)0|(\d+))-(?:plugin|pjrt)")  # jax-rocm60 is for ROCm 6.
_BUILT_FOR = re.compile(r"\+rocm(\d+\.\d+)")


class RocmNeed(NamedTuple):
    major: str | None = None
    """ROCm 7 and 10 give their libraries the same names, so the loader would not notice a mix."""
    minimum: str | None = None
    because: str = ""
    """Why an earlier ROCm will not do."""
    libraries: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.minimum:
            return f"ROCm {self.minimum} or a later {self.major}.x"
        return f"ROCm {self.major}" if self.major else "ROCm"


def release_of(version: str) -> tuple[int, ...]:
    """Return the numbers that a version starts with. ROCm's go on as "-70204" or "~pre3"."""
    match = re.match(r"\d{1,9}(\.\d{1,9})*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def rocm_need(wheel_set: WheelSet) -> RocmNeed:
    for name, version in wheel_set.pins.items():
        if match := _PLUGIN.fullmatch(name):
            newest = vendors().system_rocm[-1].since if wheel_set.latest else ""
            return need_of_plugin(match[1] or match[2], version or newest)
    return RocmNeed()


def need_of_plugin(major: str, version: str) -> RocmNeed:
    need = RocmNeed(major)
    for rule in vendors().system_rocm:
        if release_of(version) >= release_of(rule.since):
            need = need._replace(libraries=need.libraries + rule.libraries)
            if rule.minimum.partition(".")[0] == major:
                need = need._replace(minimum=rule.minimum, because=rule.because)
    if built_for := _BUILT_FOR.search(version):
        return need._replace(minimum=built_for[1], because="its plugin is built for that release")
    return need


def of_existing_environment(wheel_set: WheelSet) -> WheelSet:
    is_for_amd = PLATFORMS[wheel_set.platform].runs_on("amd")
    return replace(wheel_set, system_rocm=is_for_amd and "rocm-sdk-core" not in wheel_set.pins)
