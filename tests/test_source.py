"""Rules for the source as a whole, which no linter has."""

import re
from collections import Counter

from support.project import CHECKOUT


def test_no_two_classes_share_a_name():
    source = "".join(path.read_text() for path in (CHECKOUT / "scripts").rglob("*.py"))
    names = Counter(re.findall(r"^ *class _?(\w+)[(:]", source, re.MULTILINE))
    assert names["Record"] == 1
    assert [name for name, number in names.items() if number > 1] == []
