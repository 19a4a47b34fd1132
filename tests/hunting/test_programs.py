"""Generated programs are reproducible, varied and exact, and their references are right."""

import contextlib
import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from support.project import QUICK_TO_COMPILE
from wheelproof.hunting.generator import generate
from wheelproof.hunting.operations import OPERATIONS
from wheelproof.hunting.program import Program, Recipe, RecipeLine
from wheelproof.hunting.shrinking import ALL_EDITS, shrink
from wheelproof.hunting.source import source_of
from wheelproof.hunting.values import Rejected

PROGRAMS = [generate(0, number) for number in range(400)]


def test_a_seed_gives_the_same_programs_in_another_process():
    code = (
        "from wheelproof.hunting import generator, source\n"
        "print([source.source_of(generator.generate(0, n)) for n in range(40)])"
    )
    env = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == str([source_of(program) for program in PROGRAMS[:40]])
    assert source_of(generate(1, 0)) != source_of(PROGRAMS[0])


def test_every_operation_and_transform_is_drawn_and_so_are_constants():
    drawn = {name for program in PROGRAMS for name in program.operations}
    assert drawn == {*OPERATIONS, "vmap", "scan", "grad"}
    assert any(program.recipe.is_constant for program in PROGRAMS)
    assert any(given.is_constant for program in PROGRAMS for given in program.inputs[1:])


def test_a_recipe_gives_its_program_again():
    for program in PROGRAMS:
        assert Program.of(program.recipe) == program
        compile(source_of(program), "program", "exec")


@pytest.mark.parametrize(
    ("changes", "operation", "choices"),
    [
        ({"shape": (2**21,), "bound": 50}, "reduce", {}),
        ({"dtype": "float16"}, "reduce", {}),
        ({"dtype": "bfloat16", "shape": (1, 1)}, "dot", {}),
        ({"dtype": "int32"}, "convolution", {}),
        ({"shape": (4, 2000)}, "convolution", {}),
        ({"transform": "grad"}, "sort", {}),
        ({"transform": "scan", "rows": 6, "shape": (2**17,), "bound": 50}, "reduce", {}),
    ],
)
def test_what_a_healthy_device_may_round_is_rejected(changes, operation, choices):
    recipe = Recipe(0, "float32", (4, 4), lines=(RecipeLine(operation, choices),))
    Program.of(recipe)
    with pytest.raises(Rejected):
        Program.of(replace(recipe, **changes))


def test_shrinking_keeps_only_what_the_failure_needs():
    def fails(program):
        return "dot" in program.operations and program.values[0].size > 100

    large = [program for program in PROGRAMS if fails(program) and len(program.steps) > 2]
    for program in large[:5]:
        small = shrink(program, ALL_EDITS, fails, lambda: True)
        assert small.operations == ["dot"]
        assert 100 < small.values[0].size <= 200
    assert shrink(large[0], ALL_EDITS, fails, lambda: False) is large[0]


def small_program(operation, transform, seed):
    """Return a program of one step, or None if the operation does not go with the transform."""
    rng = random.Random(f"{operation} {transform} {seed}")
    for _ in range(200):
        shape = tuple(rng.randint(2, 6) for _ in range(rng.randint(1, 4)))
        rows = {"vmap": 9, "scan": 3}.get(transform, 1)
        # On the CPU, float32 convolutions have known defects even op by op.
        recipe = Recipe(seed, "float64", shape, transform=transform, rows=rows)
        with contextlib.suppress(Rejected):
            program = Program.of(recipe).then(RecipeLine(operation, {}), rng)
            if program.values[-1].size < 2000:
                return program
    return None


def compared(program):
    bounds = []
    if program.recipe.transform == "grad":
        varied = [given for given in program.inputs if not (given.is_index or given.is_constant)]
        bounds = [program.gradient_bounds()[given.name] for given in varied]
    return {"source": source_of(program), "gradient_bounds": bounds}


def described(program):
    plain = Program.of(replace(program.recipe, transform=None, rows=1, returns_more=False))
    values = [(value.name, value.shape, value.bound) for value in plain.values]
    return {"source": source_of(plain), "values": values}


@pytest.mark.wheels
def test_the_numpy_side_of_every_operation_agrees_with_jax_op_by_op(jax_venv):
    programs = []
    for number, operation in enumerate(OPERATIONS):
        seeds = 10 if operation in ("window", "convolution", "dot", "pad") else 3
        programs += [small_program(operation, None, seed) for seed in range(seeds)]
        programs.append(small_program(operation, "grad", 0))
        programs.append(small_program(operation, ("vmap", "scan")[number % 2], 0))
    cases = [compared(program) for program in programs if program]
    cases += [described(program) for program in PROGRAMS]
    done = subprocess.run(
        [jax_venv / "bin/python", "-I", Path(__file__).with_name("prove_references.py")],
        input=json.dumps(cases),
        env=os.environ | QUICK_TO_COMPILE,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == []
