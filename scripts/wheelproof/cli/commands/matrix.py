"""Write MATRIX.md and the README's table from the records."""

import argparse
import dataclasses

from wheelproof.cli import generated
from wheelproof.cli.loading import gather
from wheelproof.cli.terminal import Terminal
from wheelproof.errors import BadInput
from wheelproof.evidence.rows import Row
from wheelproof.pages import markdown
from wheelproof.pages.cells import stage_cell
from wheelproof.pages.rows import RowView
from wheelproof.pages.view import View
from wheelproof.workspace import Workspace, shown

_SIGNATURE = b"`invoke matrix` writes this file"


def run(args: argparse.Namespace, out: Terminal) -> int:
    workspace = Workspace.find()
    evidence = gather(strict=True)
    view = View(evidence.matrix, evidence.sets, markdown.MAX_ROWS, markdown.MAX_MEASUREMENTS)
    page = workspace.root / "MATRIX.md"
    if not args.check and page.exists() and _SIGNATURE not in page.read_bytes():
        problem = f"{shown(page)}: it exists already, and is not wheelproof's"
        raise BadInput(problem, "Move it away, or run this in another folder.")
    files = {page: markdown.matrix_page(view)}
    readme = workspace.root / "README.md"
    if readme.exists() and (workspace.root / "noxfile.py").exists():
        files[readme] = generated.with_section(readme, "matrix", markdown.headline(view))
    stale = generated.update(files, out, only_check=args.check)
    if args.json:
        out.result({"stale": stale, "rows": [_as_json(row) for row in evidence.matrix.rows]})
    return 1 if args.check and stale else 0


def _as_json(row: Row) -> dict[str, object]:
    view, workaround_failures = RowView(row), []
    for problem in (each for trouble in view.troubles for each in trouble.problems):
        if problem.failure.workaround:
            places = {"log": problem.log_link, "record": problem.stored.link}
            workaround_failures.append(dataclasses.asdict(problem.failure) | places)
    return {
        "set": row.name,
        "target": row.target,
        "device": row.key.device,
        "kind": row.record.kind,
        "compiled_for": row.record.compiled_for,
        "host_calls": sorted({call for stage in view.on_the_host for call in stage.host_calls}),
        "not_emulated": row.not_emulated,
        "variant": row.record.variant,
        "machine_labels": view.labels,
        "machines": row.machines,
        "columns": {group: column.cell for group, column in view.columns.items()},
        "stages": {name: stage_cell(row, stage) for name, stage in row.stages.items()},
        "workaround_failures": workaround_failures,
        "defects": row.defect_tally,
        "records": [stored.link for stored in row.evidence],
    }
