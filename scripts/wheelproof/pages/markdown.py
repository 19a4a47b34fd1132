"""MATRIX.md, and the table in the README."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from wheelproof.pages.answer import TO_TRAIN, SetView
from wheelproof.pages.cautions import Caution, in_brief
from wheelproof.pages.cells import Cell, Tone
from wheelproof.pages.failures import Problem
from wheelproof.pages.markup import escape, fenced, link, prose, table, web_address
from wheelproof.pages.rows import RowView, Trouble, in_column_order
from wheelproof.pages.throughput import Benchmark, rate_of, workload_of
from wheelproof.pages.view import JudgedRow, Section, View
from wheelproof.pages.words import with_remark
from wheelproof.stages import DEFECTS
from wheelproof.text import first_few, slug

# GitHub stops rendering a large file, and nobody reads a long table. The site has more.
MAX_ROWS = 120
MAX_MEASUREMENTS = 40
SYMBOLS: dict[Tone, str] = {
    "ok": "✅",
    "emulated": "🟣",
    "compiled": "🔷",
    "caution": "⚠️",
    "bad": "❌",
    "info": "🐞",
    "none": "",
}
_INTRODUCTION = """\
# Compatibility matrix

`invoke matrix` writes this file from [results/](results/). Each GPU has its answer, then its rows.
A row links to its evidence, and [docs/stages.md](docs/stages.md) lists the stages in each column.

⭐ is the set to install on that target.
✅ passed. ⚠️ passed only with a workaround, or not on every machine or in every run. ❌ failed.
A blank cell is untested. A **reported** row comes from someone else's page or checker, not from
this suite. "Stand-in meshes" means that the robot's shapes were replaced by tetrahedra, which
leaves its physics as it is and saves a download.

🟣 ok in emulation: the machine code that the set's plugin compiled for that GPU was interpreted on
a CPU, and its values were right. No driver, ROCm or GPU took part, so this does not show that the
set works. ❌ in emulation: a wrong value, a bad address or an error, met in the same way.

🔷 compiles: the set's compiler built the stage for that GPU, on a machine without one. Nothing ran,
so this does not show that the set works. ⚠️ may miscompile: a scan of that code raised a suspicion.
An emulated or compiled row speaks for every set with the same plugin.

