"""Copy the user's script as it is about to run, since it may change before anyone reports it."""

import hashlib
import importlib.util
from pathlib import Path

from wheelproof.records.model import ScriptCopy
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import MAX_SCRIPT_BYTES
from wheelproof.text import printable


def copy_of(script: Path, run_id: str, redactor: Redactor) -> tuple[ScriptCopy, str]:
    """Return what a record says of the script, and the redacted text for its file, if it has one.

    The file is named after its text, so that the attempts of one script share it.
    """
    try:
        with script.open("rb") as file:
            data = file.read(MAX_SCRIPT_BYTES + 1)
    except OSError:
        return ScriptCopy(), ""
    if len(data) > MAX_SCRIPT_BYTES:
        return ScriptCopy(too_large=True), ""
    source = _decoded(data)
    text = redactor.text(printable(source))
    if len(text.encode()) > MAX_SCRIPT_BYTES:
        return ScriptCopy(too_large=True), ""
    # Not .py, or a linter or a test runner that walks the user's project would pick it up.
    name = f"{run_id}/script-{hashlib.sha256(text.encode()).hexdigest()[:8]}.txt"
    return ScriptCopy(file=name, redacted=text != source), text


def _decoded(data: bytes) -> str:
    """Decode a program as Python does, or as far as possible if Python would refuse it."""
    try:
        return importlib.util.decode_source(data)
    except (SyntaxError, ValueError, LookupError):
        return data.decode(errors="replace")
