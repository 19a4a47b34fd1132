"""The pages and schemas that are derived from the code and its data."""

import json
from typing import Any

import msgspec

from wheelproof.diagnosis import Finding, catalogue
from wheelproof.records.model import Record
from wheelproof.report.markup import fenced, link, prose, table, web_address
from wheelproof.sets.files import MAX_TARGETS
from wheelproof.sets.model import WheelSet
from wheelproof.sets.validation import PYTHON
from wheelproof.stages import STAGES

_LAYERS = {
    "host": "The machine",
    "install": "Installing",
    "load": "Loading",
    "compile": "Compiling",
    "run": "Running",
    "result": "Results",
}


def stage_table() -> str:
    rows = [
        [f"`{name}`", stage.group, stage.suite, ", ".join(stage.needs), stage.summary]
        for name, stage in STAGES.items()
        if stage.suite
    ]
    return table(["Stage", "Column", "From suite", "Needs", "Checks"], rows)


def troubleshooting() -> str:
    parts = [
        "# Troubleshooting",
        "`invoke explain FILE` finds these causes in any log; `invoke doctor` checks the machine.\n"
        "`invoke docs` writes this page from `scripts/wheelproof/diagnosis/catalogue.toml`.\n"
        "Causes and fixes drawn from public reports are model-labelled, and none was reproduced\n"
        "on a GPU.",
    ]
    for layer, title in _LAYERS.items():
        parts.append(f"## {title}")
        for cause in (cause for cause in catalogue().causes if cause.layer == layer):
            found = Finding(cause)
            hints = [
                Finding(msgspec.structs.replace(cause, fix=h.fix, hints=[])).fix
                for h in cause.hints
            ]
            source = link(cause.source, cause.source) if web_address(cause.source) else cause.source
            lines = [f"- Fix: {prose(found.fix)}"]
            lines += [
                f"  - For `{h.when}`: {prose(fix)}"
                for h, fix in zip(cause.hints, hints, strict=True)
            ]
            lines += [f"- Recognised by `{'`, `'.join(cause.patterns)}`"] * bool(cause.patterns)
            fault = " This is a GPU fault." * bool(cause.fault)
            parts += [
                f"### {cause.id}",
                prose(found.explanation) + fault,
                "\n".join([*lines, f"- Source: {source}"]),
            ]
    parts.append("## Workarounds")
    for workaround in catalogue().workarounds.values():
        title = workaround.title[0].upper() + workaround.title[1:]
        parts += [
            f"### {title}",
            fenced(workaround.recipe, "python" if workaround.python else "sh"),
        ]
    return "\n\n".join(parts) + "\n"


def _published(schema: dict[str, Any]) -> str:
    return (
        json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=1)
        + "\n"
    )


def record_schema() -> str:
    return _published(msgspec.json.schema(Record))


def session_schema() -> str:
    """Stricter than a record's `set`: unknown keys are errors. Looser: the name is optional."""
    schema = msgspec.json.schema(WheelSet)
    for definition in schema["$defs"].values():
        definition["additionalProperties"] = False
    session = schema["$defs"]["WheelSet"]
    session["required"].remove("name")
    session["properties"]["python"]["pattern"] = f"^{PYTHON}$"
    targets = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": MAX_TARGETS}
    session["properties"]["targets"] = targets
    return _published(schema)