🐞 counts the [known defects](docs/stages.md#known-defects) that a set has, which its evidence
lists. Every build has some, so they rule none out."""


def headline(view: View) -> str:
    lines = []
    for section in view.sections:
        answer, name = section.answer, section.common_name
        if name is None:
            continue
        gpu = link(name, f"MATRIX.md#{slug(answer.target)}")
        if answer.pick is None:
            lines.append([gpu, "none can be offered", "", "", ""])
            continue
        lines.append([gpu, *_headline_cells(answer.pick, answer.cautions)])
        if to_train := answer.otherwise.get(TO_TRAIN):
            lines.append([f"{gpu}, to train", *_headline_cells(*to_train)])
    header = ["GPU", "Set", "Simulation", "Training", "Evidence"]
    return table(header, lines) if lines else "No results yet."


def _headline_cells(pick: SetView, cautions: list[Caution]) -> list[str]:
    name = f"{'' if pick.works else 'try '}`{pick.name}`"  # A session's name holds no markup.
    if cautions:
        name = _with_small_print(name, f"⚠️ {escape(in_brief(cautions))}")
    proofs = [_cell_text(proof) or escape(proof.text) for proof in pick.proofs.values()]
    return [name, *proofs, escape(pick.evidence)]


def rows_table(rows: Sequence[RowView], page: str) -> str:
    groups = in_column_order(group for row in rows for group in row.columns)
    lines = []
    for row in rows:
        name = link(row.name[:60], f"{page}#{row.anchor}")
        origin = escape(row.provenance, 120).replace("reported,", "**reported**,", 1)
        if row.is_recommended:
            name, origin = f"⭐ **{name}**", f"**recommended**, {origin}"
        if row.labels:
            origin += f"<br>on {escape(first_few(row.labels, 3))}"
        lines.append([_with_small_print(name, origin), *(_cell_text(row.cell(g)) for g in groups)])
    return table(["Set", *map(escape, groups)], lines)


def _cell_text(cell: Cell) -> str:
    if cell.tone == "none":
        return ""
    text = f"{SYMBOLS[cell.tone]} {escape(cell.text, 50)}"
    return _with_small_print(text, escape(cell.note, 100)) if cell.note else text


def _with_small_print(text: str, small_print: str) -> str:
    return f"{text}<br><sub>{small_print}</sub>"


def matrix_page(view: View) -> str:
    parts, anchors = [_INTRODUCTION], view.anchors
    for section in view.sections:
        if section.entries or section.common_name:
            parts += _section(section, anchors)
    if view.benchmarks:
        parts += _throughput(view.benchmarks)
    parts.append("## Evidence")
    for section in view.sections:
        for entry in section.entries:
            parts += _evidence(entry)
    return "\n\n".join(parts) + "\n"


def _section(section: Section, anchors: Collection[str]) -> list[str]:
    answer = section.answer
    parts = [f'<a id="{slug(answer.target)}"></a>', f"## {escape(answer.title)}"]
    if section.card_names:
        parts.append(f"{escape(first_few(section.card_names, 5))}.")
    if pick := answer.pick:
        parts += [f"{answer.verb.capitalize()} {_set_link(pick, anchors)}:", _install(pick)]
        items = []
        for title, proof in pick.proofs.items():
            marked = f"{SYMBOLS[proof.tone]} {escape(str(proof))}".strip()
            items.append(f"{title}: {marked}")
        shown = [f"#{row.anchor}" for row in pick.origins if row.anchor in anchors]
        evidence = link(pick.evidence, shown[0]) if shown else escape(pick.evidence)
        items.append(f"Evidence: {evidence}")
        items += [f"⚠️ {escape(caution.text)}" for caution in answer.cautions]
        for when, (other, _) in answer.otherwise.items():
            items.append(f"{when}: {_set_link(other, anchors)} ({escape(other.gist)})")
        parts.append("\n".join(f"- {item}" for item in items))
    else:
        parts.append(f"{prose(section.without_a_set)} {escape(answer.outlook or '')}".strip())
    if answer.avoid:
        more = answer.avoided - len(answer.avoid)
        names = ", ".join(_set_link(each, anchors) for each in answer.avoid)
        parts.append(f"Avoid {names}{f' and {more:,} more' if more else ''}.")
    if answer.avoid_to_train:
        names = ", ".join(_set_link(each, anchors) for each in answer.avoid_to_train)
        parts.append(f"For training, also avoid {names}.")
    if section.entries:
        parts.append(rows_table(section.entries, ""))
    if section.hidden:
        parts.append(f"Rows left out: {section.hidden:,}. `invoke matrix --json` has them all.")
    return parts


def _set_link(view: SetView, anchors: Collection[str]) -> str:
    if view.anchor in anchors:
        return link(view.title[:120], f"#{view.anchor}")
    return escape(view.title, 120)


def _install(view: SetView) -> str:
    return fenced(f"scripts/run invoke {view.install}", "sh")


def _throughput(benchmarks: list[Benchmark]) -> list[str]:
    parts = [
        "## Throughput",
        "Environment steps a second after compiling: the median (slowest to fastest round). "
        "Each table is one run on one machine.",
    ]
    for benchmark in benchmarks:
        record = benchmark.record
        name = link(record.set.name[:60], benchmark.stored.link)
        origin = ", **reported**" if record.is_reported else ""
        caveats = escape(" ".join(benchmark.caveats), 900)
        parts.append(f"{name} on {escape(benchmark.machine)}{origin}. {caveats}".strip())
        lines = []
        for figure in benchmark.figures:
            compiling = "" if figure.compile_seconds is None else f"{figure.compile_seconds:.0f} s"
            work, device = escape(workload_of(figure), 80), escape(benchmark.device(figure), 40)
            lines.append([work, device, escape(rate_of(figure), 50), compiling])
        parts.append(table(["Work", "On", "Steps a second", "Compile"], lines))
    return parts


def _evidence(entry: JudgedRow) -> list[str]:
    row, record = entry.row, entry.row.record
    preposition = "On" if record.place.has_whole_set else "For"
    origin = f"{preposition} {escape(row.key.device)}: {escape(entry.provenance)}."
    if record.set.description:
        origin = f"{escape(record.set.description)}. {origin}"
    parts = [f'<a id="{row.anchor}"></a>', f"### {escape(row.name, 100)}"]
    if entry.avoided:
        reasons = escape("; ".join(entry.avoided.reasons[:3]))
        parts.append(f"**Avoid this set{' for training' * entry.only_for_training}**: {reasons}.")
        if entry.instead:
            parts[-1] += f" Use {link(entry.instead.name, f'#{slug(row.target)}')} instead."
    parts.append(origin)
    if source := record.source:
        address = web_address(source.url)
        credit = link(source.credit, address) if address else escape(source.credit)
        parts.append(f"Reported by {credit}. {escape(source.note or '', 1200)}".strip())
    parts += [escape(note, 3000) for note in entry.notes]
    links = [link(stored.record.run_id[:40], stored.link) for stored in row.evidence[:3]]
    more = len(row.evidence) - len(links)
    parts.append(f"Records: {', '.join(links)}{f', and {more:,} more' if more else ''}.")
    if items := [_problem_item(alike) for alike in _troubles_alike(entry)[:12]]:
        parts.append("\n".join(items))
    if row.defect_tally:
        parts += _known_defects(entry)
    if entry.offered:
        parts += [*(f"⚠️ {escape(each.text)}" for each in entry.cautions), _install(entry.offered)]
    return parts


def _known_defects(entry: RowView) -> list[str]:
    cell = entry.cell(DEFECTS.group)
    headline = with_remark(cell.text, cell.note)
    items = []
    for sighting in entry.row.defect_tally.present[:40]:
        name = escape(sighting.stage, 60)
        if sighting.upstream:
            name = link(sighting.stage, sighting.upstream)
        items.append(f"- {name} ({sighting.symptom}). {prose(sighting.description)}".strip())
    return [f"🐞 {headline}:", "\n".join(items)] if items else [f"🐞 {headline}."]


def _troubles_alike(row: RowView) -> list[list[Trouble]]:
    """Group the stages by what would be said about them. An explanation may name a kernel."""
    alike = defaultdict(list)
    for trouble in row.troubles:
        ways = [(each.outcome, each.cause, each.explanation) for each, _ in trouble.problems]
        alike[trouble.verdict, *ways, *trouble.notes].append(trouble)
    return list(alike.values())


def _problem_item(alike: list[Trouble]) -> str:
    first, names = alike[0], ", ".join(trouble.stage for trouble in alike)
    lines = [f"- **{escape(names)}**: {escape(first.verdict, 120)}."]
    if first.problems:
        lines[0] += f" {_explained(first.problems[0], '  ')}"
    for problem in first.problems[1:6]:
        failure = problem.failure
        verdict = f"{failure.circumstances}: {with_remark(failure.verdict, failure.cause)}."
        lines.append(f"  - {escape(verdict, 180)} {_explained(problem, '    ')}")
    return "\n".join([*lines, *(f"  - {escape(note, 2000)}" for note in first.notes)])


def _explained(problem: Problem, indent: str) -> str:
    failure = problem.failure
    log = f" {link('Log', problem.log_link)}." if problem.log_link else ""
    fix = f"Fix: {prose(failure.fix)}"
    if failure.fix_is_quoted:
        fix = f"Fix, in the record's words: {escape(failure.fix.replace('`', ''), 1200)}"
    return f"{prose(failure.explanation)}{log}\n{indent}- {fix}"
