"""Runs in the venv under test: each named stage once as it is, then with one element wrong.

Every array from the device that has a reference is damaged in turn, or a sample where there are
hundreds. Prints one JSON line a stage, with the arrays whose damage went unnoticed.
"""

import contextlib
import functools
import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "scripts"))

from wheelproof.stages import STAGES, elementary, language, linalg, mjx, ppo, training
from wheelproof.stages.check import Check, StageFailure
from wheelproof.stages.libs import jax

# MJX's workspace and bookkeeping, and PPO's weights: these are only checked to be finite.
NO_REFERENCE = (".data._impl", ".info", ".metrics", "[1]['params']", "[2]['params']")
# Their inputs depend on no damaged result, so each call's results can be kept and given again.
REPLAYED = (
    *("sort", "elementwise", "embedding", "transformer", "attention", "matmul_large"),
    *("mjx_reset", "mjx_step"),
)
SAMPLED = {"sort": 32, "elementwise": 40, "optimiser": 8}


def once(function):
    """The slow, deterministic parts of a stage need not be repeated for each damaged array."""
    results = []

    def cached(*args, **kwargs):
        if not results:
            results.append(function(*args, **kwargs))
        return results[0]

    return cached


class Saboteur(Check):
    def __init__(self, programs, victim=None, nudge=None, results=None):
        super().__init__("cpu", phase=lambda phase: None)
        self.programs, self.victim, self.nudge = programs, victim, nudge
        self.seen, self.compiles = [], 0
        self.results, self.calls = results, 0

    def compile(self, function, *args, **options):
        self.compiles += 1
        if self.compiles not in self.programs:
            self.programs[self.compiles] = super().compile(function, *args, **options)
        return self.programs[self.compiles]

    def call(self, compiled, *args):
        if self.results is None:
            return super().call(compiled, *(self.nudge(*args) if self.nudge else args))
        self.calls += 1
        if self.calls not in self.results:
            self.results[self.calls] = compiled(*args)
        return self.fetch(self.results[self.calls])

    def close(self, what, got, want, tolerance):
        # Until the damage is done, the comparisons are those that the clean run has passed.
        if self.victim is None or len(self.seen) > self.victim:
            super().close(what, got, want, tolerance)

    def received(self, values):
        if isinstance(values, np.ndarray):
            return self.visit((), values)
        return jax.tree_util.tree_map_with_path(self.visit, values)

    def visit(self, path, array):
        array = np.array(array)
        name = "".join(map(str, path))
        if array.size and not name.startswith(NO_REFERENCE):
            self.seen.append(name)
            if len(self.seen) - 1 == self.victim:
                damage(array)
        return array


def damage(array):
    """Make the last element wrong but plausible: the comparison must catch it, not a NaN check."""
    error = 1 if array.dtype.kind in "iub" else max(1, abs(array.flat[-1]) / 4)
    with np.errstate(all="ignore"):
        array.flat[-1] += np.array(error).astype(array.dtype)
    if not np.isfinite(array.flat[-1]):
        array.flat[-1] = 1  # Adding to it changed nothing, or overflowed.


def few_ulps(seed, state, action):
    random = np.random.default_rng(seed)

    def move(x):
        return x + (random.integers(-4, 5, x.shape) * np.spacing(x)).astype(x.dtype)

    data = state.data.replace(qpos=move(state.data.qpos), qvel=move(state.data.qvel))
    return state.replace(data=data), move(action)


class Rounder(Saboteur):
    """Moves each result by a few ULPs, for a stage whose inputs are no floats."""

    def __init__(self, programs, seed):
        super().__init__(programs)
        self.random = np.random.default_rng(seed)

    def visit(self, path, array):
        if array.dtype.kind != "f":
            return array
        ulps = self.random.integers(-4, 5, array.shape)
        return (array * (1 + ulps * np.finfo(array.dtype).eps)).astype(array.dtype)


def cause_of(name, check):
    try:
        STAGES[name].function(check)
    except StageFailure as failure:
        return failure.cause
    return None


def remembering(train):
    calls = []

    def remembered(*args, policy_params_fn):
        if not calls:
            calls.append(train(*args, policy_params_fn=lambda *call: calls.append(call)))
        for call in calls[:-1]:
            policy_params_fn(*call)
        return calls[-1]

    return remembered


def shortcuts(name):
    if name.startswith("mjx"):
        yield patch.object(mjx, "load_environment", once(mjx.load_environment))
    if name == "mjx_step":
        yield patch.object(jax, "eval_shape", once(jax.eval_shape))
    if name.startswith("train"):
        yield patch.object(training, "_train_in_numpy", once(training._train_in_numpy))
        yield patch.object(training, "STEPS", 3)
    if name == "elementwise":
        cases = functools.cache(elementary._elementary_cases)
        yield patch.object(elementary, "_elementary_cases", cases)
    if name in ("embedding", "transformer"):
        for part in (f"_{name}_inputs", f"_{name}_in_numpy"):
            yield patch.object(language, part, once(getattr(language, part)))
    if name == "optimiser":
        yield patch.object(training, "_adam_inputs", once(training._adam_inputs))
    if name in ("matmul_tall", "matmul_large"):
        yield patch.object(linalg, "product", once(linalg.product))
    if name == "ppo":
        yield patch.object(ppo, "load_environment", once(ppo.load_environment))
        yield patch.object(ppo, "train_ppo", remembering(ppo.train_ppo))


def wrong_arcsin_of_one(programs):
    """Return what `elementwise` says if f16 `arcsin(1.0)` alone is 1% too large."""

    class WrongArcsin(Saboteur):
        def call(self, compiled, arguments):
            got = super().call(compiled, arguments)
            (x,) = arguments["arcsin"]
            if x.dtype == np.float16:
                got["arcsin"][x == 1] *= 1.01
            return got

    try:
        STAGES["elementwise"].function(WrongArcsin(programs))
    except StageFailure as failure:
        return str(failure)
    return None


def examine(name):
    programs = {}
    results = {} if name in REPLAYED else None
    clean = Saboteur(programs, results=results)
    STAGES[name].function(clean)
    count = len(clean.seen)
    victims = np.linspace(0, count - 1, SAMPLED.get(name, count)).round().astype(int)
    damaged = [clean.seen[victim] for victim in victims]
    causes = [cause_of(name, Saboteur(programs, victim, results=results)) for victim in victims]
    report = {
        "stage": name,
        "caught": [p for p, c in zip(damaged, causes, strict=True) if c == "wrong-result"],
        "missed": [p for p, c in zip(damaged, causes, strict=True) if c != "wrong-result"],
        "details": clean.details,
    }
    if name == "mjx_reset":
        report["nudged"] = [cause_of(name, Rounder(programs, seed)) for seed in range(10)]
    if name == "mjx_step":
        nudges = (functools.partial(few_ulps, seed) for seed in range(10))
        report["nudged"] = [cause_of(name, Saboteur(programs, nudge=nudge)) for nudge in nudges]
    if name == "elementwise":
        report["arcsin"] = wrong_arcsin_of_one(programs)
    return report


def main(prelude, *names):
    exec(prelude, {})
    for name in names:
        with contextlib.ExitStack() as stack:
            for shortcut in shortcuts(name):
                stack.enter_context(shortcut)
            print(json.dumps(examine(name)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
