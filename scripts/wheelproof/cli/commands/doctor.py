"""Check this machine: GPU, access, kernel, firmware, memory, variables, Pythons and disk."""

import argparse
import os

from wheelproof.cli.terminal import Terminal
from wheelproof.host.checkup import checkup
from wheelproof.host.probe import probe_host
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

_VENDOR_TOOL_SECONDS = 0.5


def run(args: argparse.Namespace, out: Terminal) -> int:
    host = probe_host(_VENDOR_TOOL_SECONDS)
    sets, _ = load_all(Workspace.find())  # Faulty session files are for `validate` to report.
    items = list(checkup(host, os.environ, sets))
    if args.json:
        out.result({"checks": items, "host": host})
    else:
        for item in items:
            out.say(f"{item.verdict:<8}{item.name}: {item.detail}", item.verdict)
            if item.fix:
                out.say(f"fix: {item.fix}", indent=8)
    return 1 if any(item.verdict == "fail" for item in items) else 0
