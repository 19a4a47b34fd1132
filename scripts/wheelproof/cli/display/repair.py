"""How jaxcheck ends after a failure: the nearest good set, and the commands that repair."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wheelproof.cli import hints
from wheelproof.cli.terminal import Terminal

if TYPE_CHECKING:  # A run that passes need not import these.
    from wheelproof.investigating.repairing.nearest import Nearest
    from wheelproof.investigating.repairing.repairs import Repair


def print_advice(repair: Repair, out: Terminal) -> None:
    if repair.nearest:
        out.say(f"\n{_comparison(repair.nearest)}")
    if repair.reason:
        out.say(f"\n{repair.reason}", "bold")
    if repair.commands:
        out.verbatim(f"\n{_chain_for_pasting(repair.commands)}")


def as_remedy(repair: Repair) -> str:
    comparison = [_comparison(repair.nearest)] if repair.nearest else []
    return "\n".join([repair.reason, *comparison, "", _chain_for_pasting(repair.commands)]).strip()


def _comparison(nearest: Nearest) -> str:
    named = f"{nearest.wheel_set.name}, {nearest.evidence}"
    if not nearest.differences:
        return f"This venv has the pinned versions of {named}."
    return "\n  ".join([f"This venv differs from {named}:", *map(str, nearest.differences)])


def _chain_for_pasting(commands: list[str]) -> str:
    spelt = []
    for command in commands:
        is_ours = command.startswith(("wheelproof ", "jaxcheck "))
        spelt.append(hints.spell(command) if is_ours else command)
    return " &&\n".join(spelt)
