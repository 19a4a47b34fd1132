"""What --python and --env change in a set."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from wheelproof.sets.model import WheelSet


@dataclass(frozen=True)
class Changes:
    """The Python and the variables that the user asked for."""

    python: str | None = None
    env: dict[str, str] = field(default_factory=dict)

    def applied_to(self, wheel_set: WheelSet) -> WheelSet:
        """Return the set with these changes."""
        return replace(
            wheel_set, python=self.python or wheel_set.python, env=wheel_set.env | self.env
        )

    def in_words(self, wheel_set: WheelSet) -> list[str]:
        """Say what really differs from the set, without the values, which may be secret."""
        words = []
        if self.python not in (None, wheel_set.python):
            words.append(f"Python {self.python}")
        for name, value in self.env.items():
            if wheel_set.env.get(name) != value:
                words.append(f"{name} set")
        return words
