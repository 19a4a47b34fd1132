"""Words for the names that `run --label` gives machines. They are users' text, still to escape."""

from wheelproof.evidence.rows import Row
from wheelproof.text import one_line

_MAX_LENGTH = 60


def some_labels(labels: list[str], most: int = 12) -> str:
    """List the first few names, and count the rest."""
    text = ", ".join(one_line(label, _MAX_LENGTH) for label in labels[:most])
    if len(labels) > most:
        text += f" and {len(labels) - most:,} more"
    return text


def where_it_fails(row: Row, stage: str) -> str:
    """Say on which named machines a stage fails, and on which it passes. Empty if none fails."""
    failing, passing = row.labels_by_outcome(stage)
    parts = []
    if failing:
        parts.append(f"fails on {some_labels(failing)}")
    if passing and row.failures(stage):
        parts.append(f"passes on {some_labels(passing)}")
    return f"It {'; it '.join(parts)}." if parts else ""
