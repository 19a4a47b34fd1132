"""The places where stages run, with one module for each. Start reading at base.py."""

from wheelproof.backends.base import Backend
from wheelproof.backends.compiled import Compiled
from wheelproof.backends.device import Device
from wheelproof.backends.emulated import Emulated
from wheelproof.records.model import Record

DEVICE = Device()
BACKENDS: dict[str, Backend] = {
    backend.kind: backend for backend in (DEVICE, Emulated(), Compiled())
}
"""By the kind of their records, which is also what their flags store in `args.backend`."""


def backend_of(record: Record) -> Backend:
    """Return the back end that made a record. Any kind not in the table is a device's."""
    return BACKENDS.get(record.kind, DEVICE)


__all__ = ["BACKENDS", "DEVICE", "Backend", "backend_of"]
