"""Name the cause and the fix for any log, or for dmesg output."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from wheelproof.cli.terminal import Terminal
from wheelproof.diagnosis import CauseId, Finding, catalogue, explain_log, finding, may_be_noise
from wheelproof.errors import BadInput
from wheelproof.text import one_line

_PIECE_BYTES = 1 << 18
_UNPACKERS = {
    rb"\x1f\x8b": "gzip -dc",
    rb"BZh[1-9]1AY&SY": "bzip2 -dc",
    rb"\xfd7zXZ\x00": "xz -dc",
    rb"\x28\xb5\x2f\xfd": "zstd -dc",
    rb"\x04\x22\x4d\x18": "lz4 -dc",
    rb"PK\x03\x04": "unzip -p",
    rb"7z\xbc\xaf\x27\x1c": "7z e -so",
    rb"LPKSHHRH": "journalctl --file",
}
"""How each compressed format starts, and the command that prints such a file as text."""


def run(args: argparse.Namespace, out: Terminal) -> int:
    seen = _diagnose_file(args.file)
    findings = [found for found in seen if not found.cause.harmless]
    harmless = [found for found in seen if found.cause.harmless]
    if args.json:
        fault = any(found.cause.fault for found in findings)
        causes = [_as_json(found, findings) for found in findings]
        notices = {"harmless": [_as_json(found, seen) for found in harmless]} if harmless else {}
        out.result({"fault": fault, "causes": causes, **notices})
    elif findings:
        _print_findings(findings, out)
    else:
        _print_no_cause(harmless, out)
    return 0


def _print_no_cause(harmless: list[Finding], out: Terminal) -> None:
    out.say("No known cause shows in this text, and no GPU fault.")
    out.say("`jaxcheck` tests the environment itself.", indent=2)
    for found in harmless:
        out.say()
        out.say(f"harmless: {found.line}", indent=2)
        out.say(f"{found.explanation} {found.fix}", indent=4)
    out.section("\nIf the program hangs as it starts:", [finding(CauseId.STARTUP_HANG).fix], "")


def _print_findings(findings: list[Finding], out: Terminal) -> None:
    root, *others = findings
    _print_root(root, out)
    if may_be_noise(root, findings):
        out.say(
            "Healthy runs can print this too. If the program ended with another error, "
            "this may have nothing to do with it.",
            indent=2,
        )
    for name in root.workarounds:
        workaround = catalogue().workarounds[name]
        numbers = [n for n, one in enumerate(root.candidates, 1) if workaround.wording in one.fix]
        which = f", for cause {numbers[0]}" if numbers else ""
        out.say(f"\nTo try {workaround.title}{which}:")
        out.verbatim(workaround.recipe)
    title = "These words also fit" if root.is_from_words else "Also seen, perhaps as consequences"
    out.section(f"\n{title}:", [_secondary_line(found, findings) for found in others], "")


def _print_root(root: Finding, out: Terminal) -> None:
    out.say(f"{root.cause.id} (a GPU fault)" if root.cause.fault else root.cause.id, "fail")
    out.say(f"seen: {root.line}", indent=2)
    if root.is_from_words:
        out.say("That is only part of this error's message. The whole log is surer.", indent=2)
    out.say(f"cause: {root.explanation}", indent=2)
    if root.candidates:
        out.say(f"unsure: {len(root.candidates)} causes fit this text.", "warning", indent=2)
    for number, candidate in enumerate(root.candidates, start=1):
        out.say(f"{number}. {candidate.reason}", indent=4)
        out.say(f"how to tell: {candidate.tell}", indent=7)
        out.say(f"fix: {candidate.fix}", indent=7)
    label = "if none fits" if root.candidates else "fix"
    out.say(f"{label}: {root.general_fix}", indent=2)
    out.say(f"source: {root.source}", indent=2)


def _secondary_line(found: Finding, findings: list[Finding]) -> str:
    if may_be_noise(found, findings):
        advice = "Healthy runs can print this too."
    elif found.cause.symptom and not found.is_from_words:
        return f"{found.cause.id}: {found.explanation}"
    elif found.candidates:
        advice = "Several causes fit, and --json lists them."
    else:
        advice = found.fix
    return f"{found.cause.id}: {found.explanation} {advice}"


def _diagnose_file(name: str) -> list[Finding]:
    try:
        if name == "-":
            return explain_log(_read_in_pieces(sys.stdin.buffer, "standard input"))
        with Path(name).open("rb") as file:
            return explain_log(_read_in_pieces(file, one_line(name)))
    except OSError as error:
        remedy = "Give the path of a log, or - to read standard input."
        raise BadInput(f"{one_line(name)}: {error.strerror}", remedy) from None


def _read_in_pieces(file: BinaryIO, title: str) -> Iterator[bytes]:
    """A log may be larger than memory."""
    piece = file.read(_PIECE_BYTES)
    for signature, command in _UNPACKERS.items():
        if re.match(signature, piece):  # No pattern could find a fault in it.
            remedy = f"Pipe the output of `{command} FILE` into `wheelproof explain -`."
            raise BadInput(f"{title} is compressed", remedy)
    if not piece:
        remedy = "Check the command that wrote it. Most errors go to standard error, so add 2>&1."
        Terminal(stderr=True).warn(f"{title} is empty", remedy)
    while piece:
        yield piece
        piece = file.read(_PIECE_BYTES)


def _as_json(found: Finding, findings: list[Finding]) -> dict[str, object]:
    return {
        "id": found.cause.id,
        "layer": found.cause.layer,
        "explanation": found.explanation,
        "fix": found.fix,
        "candidates": found.candidates,
        "may_be_noise": may_be_noise(found, findings),
        "line": found.line,
        "details": found.details,
        "workarounds": found.workarounds,
        "source": found.source,
    }
