"""Each entry of the table of instructions against its reference, and that nothing is left out."""

import dataclasses
import importlib
from pathlib import Path

import pytest

from emulator.harness.checking import mistakes
from emulator.harness.device import Device
from emulator.harness.patterns import wrong_patterns
from emulator.references import REFERENCES
from wheelproof.emulator import build
from wheelproof.emulator.instructions import table

pytestmark = pytest.mark.wheels


def check(device, rng, name, **options):
    return mistakes(device, rng, REFERENCES[name], is_scalar=name.startswith("s_"), **options)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.executes(name), pytest.mark.on(reference.target)])
        for name, reference in REFERENCES.items()
    ],
)
def test_an_entry_computes_what_its_reference_does(device, rng, name):
    assert check(device, rng, name, halves=rng.integers(0, 2, 4).tolist())[:5] == []


def executed_by(marks):
    for mark in marks:
        if mark.name == "executes":
            yield from mark.args
        elif mark.name == "parametrize":
            for case in mark.args[1]:
                yield from executed_by(getattr(case, "marks", []))


def test_every_handler_is_executed_by_some_test():
    """The `device` fixture fails a test whose kernels lack a handler that its mark names."""
    marked = set()
    for path in Path(__file__).parent.glob("test_*.py"):
        for name, test in vars(importlib.import_module(f"emulator.{path.stem}")).items():
            if name.startswith("test_"):
                marked.update(executed_by(getattr(test, "pytestmark", [])))
    assert marked == set(table.opcodes())


def test_the_c_has_no_warnings_and_an_entry_broken_on_purpose_is_caught(rng, tmp_path):
    """A build takes seconds, so this one also tests the code for CPUs without AVX-512."""
    entries = dict(table.entries())
    sound = entries["v_max_f32"]
    # This is wrong only for NaN and for zeros of opposite signs.
    entries[sound.name] = dataclasses.replace(sound, expressions=["a > b ? a : b"])
    library = tmp_path / build.LIBRARY
    build.compile_library(
        build.sources(entries.values()), library, "-O0", "-Werror", "-mno-avx512f"
    )

    device = Device(library)
    try:
        assert wrong_patterns(device, rng) == []
        caught = [
            name
            for name in entries
            if "max" in name
            and REFERENCES[name].target == device.target
            and check(device, rng, name)
        ]
    finally:
        device.close()
    assert caught == ["v_max_f32"]
