"""MATRIX.md, and the headline table in the README."""

from collections import defaultdict
from collections.abc import Collection

from wheelproof.evidence.advice import Recommendation
from wheelproof.evidence.outlook import training_outlook
from wheelproof.evidence.rows import Matrix, Measurement, Row, RowKey, device_of, group_by_target
from wheelproof.evidence.targets import target_title
from wheelproof.host.hardware import known_bad
from wheelproof.pages.cells import (
    SYMBOLS,
    Cell,
    cell,
    columns,
    emulation_notes,
    provenance,
    stage_verdict,
    stages_run,
)
from wheelproof.pages.failures import Failure
from wheelproof.pages.machine_labels import some_labels, where_it_fails
from wheelproof.pages.markup import escape, fenced, link, prose, table, web_address
from wheelproof.pages.problems import Problem, problems_of, workaround_problems
from wheelproof.pages.recipe import commands_to_paste
from wheelproof.pages.selection import recommended_keys, shortlist
from wheelproof.pages.throughput import benchmarks
from wheelproof.pages.words import (
    rate_of,
    title_of,
    with_remark,
    without_commands,
    workload_of,
)
from wheelproof.records.model import Source

# GitHub stops rendering a large file, and nobody reads a long table. The site has more.
MAX_ROWS = 120
HEADLINE_ROWS = 12
MAX_MEASUREMENTS = 40
_MAX_LINKS = 3
_MAX_PROBLEMS = 12
_MAX_FURTHER_PROBLEMS = 5
_MAX_DIFFERENCES = 3
_MAX_DEFECTS = 40
_INTRODUCTION = """\
# Compatibility matrix

`invoke matrix` writes this file from [results/](results/). Each set links to its evidence and its
install commands, and [docs/stages.md](docs/stages.md) lists the stages in each column.

⭐ is the set to install on that target.
✅ passed. ⚠️ passed only with a workaround, or not on every machine or in every run. ❌ failed.
A blank cell is untested; with no PPO result, training is. A **reported** row comes from someone
else's checker, not from this suite.

🟣 ok in emulation: the machine code that the set's plugin compiled for that GPU was interpreted on
a CPU, and its values were right. No driver, ROCm or GPU took part, so this does not show that the
set works. ❌ in emulation: a wrong value, a bad address or an error, met in the same way.

🔷 compiles: the set's compiler built the stage for that GPU, on a machine without one. Nothing ran,
so this does not show that the set works. ❌ miscompiles: the code that it built is wrong.

🐞 counts the [known defects](docs/stages.md#known-defects) that a set has, which its evidence
lists. Every build has some, so they count against none."""


def rows_table(rows: list[Row], page: str, recommended: Collection[RowKey] = ()) -> str:
    """Return a table of these rows. Each set links to its evidence on `page`."""
    groups = columns(rows)
    lines = []
    for row in rows:
        name = link(row.name[:60], f"{page}#{row.anchor}")
        origin = escape(provenance(row), 120).replace("reported,", "**reported**,", 1)
        if row.key in recommended:
            name = f"⭐ **{name}**"
            origin = f"**recommended**, {origin}"
        if row.machine_labels:
            origin += f"<br>on {escape(some_labels(row.machine_labels, 3))}"
        line = [_with_small_print(name, origin)]
        for group in groups:
            line.append(_cell_text(cell(row, group)))
        lines.append(line)
    header = ["Set"] + [escape(group) for group in groups]
    return table(header, lines)


def _cell_text(found: Cell) -> str:
    if found.tone == "none":
        return ""
    text = f"{SYMBOLS[found.tone]} {escape(found.text, 50)}"
    if found.note:
        return _with_small_print(text, escape(found.note, 100))
    return text


def _with_small_print(text: str, small_print: str) -> str:
    return f"{text}<br><sub>{small_print}</sub>"


def headline(matrix: Matrix, advice: dict[str, Recommendation]) -> str:
    """Return the short table for the README."""
    rows = shortlist(matrix, advice, HEADLINE_ROWS)
    if not rows:
        return "No results yet."
    parts = [rows_table(rows, "MATRIX.md", recommended_keys(advice))]
    everything = matrix.by_target()
    for target in group_by_target(rows):
        parts += _outlook(target, everything[target])
    return "\n\n".join(parts)


def _outlook(target: str, rows: list[Row]) -> list[str]:
    """Return the paragraph that warns of training on a target, or no paragraph."""
    outlook = training_outlook(target, rows)
    return [f"⚠️ {escape(outlook)}"] if outlook else []


def matrix_page(matrix: Matrix, advice: dict[str, Recommendation]) -> str:
    """Return MATRIX.md: a table for each target, the throughput, and the evidence for each row."""
    shown = shortlist(matrix, advice, MAX_ROWS)
    everything = matrix.by_target()
    recommended = recommended_keys(advice)
    parts = [_INTRODUCTION]
    for target, rows in group_by_target(shown).items():
        parts.append(f"## {escape(target_title(target))}")
        if best := advice[target].best:
            name = link(best.name, f"#{best.row.anchor}")
            exceptions = f", except {escape(best.exceptions_in_words)}" if best.exceptions else ""
            parts.append(f"Recommended: {name}{exceptions}.")
        parts += _outlook(target, everything[target])
        parts.append(rows_table(rows, "", recommended))
        if hidden := len(everything[target]) - len(rows):
            parts.append(f"Older rows left out: {hidden:,}. `invoke matrix --json` has them all.")
    if matrix.measurements:
        parts += _throughput(matrix.measurements)
    parts.append("## Evidence")
    for row in shown:
        parts += _evidence(row)
        if row.key in recommended:
            parts += _outlook(row.target, everything[row.target])
        parts += _recipe(row, advice[row.target])
    return "\n\n".join(parts) + "\n"


