"""What differs between two runs."""

from collections.abc import Mapping

from wheelproof.host.model import facts
from wheelproof.records.model import Record
from wheelproof.report.words import outcome_of

Changes = dict[str, tuple[str | None, str | None]]


def changes(a: Mapping[str, str], b: Mapping[str, str]) -> Changes:
    return {key: (a.get(key), b.get(key)) for key in {**a, **b} if a.get(key) != b.get(key)}


def _aspects(record: Record) -> dict[str, dict[str, str]]:
    sources = {"pypi": "", "unknown": ""}
    return {
        "stages": {
            stage.name: outcome_of(stage) + (f" ({stage.cause})" if stage.cause else "")
            for stage in record.stages
        },
        "packages": {
            package.name: package.version + sources.get(package.index, f" from {package.index}")
            for package in record.packages
        },
        "host": facts(record.host, record.gpu) | {"Python": record.python or record.set.python},
        "environment": record.environment,
    }


def compare(a: Record, b: Record) -> dict[str, Changes]:
    first, second = _aspects(a), _aspects(b)
    return {aspect: changes(first[aspect], second[aspect]) for aspect in first}
