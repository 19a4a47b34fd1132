"""Name the cause and the fix for any log, or for dmesg output."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from wheelproof.diagnosis import Finding, catalogue, diagnose_stream
from wheelproof.errors import BadInput
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import one_line

_PIECE_BYTES = 1 << 18


def run(args: argparse.Namespace) -> int:
    """Print the root cause that the text shows, and then any others."""
    findings = _diagnose_file(args.file)
    if args.json:
        fault = any(found.cause.fault for found in findings)
        print_json({"fault": fault, "causes": [_as_json(found) for found in findings]})
    elif findings:
        _print_findings(findings, Terminal())
    else:
        Terminal().say(
            "No known cause shows in this text, and no GPU fault. "
            "`jaxcheck` tests the environment itself."
        )
    return 0


def _print_findings(findings: list[Finding], out: Terminal) -> None:
    root, *others = findings
    heading = root.cause.id
    if root.cause.fault:
        heading += " (a GPU fault)"
    out.say(heading, "fail")
    out.say(f"seen: {root.line}", indent=2)
    out.say(f"cause: {root.explanation}", indent=2)
    out.say(f"fix: {root.fix}", indent=2)
    out.say(f"source: {root.cause.source}", indent=2)
    if root.cause.noisy and not others:
        out.say("Healthy runs can print this too. It matters only if the program failed.", indent=2)
    for name in root.cause.workarounds:
        out.verbatim(f"\n{catalogue().workarounds[name].recipe}")
    if others:
        out.say("\nAlso seen, perhaps as consequences:")
    for found in others:
        out.say(f"{found.cause.id}: {found.explanation} {found.fix}", indent=2)


def _diagnose_file(name: str) -> list[Finding]:
    """Return the causes that a file shows, or that standard input does if the name is -."""
    try:
        if name == "-":
            return diagnose_stream(_pieces_of(sys.stdin.buffer))
        with Path(name).open("rb") as file:
            return diagnose_stream(_pieces_of(file))
    except OSError as error:
        remedy = "Give the path of a log, or - to read standard input."
        raise BadInput(f"{one_line(name)}: {error.strerror}", remedy) from None


def _pieces_of(file: BinaryIO) -> Iterator[bytes]:
    """Yield a file in pieces, since a log may be larger than memory."""
    while piece := file.read(_PIECE_BYTES):
        yield piece


def _as_json(found: Finding) -> dict[str, object]:
    return {
        "id": found.cause.id,
        "layer": found.cause.layer,
        "explanation": found.explanation,
        "fix": found.fix,
        "line": found.line,
        "details": found.details,
        "workarounds": found.cause.workarounds,
        "source": found.cause.source,
    }
