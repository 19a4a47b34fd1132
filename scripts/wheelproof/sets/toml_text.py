"""Write TOML as people do, since they will go on to edit it."""

from collections.abc import Mapping
from typing import Any, cast

import tomlkit
from tomlkit.items import Array


def toml_text(table: Mapping[str, Any]) -> str:
    """Return a table as TOML, with each string of a list on a line of its own."""
    return tomlkit.dumps(_with_long_lists(table))


def _with_long_lists(value: Any) -> Any:
    if type(value) is dict:  # tomlkit's inline tables are to stay as they are.
        return {key: _with_long_lists(item) for key, item in value.items()}
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return cast(Array, tomlkit.item(value)).multiline(True)
    if isinstance(value, list):
        return [_with_long_lists(item) for item in value]
    return value
