"""Name the cause and the fix for any log, or for dmesg output."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from wheelproof.cli.terminal import Terminal, print_json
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


def run(args: argparse.Namespace) -> int:
    seen = _diagnose_file(args.file)
    findings = [found for found in seen if not found.cause.harmless]
    harmless = [found for found in seen if found.cause.harmless]
    if args.json:
        fault = any(found.cause.fault for found in findings)
        causes = [_as_json(found, findings) for found in findings]
        notices = {"harmless": [_as_json(found, seen) for found in harmless]} if harmless else {}
        print_json({"fault": fault, "causes": causes, **notices})
    elif findings:
        _print_findings(findings, Terminal())
    else:
        _print_no_cause(harmless, Terminal())
    return 0


def _print_no_cause(harmless: list[Finding], out: Terminal) -> None:
    out.say("No known cause shows in this text, and no GPU fault.")
    out.say("`jaxcheck` tests the environment itself.", indent=2)
    for found in harmless:
        out.say()
        out.say(f"harmless: {found.line}", indent=2)
        out.say(f"{found.explanation} {found.fix}", indent=4)
    out.say("\nIf the program hangs as it starts:")
    out.say(finding(CauseId.STARTUP_HANG).fix, indent=2)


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
    if others and root.is_from_words:
        out.say("\nThese words also fit:")
    elif others:
        out.say("\nAlso seen, perhaps as consequences:")
    for found in others:
        out.say(_secondary_line(found, findings), indent=2)


def _print_root(root: Finding, out: Terminal) -> None:
    heading = root.cause.id
    if root.cause.fault:
        heading += " (a GPU fault)"
    out.say(heading, "fail")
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
    """Return the causes that a file shows, or that standard input does if the name is -."""
    try:
        if name == "-":
            return explain_log(_pieces_of(sys.stdin.buffer, "standard input"))
        with Path(name).open("rb") as file:
            return explain_log(_pieces_of(file, one_line(name)))
    except OSError as error:
        remedy = "Give the path of a log, or - to read standard input."
        raise BadInput(f"{one_line(name)}: {error.strerror}", remedy) from None


def _pieces_of(file: BinaryIO, title: str) -> Iterator[bytes]:
    """Yield a file in pieces, since a log may be larger than memory."""
    piece = file.read(_PIECE_BYTES)
    _refuse_if_compressed(piece, title)
    if not piece:
        remedy = "Check the command that wrote it. Most errors go to standard error, so add 2>&1."
        Terminal(stderr=True).problem(f"{title} is empty", remedy, "warning")
    while piece:
        yield piece
        piece = file.read(_PIECE_BYTES)


def _refuse_if_compressed(start: bytes, title: str) -> None:
    """Raise BadInput for compressed data, in which no pattern could find a fault."""
    for signature, command in _UNPACKERS.items():
        if re.match(signature, start):
            remedy = f"Pipe the output of `{command} FILE` into `wheelproof explain -`."
            raise BadInput(f"{title} is compressed", remedy)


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
