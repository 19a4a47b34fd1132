"""Known defects: one function each, which fails where the defect is present."""

from . import fusion, gpus, integers, library, rare, windows  # noqa: F401
