"""Made-up sets and records in which each name has a definition of its own, as real ones do."""

from support import records
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace


def wheel_set(name="gfx1151-a", **fields):
    return records.wheel_set(name, **{"packages": ["jax==1", f"only-in-{name}"]} | fields)


def record(name="gfx1151-a", *arguments, **fields):
    return records.record(name, *arguments, **{"set": wheel_set(name)} | fields)


def compiled(name="gfx1151-a", *arguments, **fields):
    return records.compiled(name, *arguments, **{"set": wheel_set(name)} | fields)


def emulated(name="gfx1151-a", *arguments, **fields):
    return records.emulated(name, *arguments, **{"set": wheel_set(name)} | fields)


def session_file(project, name, rest=""):
    """Write a session file for gfx1151, and return the set that it defines."""
    project.session(name, ["jax==1", f"only-in-{name}"], f'target = "gfx1151"\n{rest}', "rocm")
    return find_set(Workspace(project.root), name)
