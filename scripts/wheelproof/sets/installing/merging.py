"""Decide what a user's pyproject.toml holds once a set is in it. Only wheelproof's entries go."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from wheelproof.errors import BadInput
from wheelproof.platforms import PLATFORMS
from wheelproof.sets.index import default_index
from wheelproof.sets.model import Index, WheelSet, package_name, public_url
from wheelproof.sets.project import index_table, python_release
from wheelproof.sets.vendors import is_gpu_library, is_notable, is_simulator

DEFAULTS_PACKAGE = "wheelproof-defaults"
DEFAULTS_VERSION = "0+local"
"""PyPI refuses local versions, so a tool that ignores uv's sources cannot fetch a namesake."""

Table = dict[str, Any]


class Entries(msgspec.Struct, kw_only=True):
    """What wheelproof put into a pyproject.toml. An entry that differs from these is the user's."""

    dependencies: list[str] = []
    sources: dict[str, dict[str, str]] = {}
    indexes: list[dict[str, str | bool]] = []
    requires_python: str | None = None
    users_requires_python: str | None = None
    """What it was before wheelproof narrowed it."""


def merge(table: Table, earlier: Entries, wheel_set: WheelSet) -> tuple[Table, Entries]:
    """Return the table with the set in place of the `earlier` entries, and the new entries.

    A requirement of the user's stays beside the set's pin, and uv judges whether both can hold.
    """
    merged, entries = copy.deepcopy(table), Entries()
    _narrow_python(merged["project"], earlier, entries, wheel_set)
    _add_pins(merged["project"], earlier, entries, wheel_set)
    _add_sources(merged.setdefault("tool", {}).setdefault("uv", {}), earlier, entries, wheel_set)
    return merged, entries


def is_same_address(first: str, second: str) -> bool:
    addresses = {public_url(url).removeprefix("file://").rstrip("/") for url in (first, second)}
    return len(addresses) == 1


def _narrow_python(project: Table, earlier: Entries, entries: Entries, wheel_set: WheelSet) -> None:
    """uv locks for each Python that a project allows, and may run any. The set is for one."""
    own = project.get("requires-python")
    if earlier.requires_python and own == earlier.requires_python:
        own = earlier.users_requires_python
    release, allowed = python_release(wheel_set), SpecifierSet(own or "")
    patches = [f"{release}.{patch}" for patch in range(100)]
    if not any(allowed.filter(patches)):
        raise BadInput(
            f"its requires-python is {own}, and {wheel_set.name} is for Python {release}",
            "Allow that version, or give --python with yours, for which the set may be untested.",
        )
    minor = int(release.partition(".")[2])
    if not any(allowed.filter([f"3.{minor - 1}.99", f"3.{minor + 1}.0"])):
        project["requires-python"] = own
        return
    stricter = sorted(str(clause) for clause in allowed if list(clause.filter(patches)) != patches)
    project["requires-python"] = entries.requires_python = ",".join([f"=={release}.*", *stricter])
    entries.users_requires_python = own


def _add_pins(project: Table, earlier: Entries, entries: Entries, wheel_set: WheelSet) -> None:
    listed = project.get("dependencies", [])
    replaceable = set(map(Requirement, earlier.dependencies))
    own = set(map(Requirement, listed)) - replaceable
    wanted = [*_pins(wheel_set), f"{DEFAULTS_PACKAGE}=={DEFAULTS_VERSION}"]
    entries.dependencies = [text for text in wanted if Requirement(text) not in own]
    unplaced, dependencies = list(entries.dependencies), []
    for text in listed:
        if Requirement(text) in own:
            dependencies.append(text)
        elif pin := next(
            (p for p in unplaced if package_name(p) == package_name(text.strip())), None
        ):
            unplaced.remove(pin)
            dependencies.append(text if Requirement(text) == Requirement(pin) else pin)
    project["dependencies"] = dependencies + unplaced


def _pins(wheel_set: WheelSet) -> Iterator[str]:
    """Limit the GPU's wheels to their system, so that the project still installs on others."""
    system = PLATFORMS[wheel_set.platform].system
    for text, index in wheel_set.requirements:
        name, requirement = package_name(text), Requirement(text)
        is_plugin = is_notable(name) and not (is_simulator(name) or name in ("jax", "jaxlib"))
        is_for_gpu = index or requirement.url or is_plugin or is_gpu_library(name)
        if system and is_for_gpu and not requirement.marker:
            text += f" ; sys_platform == '{system.lower()}'"
        yield text


def _add_sources(uv: Table, earlier: Entries, entries: Entries, wheel_set: WheelSet) -> None:
    sources = uv.get("sources", {})
    own = {name: source for name, source in sources.items() if earlier.sources.get(name) != source}
    in_use = [each.get("index") for source in own.values() for each in _alternatives(source)]
    listed = uv.get("index", [])
    indexes = [i for i in listed if i not in earlier.indexes or i["name"] in in_use]

    homes = dict.fromkeys(wheel_set.pins, default_index()) | wheel_set.index_by_package
    for name, source in own.items():
        if home := homes.pop(package_name(name), None):
            _require_same_origin(name, source, home, indexes)
    for index in wheel_set.index:
        for name in (name for name, home in homes.items() if home is index):
            entries.sources[name] = {"index": _name_of(index, indexes)}
    source = {"path": DEFAULTS_PACKAGE}
    if own.get(DEFAULTS_PACKAGE, source) != source:
        problem = f"its [tool.uv.sources] has another {DEFAULTS_PACKAGE}"
        raise BadInput(problem, "Remove that source.")
    entries.sources[DEFAULTS_PACKAGE] = source
    entries.indexes = [i for i in indexes if i in earlier.indexes or i not in listed]

    uv["sources"] = own | entries.sources
    uv["index"] = [i for i in listed if i in indexes] + [i for i in indexes if i not in listed]
    if not uv["index"]:
        del uv["index"]


def _alternatives(source: Table | list[Table]) -> list[Table]:
    return source if isinstance(source, list) else [source]


def _require_same_origin(
    name: str, source: Table | list[Table], home: Index, indexes: list[Table]
) -> None:
    same = [{"index": i.get("name")} for i in indexes if is_same_address(i["url"], home.url)]
    if not any(each in same for each in _alternatives(source)):
        raise BadInput(
            f"its [tool.uv.sources] takes {name} from elsewhere than the set, "
            f"which takes it from {public_url(home.url)}",
            f"Remove the source of {name}, or choose another set.",
        )


def _name_of(index: Index, indexes: list[Table]) -> str:
    """Return the name that the project has for this index, after adding it if it has none."""
    for table in indexes:
        is_flat = table.get("format") == "flat"
        is_same = is_same_address(table["url"], index.url) and is_flat == index.find_links
        if is_same and "name" in table:
            return str(table["name"])
    taken = {table.get("name") for table in indexes}
    name = next(name for n in itertools.count(1) if (name := f"wheelproof-{n}") not in taken)
    indexes.append(index_table(name, index))
    return name
