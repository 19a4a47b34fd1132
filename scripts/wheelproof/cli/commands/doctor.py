"""Check this machine: GPU, access, kernel, firmware, memory, variables, Pythons and disk."""

import argparse
import os

from wheelproof.cli.terminal import Terminal, print_json
from wheelproof.host.checkup import checkup
from wheelproof.host.probe import probe_host
from wheelproof.sets.validation import load_all
from wheelproof.workspace import Workspace

_VENDOR_TOOL_SECONDS = 0.5


def run(args: argparse.Namespace) -> int:
    """Print the findings, changing nothing. The status is 1 if something is known to be broken."""
    host = probe_host(_VENDOR_TOOL_SECONDS)
    sets, _ = load_all(Workspace.find())  # Faulty session files are for `validate` to report.
    items = list(checkup(host, os.environ, sets))
    if args.json:
        print_json({"checks": items, "host": host})
    else:
        out = Terminal()
        for item in items:
            out.say(f"{item.verdict:<8}{item.name}: {item.detail}", item.verdict)
            if item.fix:
                out.say(f"fix: {item.fix}", indent=8)
    is_broken = any(item.verdict == "fail" for item in items)
    return 1 if is_broken else 0
