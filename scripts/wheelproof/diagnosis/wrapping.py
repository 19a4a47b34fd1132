"""Undo the line breaks that a terminal, a chat or a mail put into a log.

No text proves that it was wrapped: any log has a longest line. So the text is read in each way
that it may have been meant, and never only in a joined one.
"""

import re
from collections import Counter
from collections.abc import Iterable

LEAST_WIDTH = 40
USUAL_WIDTHS = (72, 80, 100, 120, 132)
"""At these, one full line is enough to take a text for wrapped."""
LINE_START = (
    r"\[ *\d+\.\d+\]|[IWEF]\d{4} \d|\d{4}-\d\d-\d\d[ T]\d|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d"
    r'|Traceback \(|  File "|(?:WARNING|ERROR|INFO):|jax[\w.]+Error: '
    r"|(?:Assertion|Attribute|Import|ModuleNotFound|OS|Runtime|Type|Value)Error: "
)
"""How a line starts that continues no other."""
ALIKE = 12
"""Two lines that start with this many characters in common, digits aside, are two lines."""
_LINE_START = re.compile(LINE_START, re.ASCII)
_DOUBTFUL_BREAK = re.compile(rf"\n(?!{LINE_START}|\n|\Z)", re.ASCII)
_ZEROES = str.maketrans("123456789", "000000000")


def readings_of(data: bytes) -> tuple[list[bytes], bool]:
    """Read the text as it is, as if wrapped at any character, and as if wrapped at blanks.

    The likeliest reading is first, and the others hold only the lines in doubt. The flag says
    that the text is surely wrapped, so that a line of a later reading may be only part of one.
    """
    text = data.decode(errors="surrogateescape")
    if not _DOUBTFUL_BREAK.search(text):
        return [data], False
    lines = text.split("\n")
    lengths = list(map(len, lines))
    widths = _hard_widths(lengths)
    width = max(lengths)
    if " " not in lines[lengths.index(width)].strip(" "):  # One word may overhang the margin.
        width = max((len(line) for line in lines if " " in line.strip(" ")), default=0)
    least = min([width, *widths]) - 1
    hard, soft = {}, {}
    for at, (length, following) in enumerate(zip(lengths, lines[1:], strict=False)):
        if length < least and (following[:1] == " " or length + len(following) < least):
            continue  # Most lines, ruled out quickly.
        line = lines[at]
        is_full = length in widths or length + 1 in widths  # Copying can drop a last blank.
        has_no_room = LEAST_WIDTH <= width <= length + len(following.partition(" ")[0])
        if (is_full or has_no_room) and _may_continue(line, following):
            if is_full:
                hard[at] = "" if length in widths else " "
            if has_no_room:
                soft[at] = "" if length == width and " " not in line else " "
    likely, other = (hard, soft) if 2 * len(hard) > len(soft) else (soft, hard)
    is_wrapped = len(likely) > 1 or (bool(likely) and not widths.isdisjoint(USUAL_WIDTHS))
    order = [likely, other, {}] if is_wrapped else [{}, likely, other]
    # With the line before, on which a clue may start.
    doubtful = sorted({at + step for at in (*hard, *soft) for step in (-1, 0, 1)} - {-1})
    texts = [_joined(lines, order[0], range(len(lines))) if order[0] else data]
    texts += dict.fromkeys(_joined(lines, glue, doubtful) for glue in order[1:])
    return texts, is_wrapped


def _may_continue(line: str, following: str) -> bool:
    if not line or not following or _LINE_START.match(following):
        return False
    return line[:ALIKE].translate(_ZEROES) != following[:ALIKE].translate(_ZEROES)


def _hard_widths(lengths: list[int]) -> set[int]:
    """The longest line's length, and any that many share though a few lines are longer."""
    widths, longer = set(), 0
    for length, count in sorted(Counter(lengths).items(), reverse=True):
        if length >= LEAST_WIDTH and count > 3 * longer:
            widths.add(length)
        longer += count
    return widths


def _joined(lines: list[str], glue: dict[int, str], wanted: Iterable[int]) -> bytes:
    text = "".join([lines[at] + glue.get(at, "\n") for at in wanted])
    return text.encode(errors="surrogateescape")
