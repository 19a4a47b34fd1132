"""Commit your newest run on a branch, and print the pull request's text. It pushes nothing."""

import argparse
import filecmp
import shlex
import shutil
from pathlib import Path

from wheelproof.cli.loading import find_record
from wheelproof.cli.repository import TITLE_PREFIX, Base, Repository
from wheelproof.cli.terminal import Terminal, report
from wheelproof.errors import BadInput
from wheelproof.evidence.matrix import collate
from wheelproof.host.model import facts, gibibytes
from wheelproof.pages import markdown
from wheelproof.pages.markup import escape
from wheelproof.pages.rows import RowView
from wheelproof.pages.words import place_of
from wheelproof.records import checks, live, store
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.sets.files import discover
from wheelproof.text import count
from wheelproof.workspace import Workspace, shown


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    workspace.require_checkout("submit")
    repository = Repository(workspace.root)
    base = repository.find_base()
    unshared = repository.changed_since(base.pushed, "results")
    if not base.is_checked_out:
        unshared -= repository.files_submitted_on(base.commit)
    unshared |= repository.changed_since(base.commit, "sessions")
    stored = _finished_record(args.record, workspace, unshared)
    files = _files_to_share(stored, workspace, unshared)
    rows = [RowView(row) for row in collate([stored]).rows]
    _print_files(files, workspace, out)
    _print_contents(stored.record, out)
    _print_history(base, out)
    for row in rows:
        out.say("\nThe row", "bold")
        cells = [column.cell.text for column in row.columns.values()]
        out.table(["Set", *row.columns], [[row.name, *cells]])
    title = f"{TITLE_PREFIX}{stored.record.set.name} {place_of(stored.record)}"
    body = _pull_request_body(stored, rows)
    branch = None
    if not args.dry_run:
        _copy_into_checkout(files)
        branch = repository.commit_on_branch(base, stored.record.run_id, list(files), title)
    out.say("\nThe pull request", "bold")
    out.verbatim(f"{title}\n\n{body}\n")
    if branch:
        out.say(f"Committed on {branch}; nothing was pushed.", "ok")
        out.say(f"Read it in full with `git show {branch}`, then `git push -u YOUR-FORK {branch}`")
    shared = {"files": list(files), "history": {"commits": base.commits, "files": base.files}}
    out.result({"branch": branch, **shared, "title": title, "body": body})
    return 0


def _finished_record(wanted: str | None, workspace: Workspace, uncommitted: set[Path]) -> Stored:
    if wanted:
        path = find_record(wanted, prefer_runs=False).path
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
        problem = f"{stored.path}: it is committed already"
        raise BadInput(problem, "Push its branch, or make a new run.")
    errors = [*checks.problems(stored), *checks.unfit_in_record(stored)]
    files = {}
    entry = discover([workspace.root / "sessions"]).get(stored.record.set.name.lower())
    if entry and entry.path in uncommitted:
        errors += checks.private_in_session(entry)
        files[entry.path] = entry.path
    if errors:
        report(errors[1:])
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


def _print_files(files: dict[Path, Path], workspace: Workspace, out: Terminal) -> None:
    out.say("A push would share", "bold")
    for destination, source in files.items():
        origin = "" if source.absolute() == destination else f", a copy of {shown(source)}"
        name = destination.relative_to(workspace.root)
        out.say(f"{name} ({source.stat().st_size:,} bytes{origin})", indent=2)
    out.say("These are plain text, and only summed up here. Read them before you push.", "warning")


def _print_contents(record: Record, out: Terminal) -> None:
    host, variables = record.host, record.environment | record.set.env
    details = facts(host, record.gpu) | {
        "CPU": host.cpu,
        "cores": host.cores,
        "memory": host.memory and gibibytes(host.memory),
        "id": record.machine,
        "name": record.machine_label,
        "label": record.label,
        "image": record.image,
    }
    machine = "; ".join(f"{name} {fact}" for name, fact in details.items() if fact)
    settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    stages, packages = count(len(record.stages), "stage"), count(len(record.packages), "package")
    lines = [
        f"this machine: {machine}",
        f"variables: {settings or 'none'}",
        f"when it ran, the results of {stages}, and the versions and sources of {packages}",
    ]
    out.section("\nThe record holds", lines)


def _print_history(base: Base, out: Terminal) -> None:
    """Print all else that a push would send. None of it is left out, as it may be private."""
    history = count(len(base.commits), "earlier commit")
    out.section("\nThe files of the earlier commits below", base.files)
    out.section(f"\nA push also sends {history}, with those files", base.commits)
    if base.upstream:
        out.say(f"\nA push also sends the history of {base.upstream}, taken to be the project's.")
    elif base.commits:
        out.say(
            "git cannot tell whether that history is public. If any of it is private, do not push: "
            "run `git remote add upstream URL` with the project's address, and "
            "`git fetch upstream`. Then submit again, and the branch leaves it out.",
            "warning",
        )
    if not base.is_checked_out:
        out.say("\nAll other commits stay out of the branch, and your checkout stays as it is.")


def _pull_request_body(stored: Stored, rows: list[RowView]) -> str:
    parts = [markdown.rows_table(rows, "MATRIX.md")] if rows else []
    if host := facts(stored.record.host, stored.record.gpu):
        parts.append("\n".join(f"- {escape(name)}: {escape(host[name])}" for name in host))
    parts.append(f"Record: {escape(stored.link)}")
    return "\n\n".join(parts)
