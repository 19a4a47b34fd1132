"""Rules for the source as a whole, which no linter has."""

import re
from collections import Counter

from support.project import CHECKOUT


def test_no_two_classes_share_a_name():
    source = "".join(path.read_text() for path in (CHECKOUT / "scripts").rglob("*.py"))
    names = Counter(re.findall(r"^ *class _?(\w+)[(:]", source, re.MULTILINE))
    assert names["Record"] == 1
    assert [name for name, number in names.items() if number > 1] == []


def test_the_architecture_names_only_what_exists():
    page = (CHECKOUT / "docs/architecture.md").read_text()
    package = CHECKOUT / "scripts/wheelproof"
    source = "".join(path.read_text() for path in package.rglob("*.py"))
    paths = re.findall(r"`(\w+/[\w/.]*)`", page)
    assert "running/harness.py" in paths
    assert [p for p in paths if not (package / p).exists() and not (CHECKOUT / p).exists()] == []
    names = re.findall(r"`([A-Z]\w+)[`.]", page)
    assert [name for name in names if not re.search(rf"^(class )?{name}\b", source, re.M)] == []
