"""Why a record or a session file may not be shared: the checks of `validate` and `submit`."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import zip_longest

from msgspec.structs import asdict

from wheelproof.errors import BadInput
from wheelproof.records.model import Record, StageResult, worst
from wheelproof.records.redaction import SECRET, Redactor
from wheelproof.records.store import MAX_LOG_BYTES, Stored
from wheelproof.sets.files import Session
from wheelproof.sets.model import public_url
from wheelproof.sets.validation import (
    commands_in,
    credentials_in,
    load,
    name_contradiction,
    problems_of_recorded,
)
from wheelproof.sets.variables import is_named_like_a_secret, is_public

_REDO = "Submit the record as wheelproof wrote it, with its logs; or run the set again."
_CLOCK_ERROR = timedelta(days=1)
"""A clock that is set to the wrong time zone is ahead by less than this."""

_PRIVATE = "a personal folder, a name or a secret"
_DELETE = "Delete that from the file, or run the set again."
_CHANGE = "Change it to one that other people can use, and run again."
_SETTING = re.compile(r"""(#[# ]*(?:export +)?)?\b([A-Za-z]\w+) *= *(["']?)([^"'\s]*)""")


def problems(stored: Stored) -> Iterator[BadInput]:
    path, record = stored
    if path.is_symlink() or path.parent.is_symlink():
        yield BadInput(f"{path}: it is reached through a symbolic link", _REDO)
    if (path.parent.name, path.stem) != (record.set.name, record.run_id):
        problem = f"{path}: it belongs at results/{record.set.name}/{record.run_id}.json"
        yield BadInput(problem, _REDO)
    yield from content_problems(stored)


def content_problems(stored: Stored) -> Iterator[BadInput]:
    """The problems that a record and its logs would have under any name, in any folder."""
    path, record = stored
    if record.started > datetime.now(UTC) + _CLOCK_ERROR:
        problem = f"{path}: it is dated {record.started.date()}, which is in the future"
        yield BadInput(problem, "Correct the machine's clock, and run the set again.")
    for problem in _record_problems(record):
        yield BadInput(f"{path}: {problem}", _REDO)
    for stage in record.stages:
        for problem in _stage_problems(stored, stage):
            yield BadInput(f"{path}: {stage.name}: {problem}", _REDO)


def _record_problems(record: Record) -> Iterator[str]:
    if record.host.simulated:
        yield "it was made on a simulated machine (WHEELPROOF_SYSROOT)"
    if record.is_reported != (record.source is not None):
        yield "a reported result, and no other, must credit its source"
    if record.place.has_whole_set == bool(record.compiled_for):
        yield "a compile-only or emulated result, and no other, names its target in compiled_for"
    if record.gpu and not record.place.has_whole_set:
        yield f"it names a GPU, but {record.place.flag} uses none"
    if any(public_url(index.url) != index.url for index in record.set.index):
        yield "an index's address holds credentials"
    if len({stage.name for stage in record.stages}) < len(record.stages):
        yield "a stage is listed twice"
    was_built = not (record.is_reported or record.existing_environment)
    for key, problem in problems_of_recorded(record.set, was_built=was_built):
        yield f"set.{key}: {problem}"
    # A variant, such as a step of `bisect`, says how it differs from what its name says.
    if not record.set_variant and (contradiction := name_contradiction(record.set)):
        yield f"set.name: {contradiction}"


def _stage_problems(stored: Stored, stage: StageResult) -> Iterator[str]:
    record, place = stored.record, stored.record.place
    if stage.attempts:
        counts = Counter(attempt.status for attempt in stage.plain_attempts)
        if stage.status != worst(counts):
            yield f"its status is {stage.status}, but its worst attempt is {worst(counts)}"
        elif stage.counts and stage.counts != counts:
            yield "its counts are not those of its attempts"
    elif stage.status != "skipped" and not record.is_reported:
        yield f"its status is {stage.status}, but it has no attempt"
    if stage.status == "ok" and not place.can_pass(stage.name):
        yield f"it has to run on the real set and device, so it cannot pass with {place.flag}"
    if stage.timed_out and "timeout" not in place.failures:
        yield f"with {place.flag}, a stage that runs out of time is skipped, and is no timeout"
    for log in filter(None, (attempt.log for attempt in stage.attempts)):
        path = stored.log_path(log)
        if path is None:
            yield f"the log {log} is missing, or leads outside the record's folder"
        elif path.stat().st_size > MAX_LOG_BYTES:
            yield f"the log {log} is over the limit of {MAX_LOG_BYTES:,} bytes"


def private_in_session(entry: Session) -> Iterator[BadInput]:
    """A session file is shared as it is written, with no redaction."""
    wheel_set, redactor = load(entry), Redactor().without_guesses()
    yield from credentials_in(wheel_set)
    yield from commands_in(wheel_set)
    for name, value in wheel_set.env.items():
        if not is_public(name, value):
            yield BadInput(
                f"{entry.path}: the value of {name} is not known to be safe to publish",
                "Take it out of [env], export it in your shell, and run again. If the set needs "
                "it and it is no secret, add its name to `public` in sets/vendors.toml.",
            )
        elif redactor.text(value) != value:
            yield BadInput(f"{entry.path}: the value of {name} holds {_PRIVATE}", _CHANGE)
    text = entry.path.read_text(encoding="utf-8-sig", errors="replace")
    for problem in _private_in_comments(text, wheel_set.description, redactor):
        yield BadInput(f"{entry.path}: {problem}", "Delete that, and submit again.")
    addresses = [index.url for index in wheel_set.index]
    addresses += [requirement for requirement, _ in wheel_set.requirements]
    if any(redactor.text(address, names=False) != address for address in addresses):
        yield BadInput(f"{entry.path}: an address holds {_PRIVATE}", _CHANGE)


def _private_in_comments(text: str, description: str, redactor: Redactor) -> Iterator[str]:
    for start, name, quote, value in _SETTING.findall("\n".join(re.findall("#.*", text))):
        is_a_variable = name.isupper() and (start or quote)
        if (is_a_variable or is_named_like_a_secret(name)) and not is_public(name, value):
            yield f"a comment holds a value of {name}"
    for words in [description, *re.findall(r"(?m)(?:^|\s)#.*", text)]:
        if redactor.text(words, names=False).count("~") > words.count("~"):
            yield "its description or a comment names a personal folder"
        for address in re.findall(r"https?://[^\s\"'?]+", words):
            if public_url(address) != address:
                yield "an address in a comment holds credentials"


def unfit_in_record(stored: Stored) -> Iterator[BadInput]:
    path, record = stored
    if record.programs:
        yield BadInput(
            f"{path}: it is a run of your own program, whose output and source are not for sharing",
            "Run the set without --script and --command, and submit that record. "
            "`wheelproof report` writes up a failure of your program.",
        )
        return
    if record.tested_nothing and not record.throughput:
        yield BadInput(f"{path}: that run tested nothing", "Finish it with --resume, or run again.")
    redactor = Redactor().without_guesses()
    yield from _private_in_record(stored, redactor)
    yield from _private_in_logs(stored, redactor)


def _private_in_record(stored: Stored, redactor: Redactor) -> Iterator[BadInput]:
    """An older wheelproof may have recorded values that this one would hide."""
    path, record = stored
    values = record.environment | record.set.env
    names = [name for name, v in values.items() if v != SECRET and not is_public(name, v)]
    for name in names:
        problem = f"{path}: the value of {name} is not known to be safe to publish"
        yield BadInput(problem, "Run the set again, which leaves that value out.")
    if not names:
        for key, redacted in asdict(redactor.record(record)).items():
            if redacted != getattr(record, key):
                yield BadInput(f"{path}: its `{key}` holds {_PRIVATE}", _DELETE)


def _private_in_logs(stored: Stored, redactor: Redactor) -> Iterator[BadInput]:
    logs = [stored.log_path(attempt.log) for attempt in stored.record.attempts]
    for path in filter(None, logs):
        text = path.read_text("utf-8", "replace")
        if (redacted := redactor.text(text)) != text:
            pairs = zip_longest(text.split("\n"), redacted.split("\n"))
            line = next(number for number, (old, new) in enumerate(pairs, 1) if old != new)
            yield BadInput(f"{path}: line {line} holds {_PRIVATE}", _DELETE)
