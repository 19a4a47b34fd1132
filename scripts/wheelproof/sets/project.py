"""A set as a pyproject.toml, the one form in which uv takes each package from one index only."""

from typing import Any, cast

import tomlkit
from tomlkit.items import Array

from wheelproof.sets.model import Index, WheelSet, package_name


def pyproject(wheel_set: WheelSet) -> str:
    return toml_text(project_table(wheel_set))


def project_table(wheel_set: WheelSet) -> dict[str, Any]:
    dependencies = [text for text, _ in wheel_set.requirements]
    table: dict[str, Any] = {
        "project": {"name": "wheel-set", "version": "0", "dependencies": dependencies}
    }
    indexes, sources = [], {}
    for number, index in enumerate(wheel_set.index, 1):
        name = f"index{number}"
        indexes.append(index_table(name, index))
        for text in index.packages:
            sources[package_name(text)] = tomlkit.inline_table().add("index", name)
    if indexes:
        table["tool"] = {"uv": {"index": indexes, "sources": sources}}
    return table


def index_table(name: str, index: Index) -> dict[str, Any]:
    """An explicit index is asked only for its own packages."""
    table = {"name": name, "url": index.url, "explicit": True}
    return table | {"format": "flat"} if index.find_links else table


def python_release(wheel_set: WheelSet) -> str:
    """Return "3.13" for "3.13.1t"."""
    return ".".join(wheel_set.python.removesuffix("t").split(".")[:2])


def toml_text(table: dict[str, Any]) -> str:
    return tomlkit.dumps(_with_long_lists(table))


def _with_long_lists(value: Any) -> Any:
    if type(value) is dict:  # tomlkit's inline tables are to stay as they are.
        return {key: _with_long_lists(item) for key, item in value.items()}
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return cast(Array, tomlkit.item(value)).multiline(True)
    if isinstance(value, list):
        return [_with_long_lists(item) for item in value]
    return value
