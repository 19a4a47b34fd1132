"""A set as a pyproject.toml, the one form in which uv takes each package from one index only."""

from typing import Any

import tomlkit

from wheelproof.sets.model import WheelSet, package_name
from wheelproof.sets.toml_text import toml_text


def pyproject(wheel_set: WheelSet) -> str:
    """Return the text of a pyproject.toml that depends on the set's packages."""
    return toml_text(project_table(wheel_set))


def project_table(wheel_set: WheelSet) -> dict[str, Any]:
    """Return the tables of that file. An explicit index is asked only for its own packages."""
    dependencies = [text for text, _ in wheel_set.requirements]
    table: dict[str, Any] = {
        "project": {"name": "wheel-set", "version": "0", "dependencies": dependencies}
    }
    indexes, sources = [], {}
    for number, index in enumerate(wheel_set.index, 1):
        name = f"index{number}"
        indexes.append({"name": name, "url": index.url, "explicit": True})
        if index.find_links:
            indexes[-1]["format"] = "flat"
        for text in index.packages:
            sources[package_name(text)] = tomlkit.inline_table().add("index", name)
    if indexes:
        table["tool"] = {"uv": {"index": indexes, "sources": sources}}
    return table
