"""Check every session file and record, as pull requests are checked."""

import argparse

from wheelproof.commands._evidence import report
from wheelproof.errors import BadInput
from wheelproof.records import checks, store
from wheelproof.sets.index import public_url
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import load_all
from wheelproof.terminal import Terminal, print_json
from wheelproof.text import count
from wheelproof.workspace import Workspace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none of its own."""


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.find()
    sets, errors = load_all(workspace)
    errors += [error for wheel_set in sets for error in credentials_in(wheel_set)]
    records = 0
    for stored in store.read_all(workspace.folders("results"), errors):
        errors += checks.problems(stored)
        records += 1
    report(errors, "error")
    if args.json:
        problems = [{"error": error.problem, "fix": error.remedy} for error in errors]
        print_json({"sets": len(sets), "records": records, "problems": problems})
    else:
        read = f"{count(len(sets), 'set')} and {count(records, 'record')}"
        Terminal().say(f"Read {read}: {count(len(errors), 'problem')}.", "fail" if errors else "ok")
    return BadInput.exit_status if errors else 0


def credentials_in(wheel_set: WheelSet) -> list[BadInput]:
    """Such a session runs, but its file must not be shared."""
    addresses = [*(index.url for index in wheel_set.index), *(t for t, _ in wheel_set.requirements)]
    if all(public_url(address) == address for address in addresses):
        return []
    problem = f"the session file of {wheel_set.name}: an address in it holds credentials"
    return [BadInput(problem, "Take them out before you share it; uv also reads ~/.netrc.")]
