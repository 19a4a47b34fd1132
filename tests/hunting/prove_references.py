"""Runs in a venv with JAX: compare the NumPy side of each program on standard input with JAX's.

JAX runs op by op, so that no fusion can be to blame. Prints the problems as JSON.
"""

import json
import re
import sys

import jax
import numpy as np


def problem_of(case):
    program = {}
    exec(case["source"], program)
    expected = program["expected"]()
    with jax.disable_jit():
        result = program["function"](*jax.device_put(program["arguments"]))
    for got, want in zip(program["observed"](jax.device_get(result)), expected, strict=True):
        if not np.array_equal(got, want):
            return "JAX and NumPy differ"
    for leaf, bound in zip(jax.tree.leaves(result), case["gradient_bounds"], strict=False):
        if np.abs(leaf).max() > bound:
            return "a gradient is out of bounds"
    return None


def problem_with_bounds(case):
    """Compare each value of the reference with the shape and the bound that the checker has."""
    program = {}
    exec(re.sub(r"(?m)^    return (v\d+, )?v\d+$", "    return locals()", case["source"]), program)
    values = program["expected"]()[0]
    for name, shape, bound in case["values"]:
        if list(np.shape(values[name])) != shape or np.abs(values[name]).max() > bound:
            return f"{name} is not as described"
    return None


problems = []
for case in json.load(sys.stdin):
    jax.config.update("jax_enable_x64", False)
    if problem := problem_with_bounds(case) if "values" in case else problem_of(case):
        problems.append(f"{problem}:\n{case['source']}")
print(json.dumps(problems))
