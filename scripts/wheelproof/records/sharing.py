"""What `submit` refuses to share, because redaction cannot mend it."""

import re
from collections.abc import Iterator

from wheelproof.errors import BadInput
from wheelproof.records.redaction import SECRET, Redactor
from wheelproof.records.store import Stored
from wheelproof.records.variables import is_public
from wheelproof.sets.files import Entry
from wheelproof.sets.validation import credentials_in, load

_COMMENTED_SETTING = re.compile(r"""#.*?\b([A-Z][A-Z0-9_]+) *= *["']?([^"'\s]*)""")


def private_in_session(entry: Entry) -> Iterator[BadInput]:
    """Yield an error for each private thing in a session file, which is shared as it is written."""
    wheel_set, redactor = load(entry), Redactor()
    yield from credentials_in(wheel_set)
    for name, value in wheel_set.env.items():
        if not is_public(name, value):
            yield BadInput(
                f"{entry.path}: the value of {name} is not known to be safe to publish",
                "Take it out of [env], export it in your shell, and run again. If the set needs "
                "it and it is no secret, add its name to `public` in sets/vendors.toml.",
            )
        elif redactor.text(value) != value:
            yield _personal(entry, f"the value of {name}")
    # A line that is commented out is shared too.
    text = entry.path.read_text(encoding="utf-8-sig", errors="replace")
    for name, value in _COMMENTED_SETTING.findall(text):
        if not is_public(name, value):
            problem = f"{entry.path}: a comment holds a value of {name}"
            yield BadInput(problem, "Delete it, and submit again.")
    for words in [wheel_set.description, *re.findall(r"(?m)(?:^|\s)#.*", text)]:
        if redactor.text(words, names=False).count("~") > words.count("~"):
            problem = f"{entry.path}: its description or a comment names a personal folder"
            yield BadInput(problem, "Delete that, and submit again.")
    addresses = [index.url for index in wheel_set.index]
    addresses += [text for text, _ in wheel_set.requirements]
    if any(redactor.text(address, names=False) != address for address in addresses):
        yield _personal(entry, "an address")


def _personal(entry: Entry, what: str) -> BadInput:
    problem = f"{entry.path}: {what} holds a personal folder, a name or a secret"
    return BadInput(problem, "Change it to one that other people can use, and run again.")


def private_in_record(stored: Stored) -> Iterator[BadInput]:
    """Yield an error for each value that an older wheelproof recorded, and this one would hide."""
    for name, value in (stored.record.environment | stored.record.set.env).items():
        if value != SECRET and not is_public(name, value):
            problem = f"{stored.path}: the value of {name} is not known to be safe to publish"
            yield BadInput(problem, "Run the set again, which leaves that value out.")
