"""The released Python names still import, and still take the released parameters."""

import inspect
import pkgutil

import pytest

from release.released import lines

LINES = {line.partition("(")[0]: line for line in lines("python-names.txt")}
CALLABLES = [name for name, line in LINES.items() if "(" in line]


def released_parameters(name):
    return inspect.signature(eval(f"lambda {LINES[name].partition('(')[2][:-1]}: 0")).parameters


@pytest.mark.parametrize("name", LINES)
def test_a_name_imports(name):
    pkgutil.resolve_name(name)


@pytest.mark.parametrize("name", CALLABLES)
def test_a_released_call_still_fits(name):
    then, now = released_parameters(name).values(), inspect.signature(pkgutil.resolve_name(name))
    named = [p for p in then if p.kind is not p.VAR_KEYWORD and p.kind is not p.VAR_POSITIONAL]
    positional = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
    now.bind(**{p.name: ... for p in named})
    now.bind(**{p.name: ... for p in named if p.default is p.empty})
    assert list(now.bind_partial(*positional).arguments) == positional
    for stars in {p.kind for p in then if p not in named}:
        assert stars in {p.kind for p in now.parameters.values()}
