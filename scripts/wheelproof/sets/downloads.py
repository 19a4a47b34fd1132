"""Say what a running uv is downloading or building, and how far it has come."""

import contextlib
import re

import psutil

_EVENT = re.compile(
    r"^ *(?P<verb>Downloading|Downloaded|Building|Built) (?P<package>[\w.-]+)"
    r"(?: \((?P<number>[\d.]+)(?P<unit>[KMGT]iB)\)|[= ].*)?$",
    re.MULTILINE,
)
_MIB_IN = {"KiB": 1 / 1024, "MiB": 1, "GiB": 1024, "TiB": 1024**2}


def in_words(log: str, written: int | None) -> str | None:
    """Describe what is under way in uv's log so far, or return None if nothing is.

    Without a terminal, uv gives only the start and the end of each large download. So the bytes
    that it has `written` show that one moves: it unpacks a wheel as it arrives.
    """
    downloading: dict[str, float] = {}
    building: list[str] = []
    for event in _EVENT.finditer(log):
        verb, package = event["verb"], event["package"]
        if verb == "Downloading" and event["unit"]:
            downloading[package] = float(event["number"]) * _MIB_IN[event["unit"]]
        elif verb == "Downloaded":
            downloading.pop(package, None)
        elif verb == "Building":
            building.append(package)
        elif verb == "Built" and package in building:
            building.remove(package)
    if not downloading:
        return f"building {building[0]}" if building else None
    largest = max(downloading, key=downloading.__getitem__)
    words = f"downloading {largest} ({downloading[largest]:,.1f} MiB)"
    if len(downloading) > 1:
        words += f" and {len(downloading) - 1} more"
    if written is not None:
        words += f", {written / 2**20:,.1f} MiB unpacked"
    return words


def bytes_written() -> int | None:
    """Return how much the uv that this process runs has written. Only Linux tells."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, AttributeError):
            if process.name() == "uv":
                return int(process.io_counters().write_chars)
    return None
