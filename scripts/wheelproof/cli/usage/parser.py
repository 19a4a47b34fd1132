"""Build a command's argparse parser from its definition."""

import argparse
import copy
from typing import Any

from wheelproof.cli.usage.model import JSON, Command, OneOf, Option


def build_parser(command: Command, program: str) -> argparse.ArgumentParser:
    """Return the parser of `command`, whose usage line starts with `program`."""
    parser = argparse.ArgumentParser(program, description=command.description, allow_abbrev=False)
    for argument in (*command.arguments, JSON):
        if isinstance(argument, OneOf):
            group = parser.add_mutually_exclusive_group(required=argument.required)
            for option in argument.options:
                group.add_argument(option.name, **_settings(option))
        else:
            parser.add_argument(argument.name, **_settings(argument))
    parser.set_defaults(**command.fixed)
    return parser


def _settings(option: Option) -> dict[str, Any]:
    """Return the keyword arguments of `add_argument` for `option`."""
    settings: dict[str, Any] = {"help": option.explanation.replace("%", "%%")}
    if option.is_flag:
        settings.update(dest=option.dest, required=option.required)
    if option.const:
        return settings | {"action": "store_const", "const": option.const}
    if option.takes == "nothing":
        return settings | {"action": "store_true"}

    settings.update(
        type=option.convert,
        choices=option.choices,
        default=copy.copy(option.default),
        metavar=option.metavar,
    )
    if option.takes == "one each time":
        settings.update(action="append")
    elif option.takes == "several" and option.is_flag:
        settings.update(action="extend", nargs="+")
    elif option.takes == "several":
        settings.update(nargs="+" if option.required else "*")
    elif not option.is_flag and not option.required:
        settings.update(nargs="?")
    return settings
