"""Call uv under the guard, untouched by settings that would change what a set installs."""

import contextlib
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import psutil
from uv import find_uv_bin

from wheelproof import guard
from wheelproof.errors import CannotJudge
from wheelproof.guard.output import Log
from wheelproof.sets.environment import without_interference

_POLL_SECONDS = 0.5
# Settings for how to reach PyPI and where to keep things. The rest, such as UV_INDEX, are dropped.
_HARMLESS = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX_URL|CACHE_DIR|NO_CACHE|OFFLINE|NATIVE_TLS|SYSTEM_CERTS|HTTP_.*|"
    r"INSECURE_HOST|CONCURRENT_.*|KEYRING_PROVIDER|PYTHON_(DOWNLOADS|INSTALL_DIR|INSTALL_MIRROR))"
)
_EVENT = re.compile(
    r"^ *(?P<verb>Downloading|Downloaded|Building|Built) (?P<package>[\w.-]+)"
    r"(?: \((?P<number>[\d.]+)(?P<unit>[KMGT]iB)\)|[= ].*)?$",
    re.MULTILINE,
)
_MIB_IN = {"KiB": 1 / 1024, "MiB": 1, "GiB": 1024, "TiB": 1024**2}


def run_uv(
    *arguments: str | Path,
    cwd: Path = Path("/"),
    env: Mapping[str, str] | None = None,
    timeout: float = 3 * 3600,
    on_tick: Callable[[str | None], None] = lambda doing: None,
    as_configured: bool = False,
) -> guard.Outcome:
    """`as_configured` leaves uv all of the user's settings, for work on the user's own project."""
    inherited = {
        name: value
        for name, value in without_interference(os.environ).items()
        if as_configured or not name.startswith("UV_") or _HARMLESS.fullmatch(name)
    }
    log = Log()
    doing: str | None = None
    last_poll = time.monotonic()

    def tick(_: str | None) -> None:
        nonlocal doing, last_poll
        if time.monotonic() - last_poll >= _POLL_SECONDS:
            last_poll = time.monotonic()
            doing = describe_progress(log.text(), _bytes_written())
        on_tick(doing)

    settings = [] if as_configured else ["--no-config"]
    argv = [find_uv_bin(), *settings, "--color", "never", *arguments]
    with guard.Guarded(argv, {**inherited, **(env or {})}, cwd) as process:
        outcome = process.watch(timeout, on_tick=tick, on_output=log.add)
    if outcome.timed_out:
        raise CannotJudge(f"uv did not finish in {timeout:.0f} s", "Check the network, and retry.")
    return outcome


def describe_progress(log: str, written: int | None) -> str | None:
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


def _bytes_written() -> int | None:
    """Return how much the uv that this process runs has written. Only Linux tells."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, AttributeError):
            if process.name() == "uv":
                return int(process.io_counters().write_chars)
    return None


def uv_command() -> str:
    """Return what this user can type to run uv: its name if they have it, else the path of ours."""
    path = shutil.which("uv")
    # nox and `uv run` put their own folder on PATH, and a pyenv shim may have no uv behind it.
    is_theirs = path and not Path(path).is_relative_to(sys.prefix)
    if path and is_theirs and guard.ask([path, "--version"], 10).startswith("uv "):
        return "uv"
    return shlex.quote(find_uv_bin())
