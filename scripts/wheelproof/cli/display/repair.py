"""How jaxcheck ends after a failure: the nearest good set, and the commands that repair."""

from dataclasses import dataclass
from typing import Any

from wheelproof.cli import hints
from wheelproof.cli.terminal import Terminal
from wheelproof.investigating.repairing.nearest import Nearest


@dataclass(frozen=True)
class RepairAdvice:
    """What to do about one venv."""

    reason: str
    commands: list[str]
    """To be run in order, each only if the one before it succeeds."""
    nearest: Nearest | None

    def comparison(self) -> list[str]:
        """Return the lines that say how the venv differs from the nearest good set."""
        if self.nearest is None:
            return []
        named = f"{self.nearest.wheel_set.name}, {self.nearest.evidence}"
        if not self.nearest.differences:
            return [f"This venv has the pinned versions of {named}."]
        lines = [f"This venv differs from {named}:"]
        return lines + [f"  {difference}" for difference in self.nearest.differences]

    def script(self) -> str:
        """Return the commands as one that can be pasted, spelt for this user."""
        spelt = []
        for command in self.commands:
            is_ours = command.startswith(("wheelproof ", "jaxcheck "))
            spelt.append(hints.spell(command) if is_ours else command)
        return " &&\n".join(spelt)

    def as_json(self) -> dict[str, Any]:
        """Return it for --json."""
        return {
            "reason": self.reason,
            "commands": self.commands,
            "nearest": self.nearest and self.nearest.wheel_set.name,
            "differences": self.nearest.differences if self.nearest else [],
        }

    def __str__(self) -> str:
        return "\n".join([self.reason, *self.comparison(), "", self.script()]).strip()


def print_advice(advice: RepairAdvice, out: Terminal) -> None:
    """Print the comparison, and last the commands."""
    if comparison := advice.comparison():
        out.say("\n" + "\n".join(comparison))
    if advice.reason:
        out.say(f"\n{advice.reason}", "bold")
    if advice.commands:
        out.verbatim(f"\n{advice.script()}")
