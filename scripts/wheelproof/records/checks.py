"""What a contributed record must satisfy, beyond its schema."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from wheelproof.errors import BadInput
from wheelproof.records.model import Record, StageResult, worst
from wheelproof.records.store import MAX_LOG_BYTES, Stored
from wheelproof.sets.index import public_url
from wheelproof.sets.validation import name_contradiction, problems_of_recorded

_REDO = "Submit the record as wheelproof wrote it, with its logs; or run the set again."
_CLOCK_ERROR = timedelta(days=1)
"""A clock that is set to the wrong time zone is ahead by less than this."""


def problems(stored: Stored) -> Iterator[BadInput]:
    """Yield an error for each thing that keeps a record from being shared."""
    started = stored.record.started
    if started > datetime.now(UTC) + _CLOCK_ERROR:
        problem = f"{stored.path}: it is dated {started.date()}, which is in the future"
        yield BadInput(problem, "Correct the machine's clock, and run the set again.")
    for problem in _problems(stored):
        yield BadInput(f"{stored.path}: {problem}", _REDO)


def _problems(stored: Stored) -> Iterator[str]:
    path, record = stored
    if path.is_symlink() or path.parent.is_symlink():
        yield "it is reached through a symbolic link"
    if (path.parent.name, path.stem) != (record.set.name, record.run_id):
        yield f"it belongs at results/{record.set.name}/{record.run_id}.json"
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
    yield from _set_problems(record)
    if len({stage.name for stage in record.stages}) < len(record.stages):
        yield "a stage is listed twice"
    for stage in record.stages:
        yield from (f"{stage.name}: {problem}" for problem in _stage_problems(stored, stage))


def _set_problems(record: Record) -> Iterator[str]:
    """Hold a record's set to the rules of session files."""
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
