"""MATRIX.md, and the headline table in the README."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wheelproof.host.hardware import known_bad
from wheelproof.report.advice import Recommendation
from wheelproof.report.cells import SYMBOLS, cell, columns, provenance, stage_cell, stages_run
from wheelproof.report.markup import escape, fenced, link, prose, table, web_address
from wheelproof.report.recipe import commands_for
from wheelproof.report.rows import Matrix, Measurement, Row, device_of, recency
from wheelproof.report.words import advice_for, rate_of, target_title, workload_of

# GitHub stops rendering a large file, and nobody reads a long table. The site has more.
MAX_ROWS = 120
HEADLINE_ROWS = 12
MAX_MEASUREMENTS = 40
_MAX_LINKS = 3
_MAX_PROBLEMS = 12
_INTRODUCTION = """\
# Compatibility matrix

`invoke matrix` writes this file from [results/](results/). Each set links to its evidence and its
install commands, and [docs/stages.md](docs/stages.md) lists the stages in each column.

✅ passed. ⚠️ passed only with a workaround, or not on every machine or in every run. ❌ failed.
A blank cell is untested; with no PPO result, training is. A **reported** row comes from someone
else's checker, not from this suite."""


def shortlist(matrix: Matrix, advice: dict[str, Recommendation], most: int) -> dict[str, list[Row]]:
    """Up to `most` rows in all: of each target the recommended one, then the most recent."""
    ranked = []
    for position, (target, rows) in enumerate(matrix.by_target().items()):
        best = advice[target].best
        newest = sorted(rows, key=lambda row: recency(row.newest), reverse=True)
        newest.sort(key=lambda row: not (best and row is best.row))
        ranked += [(rank, position, row.key) for rank, row in enumerate(newest)]
    kept = {key for _, _, key in sorted(ranked)[:most]}
    return Matrix([row for row in matrix.rows if row.key in kept], []).by_target()


def rows_table(rows: list[Row], page: str) -> str:
    groups = columns(rows)
    lines = []
    for row in rows:
        origin = escape(provenance(row), 120).replace("reported,", "**reported**,", 1)
        line = [f"{link(row.name[:60], f'{page}#{row.anchor}')}<br><sub>{origin}</sub>"]
        for found in (cell(row, group) for group in groups):
            note = f"<br><sub>{escape(found.note, 100)}</sub>" if found.note else ""
            line.append(
                f"{SYMBOLS[found.tone]} {escape(found.text, 50)}{note}" * (found.tone != "none")
            )
        lines.append(line)
    return table(["Set", *map(escape, groups)], lines)


def headline(matrix: Matrix, advice: dict[str, Recommendation]) -> str:
    shown = {row.key for rows in shortlist(matrix, advice, HEADLINE_ROWS).values() for row in rows}
    rows = [row for row in matrix.rows if row.key in shown]
    return rows_table(rows, "MATRIX.md") if rows else "No results yet."


def matrix_page(matrix: Matrix, advice: dict[str, Recommendation]) -> str:
    shown = shortlist(matrix, advice, MAX_ROWS)
    everything = matrix.by_target()
    parts = [_INTRODUCTION]
    for target, rows in shown.items():
        parts.append(f"## {escape(target_title(target))}")
        if best := advice[target].best:
            parts.append(f"Recommended: {link(best.row.name, f'#{best.row.anchor}')}.")
        parts.append(rows_table(rows, ""))
        if hidden := len(everything[target]) - len(rows):
            parts.append(f"Older rows left out: {hidden:,}. `invoke matrix --json` has them all.")
    if matrix.measurements:
        parts += _throughput(matrix.measurements)
    parts.append("## Evidence")
    parts += [part for rows in shown.values() for row in rows for part in _details(row)]
    return "\n\n".join(parts) + "\n"


def recent_measurements(measurements: Sequence[Measurement], most: int) -> list[Measurement]:
    order = sorted(range(len(measurements)), key=lambda i: recency(measurements[i].stored))
    return [measurements[i] for i in sorted(order[-most:])]


def _throughput(measurements: list[Measurement]) -> list[str]:
    lines = []
    for figure, stored in recent_measurements(measurements, MAX_MEASUREMENTS):
        record = stored.record
        origin = "**reported**" if record.kind == "reported" else escape(record.host.cpu or "", 60)
        on = device_of(record) if figure.on == "GPU" else figure.on
        name = f"{link(record.set.name[:60], stored.link)}<br><sub>{origin}</sub>"
        compiling = "" if figure.compile_seconds is None else f"{figure.compile_seconds:.0f} s"
        lines.append(
            [
                name,
                escape(workload_of(figure), 80),
                escape(on, 40),
                escape(rate_of(figure), 50),
                compiling,
            ]
        )
    return [
        "## Throughput",
        "Environment steps a second after compiling: the median (slowest to fastest round).",
        table(["Set", "Work", "On", "Steps a second", "Compile"], lines),
    ]


def _details(row: Row) -> Iterator[str]:
    record = row.record
    yield f'<a id="{row.anchor}"></a>\n\n### {escape(row.name, 100)}'
    origin = f"On {escape(device_of(record))}: {escape(provenance(row))}."
    yield f"{escape(record.set.description)}. {origin}" if record.set.description else origin
    if source := record.source:
        address = web_address(source.url)
        credit = link(source.credit, address) if address else escape(source.credit)
        yield f"Reported by {credit}. {escape(source.note or '')}".strip()
    links = [link(stored.record.run_id[:40], stored.link) for stored in row.evidence[:_MAX_LINKS]]
    more = len(row.evidence) - len(links)
    yield f"Records: {', '.join(links)}" + (f", and {more:,} more." if more else ".")
    alike = defaultdict(list)
    for name in filter(row.failures, stages_run(row)):
        alike[stage_cell(row, name).text, row.failures(name)[0].stage.cause].append(name)
    if alike:
        yield "\n".join(_problem(row, names) for names in list(alike.values())[:_MAX_PROBLEMS])
    if commands := commands_for(record):
        yield fenced(commands[:4000], "sh")
    elif record.set.packages:
        yield f"Installed: {escape(', '.join(record.set.packages))}."


def _problem(row: Row, names: list[str]) -> str:
    """Stages that fail alike, told by the first of them."""
    name = names[0]
    stage, stored = row.failures(name)[0]
    explanation, fix = advice_for(stage)
    verdict = f"{stage_cell(row, name).text} ({stage.cause})"
    log = f" {link('Log', f'results/{stored.path.parent.name}/{stage.log}')}." if stage.log else ""
    lines = [
        f"- **{escape(', '.join(names))}**: {escape(verdict, 120)}. {prose(explanation)}{log}",
        f"  - Fix: {prose(fix)}",
    ]
    lines += [f"  - The machines differ: {escape(line)}." for line in row.differences(name)[:3]]
    rules = known_bad(stored.record.host, stored.record.gpu)
    return "\n".join([*lines, *(f"  - On that machine, {escape(rule.problem)}." for rule in rules)])
