"""Call uv under the guard, untouched by settings that would change what a set installs."""

import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from wheelproof import guard
from wheelproof.errors import CannotJudge
from wheelproof.guard.output import Log
from wheelproof.sets import downloads
from wheelproof.sets.environment import without_interference

INSTALL_SECONDS = 3 * 3600
_SECONDS_BETWEEN_LOOKS = 0.5
# Settings for how to reach PyPI and where to keep things. The rest, such as UV_INDEX, are dropped.
_HARMLESS = re.compile(
    r"UV_(DEFAULT_INDEX|INDEX_URL|CACHE_DIR|NO_CACHE|OFFLINE|NATIVE_TLS|SYSTEM_CERTS|HTTP_.*|"
    r"INSECURE_HOST|CONCURRENT_.*|KEYRING_PROVIDER|PYTHON_(DOWNLOADS|INSTALL_DIR|INSTALL_MIRROR))"
)


def run_uv(
    *arguments: str | Path,
    cwd: Path = Path("/"),
    env: Mapping[str, str] | None = None,
    timeout: float = INSTALL_SECONDS,
    on_tick: Callable[[str | None], None] | None = None,
) -> guard.Outcome:
    """Run uv. `on_tick` hears what it is downloading or building, and otherwise None."""
    inherited = {
        name: value
        for name, value in without_interference(os.environ).items()
        if not name.startswith("UV_") or _HARMLESS.fullmatch(name)
    }
    argv = [uv_executable(), "--no-config", "--color", "never", *arguments]
    variables = {**inherited, **(env or {})}
    if on_tick:
        outcome = _run_with_progress(argv, timeout, variables, cwd, on_tick)
    else:
        outcome = guard.run(argv, timeout, env=variables, cwd=cwd)
    if outcome.timed_out:
        raise CannotJudge(f"uv did not finish in {timeout:.0f} s", "Check the network, and retry.")
    return outcome


def _run_with_progress(
    argv: list[str | Path],
    timeout: float,
    env: Mapping[str, str],
    cwd: Path,
    on_tick: Callable[[str | None], None],
) -> guard.Outcome:
    """Run uv, and tell `on_tick` what its output so far shows it to be doing."""
    log = Log()
    doing: str | None = None
    last_look = time.monotonic()

    def tick(_: str | None) -> None:
        nonlocal doing, last_look
        if time.monotonic() - last_look >= _SECONDS_BETWEEN_LOOKS:
            last_look = time.monotonic()
            doing = downloads.in_words(log.text(), downloads.bytes_written())
        on_tick(doing)

    with guard.Guarded(argv, env, cwd) as process:
        return process.watch(timeout, on_tick=tick, on_output=log.add)


def uv_executable() -> str:
    """Return the path of the uv that comes with wheelproof, or else the user's."""
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        return shutil.which("uv") or "uv"


def uv_command() -> str:
    """Return what this user can type to run uv: its name if they have it, else the path of ours."""
    found = shutil.which("uv")
    # nox and `uv run` put their own folder on PATH, and a pyenv shim may have no uv behind it.
    is_theirs = found and not Path(found).is_relative_to(sys.prefix)
    if found and is_theirs and guard.ask([found, "--version"], 10).startswith("uv "):
        return "uv"
    return shlex.quote(uv_executable())


def mirror() -> str | None:
    """The address of the user's mirror of PyPI, if they have named one."""
    return os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or None


def default_index() -> str:
    """The address that uv takes for PyPI, which may be the user's mirror."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "empty.in").touch()
        arguments = ["pip", "compile", "empty.in", "--emit-index-url", "--no-header"]
        log = run_uv(*arguments, cwd=folder, timeout=60).log
    if match := re.search(r"^--index-url (\S+)", log, re.MULTILINE):
        return mirror() or match[1]
    raise CannotJudge(f"uv does not run: {log.strip()}", "Reinstall uv.")
