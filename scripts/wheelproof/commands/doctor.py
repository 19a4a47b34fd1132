"""Check this machine: GPU, access, kernel, firmware, memory, variables, Pythons and disk.

It changes nothing. Exit status 1 means that something is known to be broken.
"""

import argparse
import os

from wheelproof.host.checkup import checkup
from wheelproof.host.probe import probe_host
from wheelproof.terminal import Terminal, print_json

_VENDOR_TOOL_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none of its own."""


def run(args: argparse.Namespace) -> int:
    host = probe_host(_VENDOR_TOOL_SECONDS)
    items = list(checkup(host, os.environ))
    if args.json:
        print_json({"checks": items, "host": host})
    else:
        out = Terminal()
        for item in items:
            out.say(f"{item.verdict:<8}{item.name}: {item.detail}", item.verdict)
            if item.fix:
                out.say(f"fix: {item.fix}", indent=8)
    return int(any(item.verdict == "fail" for item in items))