def _throughput(measurements: list[Measurement]) -> list[str]:
    parts = [
        "## Throughput",
        "Environment steps a second after compiling: the median (slowest to fastest round). "
        "Each table is one run on one machine.",
    ]
    for benchmark in benchmarks(measurements, MAX_MEASUREMENTS):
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


def _evidence(row: Row) -> list[str]:
    """Return the paragraphs on one row: where it comes from, and what fails."""
    record = row.record
    preposition = "On" if row.place.has_whole_set else "For"
    origin = f"{preposition} {escape(device_of(record))}: {escape(provenance(row))}."
    if record.set.description:
        origin = f"{escape(record.set.description)}. {origin}"
    parts = [f'<a id="{row.anchor}"></a>', f"### {escape(row.name, 100)}", origin]
    if record.source:
        parts.append(_credit(record.source))
    if row.machine_labels:
        parts.append(f"Machines: {escape(some_labels(row.machine_labels), 1000)}.")
    parts += [escape(note, 3000) for note in emulation_notes(row)]
    parts.append(_record_links(row))
    items = [_problem_item(row, stages) for stages in _stages_that_fail_alike(row)[:_MAX_PROBLEMS]]
    if items:
        parts.append("\n".join(items))
    if row.defects:
        parts += _known_defects(row)
    return parts


def _recipe(row: Row, advice: Recommendation) -> list[str]:
    """Return the commands that install a row's set, after a warning if it is one to avoid."""
    parts = []
    for avoided in advice.avoid:
        if any(each.key == row.key for each in avoided.rows):
            parts.append(f"**Avoid this set**: {escape('; '.join(avoided.reasons[:3]))}.")
    if commands := commands_to_paste(row, advice.sessions):
        return [*parts, fenced(commands, "sh")]
    return [*parts, escape(without_commands(row.record), 800)]


def _known_defects(row: Row) -> list[str]:
    defects = row.defect_tally
    headline = with_remark(defects.headline(row.place), defects.remark)
    items = []
    for sighting in defects.present[:_MAX_DEFECTS]:
        name = escape(sighting.stage, 60)
        if sighting.upstream:
            name = link(sighting.stage, sighting.upstream)
        items.append(f"- {name} ({sighting.symptom}). {prose(sighting.description)}".strip())
    return [f"🐞 {headline}:", "\n".join(items)] if items else [f"🐞 {headline}."]


def _credit(source: Source) -> str:
    address = web_address(source.url)
    credit = link(source.credit, address) if address else escape(source.credit)
    return f"Reported by {credit}. {escape(source.note or '')}".strip()


def _record_links(row: Row) -> str:
    links = [link(stored.record.run_id[:40], stored.link) for stored in row.evidence[:_MAX_LINKS]]
    if more := len(row.evidence) - len(links):
        links.append(f"and {more:,} more")
    return f"Records: {', '.join(links)}."


def _stages_that_fail_alike(row: Row) -> list[list[str]]:
    """Group the stages that have a problem by what would be said about them."""
    alike = defaultdict(list)
    for stage in stages_run(row):
        with_workarounds = []
        for failure, _ in workaround_problems(row, stage):
            with_workarounds.append((failure.outcome, failure.cause))
        if with_workarounds or row.failures(stage):
            explanation = problems_of(row, stage)[0].failure.explanation  # It may name a kernel.
            where = where_it_fails(row, stage)
            alike[_verdict(row, stage), explanation, tuple(with_workarounds), where].append(stage)
    return list(alike.values())


def _verdict(row: Row, stage: str) -> str:
    if row.failures(stage):
        return stage_verdict(row, stage)
    failure = problems_of(row, stage)[0].failure
    return f"{row.place.qualified('ok')}, but {with_remark(failure.outcome, failure.cause)}"


def _problem_item(row: Row, stages: list[str]) -> str:
    """Return a list item for stages that fail alike, with the details of the first of them."""
    main, *others = problems_of(row, stages[0])
    verdict = escape(_verdict(row, stages[0]), 120)
    lines = [
        f"- **{escape(', '.join(stages))}**: {verdict}. {_explanation(main)}",
        f"  - {_fix(main.failure)}",
    ]
    for problem in others[:_MAX_FURTHER_PROBLEMS]:
        failure = problem.failure
        if failure.workaround:
            how = f"With {escape(title_of(failure.workaround), 50)}"
        else:
            how = "Without a workaround"
        verdict = escape(with_remark(failure.verdict, failure.cause), 120)
        lines.append(f"  - {how}: {verdict}. {_explanation(problem)}")
        lines.append(f"    - {_fix(failure)}")
    if where := where_it_fails(row, stages[0]):
        lines.append(f"  - {escape(where, 2000)}")
    for difference in row.differences(stages[0])[:_MAX_DIFFERENCES]:
        lines.append(f"  - The machines differ: {escape(difference)}.")
    for rule in known_bad(main.stored.record.host, main.stored.record.gpu):
        lines.append(f"  - On that machine, {escape(rule.problem)}.")
    return "\n".join(lines)


def _fix(failure: Failure) -> str:
    if failure.fix_is_quoted:
        return f"Fix, in the record's words: {escape(failure.fix.replace('`', ''), 1200)}"
    return f"Fix: {prose(failure.fix)}"


def _explanation(problem: Problem) -> str:
    text = prose(problem.failure.explanation)
    if problem.log_link:
        text += f" {link('Log', problem.log_link)}."
    return text
