"""Commit your newest run on a branch, and print the pull request's text. It pushes nothing."""

import argparse
import shutil
from pathlib import Path

from wheelproof.commands._evidence import report
from wheelproof.commands.validate import credentials_in
from wheelproof.errors import BadInput
from wheelproof.host.model import facts
from wheelproof.records import checks, store
from wheelproof.records.store import Stored
from wheelproof.report import markdown
from wheelproof.report.cells import cell, columns
from wheelproof.report.markup import escape
from wheelproof.report.rows import Row, collate, device_of
from wheelproof.repository import Repository
from wheelproof.sets.files import discover
from wheelproof.sets.validation import load
from wheelproof.terminal import Terminal, print_json
from wheelproof.workspace import Workspace

_SHOWN_LINES = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "record",
        nargs="?",
        help=f"{store.WAYS_TO_NAME} (default: the newest that is not committed)",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="show what would be shared, and commit nothing"
    )


def run(args: argparse.Namespace) -> int:
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    workspace.require_checkout("submit")
    repository = Repository(workspace.root)
    uncommitted = repository.uncommitted("results", "sessions")
    stored = (
        store.find([workspace.results], args.record)
        if args.record
        else _newest(workspace, uncommitted)
    )
    files = _files_to_share(stored, workspace, uncommitted)
    rows = collate([stored]).rows
    _show(files, rows, workspace, out)
    title, body = _pull_request(stored, rows)
    branch = None
    if not args.dry_run:
        for destination, source in files.items():
            if not (destination.exists() and destination.samefile(source)):
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, destination)
        branch = repository.commit_on_branch(stored.record.run_id, list(files), title)
    out.say("\nThe pull request", "bold")
    out.verbatim(f"{title}\n\n{body}\n")
    if branch:
        out.say(
            f"Committed on {branch}; nothing was pushed. Next: `git push -u YOUR-FORK {branch}`",
            "ok",
        )
    if args.json:
        print_json({"branch": branch, "files": list(files), "title": title, "body": body})
    return 0


def _newest(workspace: Workspace, uncommitted: set[Path]) -> Stored:
    paths = [path for path in store.record_paths([workspace.results]) if path in uncommitted]
    if stored := store.newest(map(store.read, paths)):
        return stored
    raise BadInput(
        "results/ holds no run that is not committed", "Make one first: `wheelproof run`."
    )


def _files_to_share(
    stored: Stored, workspace: Workspace, uncommitted: set[Path]
) -> dict[Path, Path]:
    """Each file's place in the checkout, and where it is now."""
    errors = list(checks.problems(stored))
    logs = [
        attempt.log for stage in stored.record.stages for attempt in stage.attempts if attempt.log
    ]
    folder = workspace.results / stored.path.parent.name
    files = {folder / name: stored.path.parent / name for name in (stored.path.name, *logs)}
    if (folder / stored.path.name).exists() and folder / stored.path.name not in uncommitted:
        raise BadInput(
            f"{stored.path}: it is committed already", "Push its branch, or make a new run."
        )
    entry = discover([workspace.root / "sessions"]).get(stored.record.set.name.lower())
    if entry and entry.path in uncommitted:
        errors += credentials_in(load(entry))
        files = {entry.path: entry.path, **files}
    if errors:
        report(errors[1:], "error")
        raise errors[0]
    return files


def _show(files: dict[Path, Path], rows: list[Row], workspace: Workspace, out: Terminal) -> None:
    for destination, source in files.items():
        out.say(
            f"\n{destination.relative_to(workspace.root)} ({source.stat().st_size:,} bytes)", "bold"
        )
        lines = source.read_text("utf-8", "replace").splitlines()
        if not source.name.endswith(".log") or len(lines) <= _SHOWN_LINES:
            out.verbatim("\n".join(lines))
        else:
            out.verbatim("\n".join(lines[-_SHOWN_LINES:]))
            out.say(
                f"Those are the last of its {len(lines):,} lines. Read the rest before you push.",
                "warning",
            )
    out.say("\nThat is all that would be shared:", "bold")
    for destination in files:
        out.say(f"  {destination.relative_to(workspace.root)}")
    for row in rows:
        out.say("\nThe row", "bold")
        groups = columns([row])
        out.table(["Set", *groups], [[row.name, *(cell(row, group).text for group in groups)]])


def _pull_request(stored: Stored, rows: list[Row]) -> tuple[str, str]:
    record = stored.record
    host = [
        f"- {escape(name)}: {escape(value)}"
        for name, value in facts(record.host, record.gpu).items()
    ]
    parts = [markdown.rows_table(rows, "MATRIX.md") if rows else "", "\n".join(host)]
    parts.append(f"Record: {escape(stored.link)}")
    return f"Add a result of {record.set.name} on {device_of(record)}", "\n\n".join(
        filter(None, parts)
    )
