"""Known defects: one function each, which fails where the defect is present."""

from . import fusion, slices, windows  # noqa: F401
