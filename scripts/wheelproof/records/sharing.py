"""What `submit` refuses to share."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from msgspec.structs import asdict

from wheelproof.errors import BadInput
from wheelproof.records.redaction import SECRET, Redactor
from wheelproof.records.store import Stored
from wheelproof.sets.files import Session
from wheelproof.sets.index import public_url
from wheelproof.sets.validation import commands_in, credentials_in, load
from wheelproof.sets.variables import is_named_like_a_secret, is_public

_PRIVATE = "a personal folder, a name or a secret"
_DELETE = "Delete that from the file, or run the set again."
_SETTING = re.compile(r"""(#[# ]*(?:export +)?)?\b([A-Za-z]\w+) *= *(["']?)([^"'\s]*)""")


def private_in_session(entry: Session) -> Iterator[BadInput]:
    """Yield an error for each private thing in a session file, which is shared as it is written."""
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
            yield _personal(entry, f"the value of {name}")
    yield from _private_in_comments(entry, wheel_set.description, redactor)
    addresses = [index.url for index in wheel_set.index]
    addresses += [text for text, _ in wheel_set.requirements]
    if any(redactor.text(address, names=False) != address for address in addresses):
        yield _personal(entry, "an address")


def _private_in_comments(
    entry: Session, description: str, redactor: Redactor
) -> Iterator[BadInput]:
    """A line that is commented out is shared too."""
    text = entry.path.read_text(encoding="utf-8-sig", errors="replace")
    for start, name, quote, value in _SETTING.findall("\n".join(re.findall("#.*", text))):
        is_a_variable = name.isupper() and (start or quote)
        if (is_a_variable or is_named_like_a_secret(name)) and not is_public(name, value):
            problem = f"{entry.path}: a comment holds a value of {name}"
            yield BadInput(problem, "Delete it, and submit again.")
    for words in [description, *re.findall(r"(?m)(?:^|\s)#.*", text)]:
        if redactor.text(words, names=False).count("~") > words.count("~"):
            problem = f"{entry.path}: its description or a comment names a personal folder"
            yield BadInput(problem, "Delete that, and submit again.")
        for address in re.findall(r"https?://[^\s\"'?]+", words):
            if public_url(address) != address:
                problem = f"{entry.path}: an address in a comment holds credentials"
                yield BadInput(problem, "Delete them, and submit again.")


def _personal(entry: Session, what: str) -> BadInput:
    problem = f"{entry.path}: {what} holds {_PRIVATE}"
    return BadInput(problem, "Change it to one that other people can use, and run again.")


def unfit_in_record(stored: Stored) -> Iterator[BadInput]:
    """Yield an error for each reason not to share a record or its logs."""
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
    """Yield an error for each value that an older wheelproof recorded, and this one would hide."""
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
    logs = [stored.log_path(a.log) for stage in stored.record.stages for a in stage.attempts]
    for path in filter(None, logs):
        text = path.read_text("utf-8", "replace")
        if (redacted := redactor.text(text)) != text:
            pairs = zip_longest(text.split("\n"), redacted.split("\n"))
            line = next(number for number, (old, new) in enumerate(pairs, 1) if old != new)
            yield BadInput(f"{path}: line {line} holds {_PRIVATE}", _DELETE)
