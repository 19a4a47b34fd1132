"""Check and convert the values of options."""

import argparse
import re
from collections.abc import Callable


def number(kind: type[int] | type[float], least: float, most: float) -> Callable[[str], float]:
    """Return a converter that takes a number from `least` to `most`."""

    def convert(text: str) -> float:
        try:
            if least <= kind(text) <= most:
                return kind(text)
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} from {least:,} to {most:,}")

    return convert


def comma_separated(convert_one: Callable[[str], float]) -> Callable[[str], list[float]]:
    """Return a converter that takes one number, or several with commas between them."""

    def convert(text: str) -> list[float]:
        return [convert_one(part) for part in text.split(",")]

    return convert


def matching(pattern: str, example: str) -> Callable[[str], str]:
    """Return a converter that takes text of the form `pattern`, less the spaces around it."""

    def convert(text: str) -> str:
        if not re.fullmatch(pattern, text.strip(), re.DOTALL):
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")
        return text.strip()

    return convert
