"""Write MATRIX.md and the README's table from the records."""

import argparse
import dataclasses
from typing import Any

from wheelproof.commands import _generated
from wheelproof.commands._evidence import gather
from wheelproof.errors import BadInput
from wheelproof.evidence.rows import Row, device_of
from wheelproof.pages import markdown
from wheelproof.pages.cells import cell, columns, not_emulated, stage_cell, stages_run
from wheelproof.pages.problems import workaround_problems
from wheelproof.terminal import print_json
from wheelproof.workspace import Workspace, shown

_SIGNATURE = b"`invoke matrix` writes this file"


def run(args: argparse.Namespace) -> int:
    """Write the files that are stale; or with --check, return 1 if there are any."""
    workspace = Workspace.find()
    evidence = gather(workspace, strict=True)
    advice = evidence.advice()
    page = workspace.root / "MATRIX.md"
    if not args.check and page.exists() and _SIGNATURE not in page.read_bytes():
        problem = f"{shown(page)}: it exists already, and is not wheelproof's"
        raise BadInput(problem, "Move it away, or run this in another folder.")
    files = {page: markdown.matrix_page(evidence.matrix, advice)}
    readme = workspace.root / "README.md"
    if readme.exists() and (workspace.root / "noxfile.py").exists():
        files[readme] = _generated.with_section(
            readme, "matrix", markdown.headline(evidence.matrix, advice)
        )
    stale = _generated.update(files, args)
    if args.json:
        print_json({"stale": stale, "rows": [_as_json(row) for row in evidence.matrix.rows]})
    return 1 if args.check and stale else 0


def _as_json(row: Row) -> dict[str, Any]:
    stages = {}
    workaround_failures = []
    for stage in stages_run(row):
        stages[stage] = stage_cell(row, stage)
        for problem in workaround_problems(row, stage):
            places = {"log": problem.log_link, "record": problem.stored.link}
            workaround_failures.append(dataclasses.asdict(problem.failure) | places)
    return {
        "set": row.name,
        "target": row.target,
        "device": device_of(row.record),
        "kind": row.record.kind,
        "compiled_for": row.record.compiled_for,
        "host_calls": sorted({c for stage in row.with_host_calls() for c in stage.host_calls}),
        "not_emulated": not_emulated(row),
        "variant": row.record.variant,
        "machine_labels": row.machine_labels,
        "machines": row.machines,
        "columns": {group: cell(row, group) for group in columns([row])},
        "stages": stages,
        "workaround_failures": workaround_failures,
        "defects": row.defect_tally,
        "records": [stored.link for stored in row.evidence],
    }
