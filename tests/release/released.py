"""Read the release's data, and compare it with what the code gives now."""

import json
from pathlib import Path

RELEASE = Path(__file__).with_name("ddfddeb")


def data(name):
    return json.loads((RELEASE / name).read_text())


def lines(name):
    return [line for line in (RELEASE / name).read_text().splitlines() if not line.startswith("#")]


def leaves(value, path=""):
    """Each innermost value of some JSON, after its place: `(".stages[0].name", "link")`."""
    if isinstance(value, dict):
        return {leaf for key, item in value.items() for leaf in leaves(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {leaf for i, item in enumerate(value) for leaf in leaves(item, f"{path}[{i}]")}
    return {(path, value)}


def keys(value, path=""):
    """Each key of some JSON, however deep: `.stages[].name`."""
    found = set()
    if isinstance(value, dict):
        for key, item in value.items():
            found |= {f"{path}.{key}"} | keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            found |= keys(item, f"{path}[]")
    return found


def assert_kept(then, now):
    lost = sorted(set(then) - set(now))
    assert not lost, f"the release had these, and they are gone: {lost}"
