"""What a command and its options declare about themselves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Option:
    """A flag if its name starts with dashes, and otherwise a positional argument."""

    name: str
    help: str
    _: KW_ONLY
    takes: Literal["nothing", "one", "one each time", "several"] = "one"
    """How many values follow it. `one each time` is for a flag that may be repeated."""
    required: bool = False
    convert: Callable[[str], object] = str
    """Turns a value into what the command gets, or raises `argparse.ArgumentTypeError`."""
    choices: Sequence[str] | None = None
    default: object = None
    metavar: str | None = None
    dest: str | None = None
    """The name under which the command gets a flag's value, if not the flag's own."""
    const: str | None = None
    """What a flag that takes nothing stores in place of True. Without the flag it is None."""

    @property
    def is_flag(self) -> bool:
        """Whether it is given by its name rather than by its place."""
        return self.name.startswith("--")

    @property
    def explanation(self) -> str:
        """Its help, with the default in place of `{default}`."""
        return self.help.replace("{default}", str(self.default))


@dataclass(frozen=True)
class OneOf:
    """Flags that exclude each other."""

    options: Sequence[Option]
    required: bool = False


JSON = Option("--json", "print the result as JSON", takes="nothing")
"""Every command takes this."""


@dataclass(frozen=True)
class Command:
    """One task of wheelproof. The function `run(args)` of its module carries it out."""

    name: str
    summary: str
    arguments: Sequence[Option | OneOf] = ()
    _: KW_ONLY
    details: str = ""
    """What its help says after the summary."""
    fixed: Mapping[str, object] = field(default_factory=dict)
    """Values that it gets although no option sets them."""
    dry_flag: str | None = None
    """The flag with which it changes nothing, which `invoke --dry` then passes."""

    @property
    def description(self) -> str:
        """The summary and the details."""
        return f"{self.summary}\n\n{self.details}".strip()

    @property
    def options(self) -> list[Option]:
        """All its options, out of their groups."""
        options: list[Option] = []
        for argument in (*self.arguments, JSON):
            if isinstance(argument, OneOf):
                options.extend(argument.options)
            else:
                options.append(argument)
        return options

    @property
    def flags(self) -> dict[str, Option]:
        """Its flags, by name."""
        return {option.name: option for option in self.options if option.is_flag}

    @property
    def positionals(self) -> list[Option]:
        """Its positional arguments, in order."""
        return [option for option in self.options if not option.is_flag]
