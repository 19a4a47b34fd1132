"""The pages and schemas that are derived from the code and its data."""

import json
from typing import Any

import msgspec

from wheelproof.diagnosis import Cause, Finding, catalogue, hinted_findings
from wheelproof.pages.markup import fenced, link, prose, table, web_address
from wheelproof.records.model import Record
from wheelproof.sets.files import MAX_TARGETS
from wheelproof.sets.model import WheelSet
from wheelproof.stages import STAGES
from wheelproof.text import PYTHON

_LAYERS = {
    "host": "The machine",
    "install": "Installing",
    "load": "Loading",
    "compile": "Compiling",
    "run": "Running",
    "result": "Results",
}


def stage_table() -> str:
    rows = []
    for name, stage in STAGES.items():
        if stage.suite and not stage.role.is_defect:
            needs = ", ".join(stage.needs)
            column = stage.group if stage.role.is_weighed else "none"
            rows.append([f"`{name}`", column, stage.suite, needs, stage.summary])
    return table(["Stage", "Column", "From suite", "Needs", "Checks"], rows)


def troubleshooting() -> str:
    parts = [
        "# Troubleshooting",
        "`invoke explain FILE` finds these causes in any log; `invoke doctor` checks the machine.\n"
        "`invoke docs` writes this page from `scripts/wheelproof/diagnosis/catalogue.toml`.\n"
        "Causes and fixes drawn from public reports are model-labelled. See also\n"
        "[what has run](evidence.md#what-has-run).",
    ]
    for layer, title in _LAYERS.items():
        parts.append(f"## {title}")
        for cause in catalogue().causes:
            if cause.layer == layer:
                parts += _cause_section(cause)
    parts.append("## Workarounds")
    for workaround in catalogue().workarounds.values():
        parts.append(f"### {workaround.title[0].upper()}{workaround.title[1:]}")
        parts.append(fenced(workaround.recipe, "python" if workaround.python else "sh"))
    return "\n\n".join(parts) + "\n"


def _cause_section(cause: Cause) -> list[str]:
    general = Finding(cause)
    explanation = prose(general.explanation)
    if cause.fault:
        explanation += " This is a GPU fault."
    lines = _advice_items("Fix", general)
    for hint, hinted in hinted_findings(cause):
        conditions = map(_condition, filter(None, (hint.when, *hint.installed, hint.target)))
        lines += _advice_items(f"For {' with '.join(conditions)}", hinted)
    if cause.patterns:
        lines.append(f"- Recognised by `{'`, `'.join(cause.patterns)}`")
    if cause.unless:
        lines.append(f"- Not in a line with `{cause.unless}`")
    if cause.only_with:
        lines.append(f"- Only in {_condition(cause.only_with)}")
    source = link(cause.source, cause.source) if web_address(cause.source) else cause.source
    lines.append(f"- Source: {source}")
    return [f"### {cause.id}", explanation, "\n".join(lines)]


def _condition(text: str) -> str:
    if patterns := catalogue().clues.get(text):
        return f"a log that has `{'` or `'.join(patterns)}`"
    return f"`{text}`"


def _advice_items(label: str, finding: Finding) -> list[str]:
    if not finding.candidates:
        return [f"- {label}: {prose(finding.fix)}"]
    lines = [f"- {label}: several causes fit."]
    for number, candidate in enumerate(finding.candidates, start=1):
        lines.append(f"  {number}. {prose(candidate.reason)}")
        lines.append(f"     - How to tell: {prose(candidate.tell)}")
        lines.append(f"     - Fix: {prose(candidate.fix)}")
    lines.append(f"  - If none fits: {prose(finding.general_fix)}")
    return lines


def _schema_file(schema: dict[str, Any]) -> str:
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
    return json.dumps(document, indent=1) + "\n"


def record_schema() -> str:
    return _schema_file(msgspec.json.schema(Record))


def session_schema() -> str:
    """A session file is stricter than a record's `set`, and may be for several targets."""
    schema = msgspec.json.schema(WheelSet)
    for definition in schema["$defs"].values():
        definition["additionalProperties"] = False
    session = schema["$defs"]["WheelSet"]
    session["required"].remove("name")
    del session["properties"]["withheld"]
    session["properties"]["python"]["pattern"] = f"^{PYTHON}$"
    targets = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": MAX_TARGETS}
    session["properties"]["targets"] = targets
    session["properties"]["xla_flags"] = {"type": "object", "additionalProperties": targets}
    return _schema_file(schema)
