"""jaxcheck's own files: results.jsonl, its table in README.md, and a log for each stage."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from wheelproof.cli.display.progress import Progress
from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import workaround_named
from wheelproof.files import write_atomically
from wheelproof.pages.markup import escape, table
from wheelproof.records.model import Attempt, Record, StageResult, severity
from wheelproof.text import slug

_TITLE = "# jaxcheck results"
_COLUMNS = ("time", "label", "stage", "status", "seconds", "xla_flags", "error")


class ProgressWithFiles(Progress):
    """The files only repeat what the record holds."""

    def __init__(self, out: Terminal, folder: Path, label: str | None, *, sweep: bool) -> None:
        super().__init__(out)
        self._folder = folder
        self._label = label
        self._sweep = sweep

    def attempt_finished(self, stage: StageResult, record: Record, log: str) -> None:
        attempt = stage.attempts[-1]
        name = f"{_file_name(self._label_of(record))}-{stage.name}"
        if attempt.workaround:
            name += f"-{attempt.workaround}"
        elif attempt.status != stage.status:
            return
        with self._warning_on_failure():
            write_atomically(self._folder / f"{name}.log", log)

    def stage_finished(self, stage: StageResult, record: Record) -> None:
        """Add a line for the stage, and one for the worst try of each workaround that is news."""
        super().stage_finished(stage, record)
        label = self._label_of(record)
        exit_code = None
        if stage.attempts:
            exit_code = next(a.exit_code for a in stage.plain_attempts if a.status == stage.status)
        lines = [_line(label, stage.name, stage, exit_code, record.environment)]
        for name in stage.workarounds:
            attempt = max((a for a in stage.attempts if a.workaround == name), key=severity)
            workaround = workaround_named(name)
            if workaround and (self._sweep or attempt in stage.workaround_failures):
                env = workaround.applied_to(record.environment)
                line = _line(label, stage.name, attempt, attempt.exit_code, env)
                lines.append(line | {"workaround": attempt.workaround})
        with self._warning_on_failure():
            self._append(lines)
            self._write_table()

    def _label_of(self, record: Record) -> str:
        return self._label or record.label or record.set.name

    @contextlib.contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            warning = f"jaxcheck's files in {self._folder} are not whole: {error.strerror}."
            self.note(warning, once=True)

    def _append(self, lines: list[dict[str, Any]]) -> None:
        with (self._folder / "results.jsonl").open("a+b") as file:
            if file.tell() > 0:
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":  # A line that was cut off must not swallow ours.
                    file.write(b"\n")
            for line in lines:
                file.write(json.dumps(line).encode() + b"\n")

    def _write_table(self) -> None:
        readme = self._folder / "README.md"
        if readme.exists() and not _is_a_checkers_table(readme.read_text("utf-8-sig", "replace")):
            self.note(f"{readme} is not a checker's table, so it is left alone.", once=True)
            return
        rows = []
        for line in (self._folder / "results.jsonl").read_text("utf-8-sig", "replace").splitlines():
            # A damaged line stays in results.jsonl, which we only ever append to.
            with contextlib.suppress(ValueError, AttributeError, RecursionError):
                entry = json.loads(line)
                rows.append([escape(str(entry.get(key) or "")) for key in _COLUMNS])
        write_atomically(readme, f"{_TITLE}\n\n{table(_COLUMNS, rows)}\n")


def _file_name(label: str) -> str:
    """Make a label safe in a file's name. Two labels never get the same one."""
    if slug(label) == label:
        return label
    return f"{slug(label)}-{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:6]}"


def _line(
    label: str,
    stage: str,
    result: StageResult | Attempt,
    exit_code: int | None,
    env: Mapping[str, str],
) -> dict[str, Any]:
    return {
        "label": label,
        "stage": stage,
        "status": result.status,
        "exit_code": exit_code,
        "seconds": result.seconds,
        "error": result.error or "",
        "xla_flags": env.get("XLA_FLAGS", ""),
        "time": datetime.now().astimezone().isoformat(timespec="seconds"),
    }


def _is_a_checkers_table(text: str) -> bool:
    title, *rest = text.strip().splitlines() or [_TITLE]
    return title == _TITLE and all(line.startswith("|") for line in rest if line.strip())
