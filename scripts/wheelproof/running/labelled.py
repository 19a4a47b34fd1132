"""The request behind `run --label`."""

from dataclasses import dataclass

from wheelproof.running.request import Request


@dataclass(frozen=True, kw_only=True)
class LabelledRequest(Request):
    """A run on a machine that its owner may have named."""

    machine_label: str | None = None
