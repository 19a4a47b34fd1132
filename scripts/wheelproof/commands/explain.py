"""Name the cause and the fix for any log, or for dmesg output."""

import argparse
import contextlib
import sys
from pathlib import Path

from wheelproof.diagnosis import Finding, catalogue, diagnose_stream
from wheelproof.errors import BadInput
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import one_line

_PIECE = 1 << 18


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="the log, or - for standard input")


def run(args: argparse.Namespace) -> int:
    findings = _read(args.file)
    fault = any(found.cause.fault for found in findings)
    if args.json:
        print_json({"fault": fault, "causes": [_described(found) for found in findings]})
        return 0
    out = Terminal()
    if not findings:
        out.say(
            "No known cause shows in this text, and no GPU fault. "
            "`jaxcheck` tests the environment itself."
        )
        return 0
    root, *others = findings
    out.say(f"{root.cause.id}{' (a GPU fault)' if root.cause.fault else ''}", "fail")
    for label, text in (
        ("seen", root.line),
        ("cause", root.explanation),
        ("fix", root.fix),
        ("source", root.cause.source),
    ):
        out.say(f"{label}: {text}", indent=2)
    if root.cause.noisy and not others:
        out.say("Healthy runs can print this too. It matters only if the program failed.", indent=2)
    for name in root.cause.workarounds:
        out.verbatim(f"\n{catalogue().workarounds[name].recipe}")
    if others:
        out.say("\nAlso seen, perhaps as consequences:")
    for found in others:
        out.say(f"{found.cause.id}: {found.explanation} {found.fix}", indent=2)
    return 0


def _read(name: str) -> list[Finding]:
    try:
        with (
            contextlib.nullcontext(sys.stdin.buffer)
            if name == "-"
            else Path(name).open("rb") as file
        ):
            return diagnose_stream(iter(lambda: file.read(_PIECE), b""))
    except OSError as error:
        remedy = "Give the path of a log, or - to read standard input."
        raise BadInput(f"{one_line(name)}: {error.strerror}", remedy) from None


def _described(found: Finding) -> dict[str, object]:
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
