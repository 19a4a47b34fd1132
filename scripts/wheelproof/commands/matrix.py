"""Write MATRIX.md and the README's table from the records."""

import argparse
from typing import Any

from wheelproof.commands import _generated
from wheelproof.commands._evidence import gather
from wheelproof.report import markdown
from wheelproof.report.cells import cell, columns, stage_cell, stages_run
from wheelproof.report.rows import Row, device_of
from wheelproof.terminal import print_json
from wheelproof.workspace import Workspace

add_arguments = _generated.add_check_flag


def run(args: argparse.Namespace) -> int:
    workspace = Workspace.find()
    evidence = gather(workspace, strict=True)
    advice = evidence.advice()
    files = {workspace.root / "MATRIX.md": markdown.matrix_page(evidence.matrix, advice)}
    readme = workspace.root / "README.md"
    if readme.exists() and (workspace.root / "noxfile.py").exists():
        files[readme] = _generated.with_section(
            readme, "matrix", markdown.headline(evidence.matrix, advice)
        )
    stale = _generated.update(files, args)
    if args.json:
        print_json({"stale": stale, "rows": [_described(row) for row in evidence.matrix.rows]})
    return int(args.check and bool(stale))


def _described(row: Row) -> dict[str, Any]:
    return {
        "set": row.name,
        "target": row.target,
        "device": device_of(row.record),
        "kind": row.record.kind,
        "variant": row.record.variant,
        "machines": row.machines,
        "columns": {group: cell(row, group) for group in columns([row])},
        "stages": {stage: stage_cell(row, stage) for stage in stages_run(row)},
        "records": [stored.link for stored in row.evidence],
    }
