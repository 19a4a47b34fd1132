"""Check every session file and record, as pull requests are checked."""

import argparse

from wheelproof.cli.terminal import Terminal, report
from wheelproof.errors import BadInput
from wheelproof.records import checks, store
from wheelproof.sets.validation import commands_in, credentials_in, load_all
from wheelproof.text import count
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    sets, errors = load_all(workspace)
    for wheel_set in sets:
        errors += credentials_in(wheel_set) + commands_in(wheel_set)
    records = 0
    for stored in store.read_all(workspace.folders("results"), errors):
        errors += checks.problems(stored)
        records += 1
    report(errors)
    read = f"{count(len(sets), 'set')} and {count(records, 'record')}"
    out.say(f"Read {read}: {count(len(errors), 'problem')}.", "fail" if errors else "ok")
    out.result({"sets": len(sets), "records": records, "problems": errors})
    return BadInput.exit_status if errors else 0
