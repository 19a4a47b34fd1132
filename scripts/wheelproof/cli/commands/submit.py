"""Commit your newest run on a branch, and print the pull request's text. It pushes nothing."""

import argparse
import filecmp
import shutil
from pathlib import Path

from wheelproof.cli.commands._evidence import find_record, report
from wheelproof.cli.repository import TITLE_PREFIX, Base, Repository
from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.errors import BadInput
from wheelproof.evidence.matrix import collate
from wheelproof.host.model import facts
from wheelproof.pages import markdown
from wheelproof.pages.markup import escape
from wheelproof.pages.rows import RowView
from wheelproof.pages.words import place_of
from wheelproof.records import checks, live, store
from wheelproof.records.sharing import private_in_session, unfit_in_record
from wheelproof.records.store import Stored
from wheelproof.sets.files import discover
from wheelproof.text import count
from wheelproof.workspace import Workspace

_SHOWN_LINES = 40


def run(args: argparse.Namespace) -> int:
    """Show all that would be shared, then commit it unless this is a dry run."""
    workspace, out = Workspace.find(), Terminal(stderr=args.json)
    workspace.require_checkout("submit")
    repository = Repository(workspace.root)
    base = repository.base()
    unshared = repository.changed_since(base.pushed, "results")
    if not base.is_checked_out:
        unshared -= repository.submitted_on(base.commit)
    unshared |= repository.changed_since(base.commit, "sessions")
    stored = _finished_record(args.record, workspace, unshared)
    files = _files_to_share(stored, workspace, unshared)
    rows = [RowView(row) for row in collate([stored]).rows]
    _show_files(files, workspace, out)
    _show_all_that_is_shared(files, base, workspace, out)
    _show_rows(rows, out)
    title = f"{TITLE_PREFIX}{stored.record.set.name} {place_of(stored.record)}"
    body = _pull_request_body(stored, rows)
    branch = None
    if not args.dry_run:
        _copy_into_checkout(files)
        branch = repository.commit_on_branch(base, stored.record.run_id, list(files), title)
    out.say("\nThe pull request", "bold")
    out.verbatim(f"{title}\n\n{body}\n")
    if branch:
        push = f"git push -u YOUR-FORK {branch}"
        out.say(f"Committed on {branch}; nothing was pushed. Next: `{push}`", "ok")
    if args.json:
        shared = {"files": list(files), "history": {"commits": base.commits, "files": base.files}}
        print_json({"branch": branch, **shared, "title": title, "body": body})
    return 0


def _finished_record(wanted: str | None, workspace: Workspace, uncommitted: set[Path]) -> Stored:
    """Return the named record, or the newest that is not committed, once its run is over."""
    if wanted:
        path = find_record(workspace, wanted, prefer_runs=False).path
    else:
        paths = [path for path in store.record_paths([workspace.results]) if path in uncommitted]
        newest = store.newest(map(store.read, paths))
        if newest is None:
            problem = "results/ holds no run that is not committed"
            raise BadInput(problem, "Make one first: `wheelproof run`.")
        path = newest.path
    live.refuse_if_live(path)
    live.settle_dead_runs(path.absolute().parent.parent)  # A kill must not read as a freeze.
    return store.read(path)


def _files_to_share(
    stored: Stored, workspace: Workspace, uncommitted: set[Path]
) -> dict[Path, Path]:
    """Map each file's place in the checkout to where it is now. Raises if any is unfit to share."""
    folder = workspace.results / stored.path.parent.name
    if (folder / stored.path.name).exists() and folder / stored.path.name not in uncommitted:
        raise BadInput(
            f"{stored.path}: it is committed already", "Push its branch, or make a new run."
        )
    errors = [*checks.problems(stored), *unfit_in_record(stored)]
    files = {}
    entry = discover([workspace.root / "sessions"]).get(stored.record.set.name.lower())
    if entry and entry.path in uncommitted:
        errors += private_in_session(entry)
        files[entry.path] = entry.path
    if errors:
        report(errors[1:], "error")
        raise errors[0]
    files[folder / stored.path.name] = stored.path
    for stage in stored.record.stages:
        for attempt in stage.attempts:
            if attempt.log:
                files[folder / attempt.log] = stored.path.parent / attempt.log
    for destination, source in files.items():
        if destination.exists() and not filecmp.cmp(source, destination, shallow=False):
            problem = f"{source}: {destination} exists already, and differs"
            raise BadInput(problem, "Submit the one in the clone, or delete it.")
    return files


def _copy_into_checkout(files: dict[Path, Path]) -> None:
    for destination, source in files.items():
        if not destination.exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, destination)


def _show_files(files: dict[Path, Path], workspace: Workspace, out: Terminal) -> None:
    for destination, source in files.items():
        name = destination.relative_to(workspace.root)
        out.say(f"\n{name} ({source.stat().st_size:,} bytes)", "bold")
        lines = source.read_text("utf-8", "replace").splitlines()
        if source.suffix == ".log" and len(lines) > _SHOWN_LINES:
            out.verbatim("\n".join(lines[-_SHOWN_LINES:]))
            out.say(
                f"Those are the last of its {len(lines):,} lines. Read the rest before you push.",
                "warning",
            )
        else:
            out.verbatim("\n".join(lines))


def _show_all_that_is_shared(
    files: dict[Path, Path], base: Base, workspace: Workspace, out: Terminal
) -> None:
    history = count(len(base.commits), "earlier commit")
    if base.commits:
        out.say("\nThe files of the earlier commits below", "bold")
        for name in base.files:
            out.say(name, indent=2)
        out.say(f"\nA push also sends {history}, with those files", "bold")
        for commit in base.commits:
            out.say(commit, indent=2)
    out.say("\nA push would share:", "bold")
    for destination in files:
        out.say(str(destination.relative_to(workspace.root)), indent=2)
    if base.commits:
        out.say(f"{history}, listed above", indent=2)
    if base.upstream:
        out.say(f"the history of {base.upstream}, which is taken to be the project's", indent=2)
    elif base.commits:
        out.say(
            "git cannot tell whether that history is public. If any of it is private, do not push: "
            "run `git remote add upstream URL` with the project's address, and "
            "`git fetch upstream`. Then submit again, and the branch leaves it out.",
            "warning",
        )
    if not base.is_checked_out:
        out.say("All other commits stay out of the branch, and your checkout stays as it is.")


def _show_rows(rows: list[RowView], out: Terminal) -> None:
    for row in rows:
        out.say("\nThe row", "bold")
        cells = [column.cell.text for column in row.columns.values()]
        out.table(["Set", *row.columns], [[row.name, *cells]])


def _pull_request_body(stored: Stored, rows: list[RowView]) -> str:
    parts = []
    if rows:
        parts.append(markdown.rows_table(rows, "MATRIX.md"))
    host = facts(stored.record.host, stored.record.gpu)
    if host:
        parts.append("\n".join(f"- {escape(name)}: {escape(host[name])}" for name in host))
    parts.append(f"Record: {escape(stored.link)}")
    return "\n\n".join(parts)
