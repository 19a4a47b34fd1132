"""Write the list of stages, the troubleshooting page and the JSON Schemas from the code."""

import argparse

from wheelproof.cli.commands import _generated
from wheelproof.cli.terminal import print_json
from wheelproof.pages import reference
from wheelproof.workspace import Workspace


def run(args: argparse.Namespace) -> int:
    """Write the files that are stale; or with --check, return 1 if there are any."""
    workspace = Workspace.find()
    workspace.require_checkout("docs")
    stages = workspace.root / "docs/stages.md"
    files = {
        stages: _generated.with_section(stages, "stages", reference.stage_table()),
        workspace.root / "docs/troubleshooting.md": reference.troubleshooting(),
        workspace.root / "schemas/record.schema.json": reference.record_schema(),
        workspace.root / "schemas/session.schema.json": reference.session_schema(),
    }
    stale = _generated.update(files, args)
    if args.json:
        print_json({"stale": stale})
    return 1 if args.check and stale else 0
