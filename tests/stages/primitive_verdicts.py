"""Judge made-up results for a sample of JAX's cases, and print the endings as JSON.

Run it with a Python that has JAX and absl. Its arguments are the folder of the stages, a pattern
for the cases' names, and the step between the cases of a group.
"""

import importlib
import json
import runpy
import sys
import typing
import warnings

import jax
import numpy as np

folder, matching, every = sys.argv[1:]
stages = runpy.run_path(f"{folder}/boot.py")["load_stages"]()
cases = importlib.import_module(f"{stages.__name__}.primitives.cases")


def damaged(results, by):
    """Change the first element that is finite."""
    first = np.array(results[0])
    at = np.isfinite(first).argmax()
    if first.dtype == bool or first.dtype.kind in "iu":
        first.flat[at] ^= first.dtype.type(1)
    else:
        first.flat[at] += by * (1 + np.abs(first[np.isfinite(first)]).max(initial=0))
    return [first, *results[1:]]


def verdicts(case):
    arguments = cases.arguments_of(case)
    right = jax.tree.leaves(jax.device_get(jax.jit(case.dyn_fun)(*arguments)))
    if not np.isfinite(right[0]).any():
        return {}
    pairs = {
        "device": (damaged(right, 8), right),
        "cpu": (right, damaged(right, 8)),
        "both": (damaged(right, 8), damaged(right, -8)),
        "zeros": ([np.zeros_like(x) for x in right], right),
        "nan": ([x * np.float32("nan") if x.dtype.kind == "f" else x for x in right], right),
        "last digit": ([np.nextafter(x, np.inf) if x.dtype == "f4" else x for x in right], right),
    }
    return {
        name: cases.compare(case, arguments, *pair, may_use_tf32=False).ending.value
        for name, pair in pairs.items()
    }


warnings.simplefilter("ignore")
jax.config.update("jax_enable_x64", True)
everything = [case for name in typing.get_args(cases.Family) for case in cases.load_cases(name)]
runnable = [case for case in everything if case.filter("cpu") and case.filter("gpu")]
sample = cases.sample(runnable, {"matching": matching, "every": int(every)})
print(json.dumps({case.fullname: verdicts(case) for case in sample}))
