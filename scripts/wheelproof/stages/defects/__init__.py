"""Known defects: one function each, which fails where the defect is present."""

from . import fusion  # noqa: F401
