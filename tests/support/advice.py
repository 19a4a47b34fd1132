"""Made-up sets and records in which each name has a definition of its own, as real ones do."""

from support import records
from wheelproof.cli.commands import sets
from wheelproof.cli.display.answer import as_json
from wheelproof.pages.answer import Answer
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


def names(assessments):
    return [each.name for each in assessments]


def why(advice):
    """The sets to try, in order, with their reasons as --json gives them."""
    return as_json(Answer(advice))["why_try"]


def known(wheel_set, *kept):
    """What `sets` says of a set."""
    pools = sets._pools_by_name([wheel_set], records.matrix_of(*kept).rows)
    return sets._what_is_known(wheel_set, pools[wheel_set.name])


def session_file(project, name, rest=""):
    """Write a session file for gfx1151, and return the set that it defines."""
    project.session(name, ["jax==1", f"only-in-{name}"], f'target = "gfx1151"\n{rest}', "rocm")
    return find_set(Workspace(project.root), name)
