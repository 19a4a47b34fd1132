"""What the tests of nox, invoke and the launcher share."""

import re
import sys

from support.project import CHECKOUT

RUN = CHECKOUT / "scripts/run"
LAUNCH = [sys.executable, RUN]
"""Its first line would look for Python on PATH, which can take longer than the command."""


def tiny_set(project, index, name, rest="", platform="cpu"):
    """Write a set whose JAX is empty: enough to install, to link and to guard a script."""
    for package in ("jax", "jaxlib"):
        index.add(package, "1.0", {f"{package}/__init__.py": ""})
    project.session(name, ["jax==1.0", "jaxlib==1.0"], rest, platform)


def hints_in(text):
    """Return the commands that `text` gives in backticks."""
    return re.findall(r"`([^`]+)`", text)


def sets_that_ran(project):
    return sorted(stored.record.set.name for stored in project.records())
