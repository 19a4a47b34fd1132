"""jaxcheck's own files: results.jsonl, its table in README.md, and a log for each stage."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any

from wheelproof.diagnosis import catalogue
from wheelproof.files import write_atomically
from wheelproof.records.model import Attempt, StageResult
from wheelproof.records.redaction import Redactor
from wheelproof.report.markup import escape, table
from wheelproof.text import slug

_TITLE = "# jaxcheck results"
_COLUMNS = ("time", "label", "stage", "status", "seconds", "xla_flags", "error")


class Ledger:
    def __init__(
        self, folder: Path, label: str, env: dict[str, str], redactor: Redactor, sweep: bool
    ) -> None:
        self._folder = folder
        self._label = label
        self._env = env
        self._redactor = redactor
        self._sweep = sweep
        self._pending: list[dict[str, Any]] = []
        # Two labels that differ only in what a file name cannot hold must not share a log.
        digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:6]
        self._prefix = label if slug(label) == label else f"{slug(label)}-{digest}"

    def keep_log(self, stage: StageResult, attempt: Attempt, log: str) -> None:
        if attempt.workaround or attempt.status == stage.status:
            name = "-".join(filter(None, [self._prefix, stage.name, attempt.workaround]))
            write_atomically(self._folder / f"{name}.log", log)

    def append(self, stage: StageResult) -> None:
        """One line for the stage's verdict, and in a sweep one for each try with a flag."""
        decisive = next((a for a in stage.plain_attempts if a.status == stage.status), None)
        lines = [self._line(stage.name, stage, decisive.exit_code if decisive else None, self._env)]
        for attempt in stage.attempts:
            if self._sweep and attempt.workaround:
                workaround = catalogue().workarounds[attempt.workaround]
                line = self._line(
                    stage.name, attempt, attempt.exit_code, workaround.applied_to(self._env)
                )
                lines.append(line | {"workaround": attempt.workaround})
        self._pending += lines
        if stage.name != "link":  # Its line waits: a machine that cannot judge must add none.
            self._flush()

    def _flush(self) -> None:
        with (self._folder / "results.jsonl").open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            file.write(b"" if file.read() in (b"", b"\n") else b"\n")
            file.writelines(json.dumps(line).encode() + b"\n" for line in self._pending)
        self._pending.clear()

    def write_table(self) -> bool:
        """Rewrite README.md, and say so; unless it holds anything but a checker's table."""
        self._flush()
        readme, source = self._folder / "README.md", self._folder / "results.jsonl"
        if readme.exists():
            first, *rest = readme.read_text("utf-8-sig", "replace").strip().splitlines() or [_TITLE]
            if first != _TITLE or any(line.strip() and not line.startswith("|") for line in rest):
                return False
        rows = []
        for line in (
            source.read_text("utf-8-sig", "replace").splitlines() if source.exists() else ()
        ):
            try:
                entry = json.loads(line)
                rows.append([escape(str(entry[key])) if entry.get(key) else "" for key in _COLUMNS])
            except (ValueError, AttributeError, RecursionError):
                continue  # It stays in results.jsonl, which we only ever append to.
        write_atomically(readme, f"{_TITLE}\n\n{table(_COLUMNS, rows)}\n")
        return True

    def _line(
        self, stage: str, result: StageResult | Attempt, exit_code: int | None, env: dict[str, str]
    ) -> dict[str, Any]:
        return {
            "label": self._label,
            "stage": stage,
            "status": result.status,
            "exit_code": exit_code,
            "seconds": result.seconds,
            "error": self._redactor.text(result.error or ""),
            "xla_flags": self._redactor.text(env.get("XLA_FLAGS", "")),
            "time": datetime.now().astimezone().isoformat(timespec="seconds"),
        }
