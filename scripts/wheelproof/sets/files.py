"""Find session files and the sessions that they stand for.

The noxfile imports this, so it uses the standard library alone.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wheelproof.errors import BadInput
from wheelproof.files import read_text
from wheelproof.platforms import OVERRIDE, override_for
from wheelproof.text import one_line, slug

MAX_BYTES = 64_000
MAX_TARGETS = 100
NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}"
RESERVED = ("best", "lint", "tests")
NAME_RULE = f"Use up to 100 letters, digits and . _ + -, other than {', '.join(RESERVED)}."


@dataclass(frozen=True)
class Session:
    """One session, not yet validated; or a file that could not be read, under its stem."""

    name: str
    path: Path
    table: dict[str, Any] = field(default_factory=dict)
    error: BadInput | None = None

    @property
    def summary(self) -> str:
        faulty = f"Faulty: {self.error}" if self.error else None
        return one_line(faulty or str(self.table.get("description", "")), 200)


def is_session_name(name: str) -> bool:
    return re.fullmatch(NAME, name) is not None and name.lower() not in RESERVED


def discover(folders: Iterable[Path]) -> dict[str, Session]:
    """Return the sessions by lower-case name. A later folder's take the place of an earlier's."""
    sessions: dict[str, Session] = {}
    for folder in folders:
        for path in sorted(folder.glob("[!.]*.[Tt][Oo][Mm][Ll]")):
            for session in sessions_in(path):
                earlier = sessions.get(session.name.lower())
                if earlier and earlier.path.parent == folder:
                    problem = f"name: '{session.name}' is also defined by {earlier.path.name}"
                    error = BadInput(f"{path}: {problem}", "Give each session a name of its own.")
                    session = Session(earlier.name, path, error=error)
                sessions[session.name.lower()] = session
    return dict(sorted(sessions.items()))


def sessions_in(path: Path) -> list[Session]:
    """Return a file's sessions. A faulty file gives a single one, which holds the error."""
    try:
        return _expand(path, read_table(path))
    except (ValueError, RecursionError) as cause:
        remedy = "Correct that line. Text goes in straight quotes, and lists in [brackets]."
        error = BadInput(f"{path}: not valid TOML: {cause}", remedy)
    except BadInput as cause:
        error = cause
    name = slug(path.stem)
    return [Session(f"{name}-file" if name.lower() in RESERVED else name, path, error=error)]


def read_table(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_BYTES).replace("\N{NO-BREAK SPACE}", " ")  # From a web page.
    table: dict[str, Any] = _normalize(tomllib.loads(text), path)
    return table


def _normalize(value: Any, path: Path, *, verbatim_keys: bool = False) -> Any:
    if isinstance(value, list):
        return [_normalize(item, path) for item in value]
    if not isinstance(value, dict):
        return value.strip() if isinstance(value, str) else value
    table = {}
    for written, item in value.items():
        key = written.strip() if verbatim_keys else written.strip().lower().replace("-", "_")
        if key in table:
            raise BadInput(f"{path}: {key}: given twice", "Keep one of them.")
        table[key] = _normalize(item, path, verbatim_keys=key in ("env", "symlinks", "xla_flags"))
    return table


def _expand(path: Path, table: dict[str, Any]) -> list[Session]:
    table.setdefault("name", path.stem.strip())
    flags = table.pop("xla_flags", {})
    tables = _split_by_target(path, table) if "targets" in table else [table]
    _check_flags(path, flags, [str(table.get("target")).lower() for table in tables])
    return [_session(path, _with_flags(table, flags)) for table in tables]


def _split_by_target(path: Path, table: dict[str, Any]) -> list[dict[str, Any]]:
    targets = table.pop("targets")
    if not isinstance(targets, list) or not 0 < len(targets) <= MAX_TARGETS or "target" in table:
        raise BadInput(
            f"{path}: targets: must list 1 to {MAX_TARGETS} targets, in place of `target`",
            'Write targets = ["gfx1150", "gfx1151"].',
        )
    if len(targets) > 1 and "{target}" not in str(table["name"]):
        problem = f"{path}: name: must hold {{target}} when there are several targets"
        raise BadInput(problem, 'Write name = "{target}-jax0.11.1", or the like.')
    if len(targets) > 1 and "runs_as" in table:
        problem = f"{path}: runs_as: does not say which of the targets it is for"
        raise BadInput(problem, 'Write "gfx1102 as gfx1100" among the targets.')
    tables = []
    for target in targets:
        if match := re.fullmatch(r"(\S+)\s+as\s+(\S+)", str(target), re.IGNORECASE):
            tables.append(table | {"target": match[1], "runs_as": match[2]})
        else:
            tables.append(table | {"target": target})
    return tables


def _check_flags(path: Path, flags: object, targets: list[str]) -> None:
    example = (
        'Under [xla_flags], write "--xla_gpu_enable_triton_gemm=false" = ["gfx1102"]. '
        "Flags for every target go into XLA_FLAGS under [env]."
    )
    if not isinstance(flags, dict):
        raise BadInput(f"{path}: xla_flags: must be a table", example)
    for flag, wanted in flags.items():
        if not (re.fullmatch(r"--\S+", flag) and isinstance(wanted, list)):
            raise BadInput(f"{path}: xla_flags: {flag!r} is not one flag with its targets", example)
        for target in wanted:
            if str(target).lower() not in targets:
                problem = f"{path}: xla_flags: {target!r} is not among the file's targets"
                raise BadInput(problem, "Correct it, or take it out.")


def flags_for(target: str, flags: dict[str, list[object]]) -> list[str]:
    return [flag for flag, wanted in flags.items() if target in map(str.lower, map(str, wanted))]


def _with_flags(table: dict[str, Any], flags: dict[str, list[object]]) -> dict[str, Any]:
    """Add the target's flags to XLA_FLAGS. A value of the wrong type is left for validation."""
    added, env = flags_for(str(table.get("target")).lower(), flags), table.get("env", {})
    if not (added and isinstance(env, dict) and isinstance(env.get("XLA_FLAGS", ""), str)):
        return table
    value = " ".join([env.get("XLA_FLAGS", ""), *added]).strip()
    return table | {"env": env | {"XLA_FLAGS": value}}


def _session(path: Path, table: dict[str, Any]) -> Session:
    target, runs_as = table.get("target"), table.get("runs_as")
    if isinstance(target, str):
        if isinstance(runs_as, str):
            table = _with_override(table, target.lower(), runs_as.lower())
        table = substitute(table | {"target": target.lower()}, "{target}", target.lower())
    name = table["name"]
    if not isinstance(name, str) or not is_session_name(name):
        remedy = f"{NAME_RULE} Without a `name`, the file's own is used."
        raise BadInput(f"{path}: name: {name!r} cannot name a session", remedy)
    return Session(name, path, table)


def _with_override(table: dict[str, Any], target: str, runs_as: str) -> dict[str, Any]:
    """Take the wheels of `runs_as`. A value of the wrong type is left for validation."""
    changed: dict[str, Any] = substitute(table, "{target}", runs_as)
    changed |= {"name": table["name"], "runs_as": runs_as}
    description, env = table.get("description", ""), changed.get("env", {})
    if isinstance(description, str):
        note = f"(the plugin refuses {target}, which runs as {runs_as})"
        changed["description"] = f"{description} {note}".strip()
    if isinstance(env, dict) and (value := override_for(runs_as)):
        changed["env"] = {OVERRIDE: value} | env
    return changed


def substitute(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: substitute(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
