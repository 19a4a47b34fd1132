"""Measure how much of its tolerance each stage uses on the CPU, as a GPU might round.

usage: VENV/bin/python benchmarks/stage_margins.py [--round-all] [--split-sums] STAGE...

With --round-all, every bf16 intermediate is rounded; otherwise XLA keeps some in f32.
With --split-sums, each bf16 product is summed in eight parts, and each partial sum is rounded.
"""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "scripts"))

from wheelproof.stages import STAGES
from wheelproof.stages.check import Check

PARTS = 8


class Measuring(Check):
    """A check that also notes the comparison that came closest to failing."""

    closest = (0.0, "all are exact")

    def close(self, what: str, got: Any, want: Any, tolerance: Any) -> None:
        """Compare as usual, then note the largest error as a share of its tolerance."""
        super().close(what, got, want, tolerance)
        errors = np.abs(np.asarray(got).astype(np.complex128) - want)
        share = float(np.max(errors / np.maximum(tolerance, sys.float_info.min, dtype=float)))
        if share > self.closest[0]:
            self.closest = share, what.partition("(")[0]


def split_bf16_sums() -> None:
    """Have every bf16 product round its partial sums, as a split-K kernel may."""
    bind = jax.lax.dot_general_p.bind

    def in_parts(a: Any, b: Any, **options: Any) -> Any:
        (a_axes, b_axes), _ = options["dimension_numbers"]
        if a.dtype != jax.numpy.bfloat16 or not a_axes:
            return bind(a, b, **options)
        a_parts = jax.numpy.split(a, PARTS, a_axes[-1])
        b_parts = jax.numpy.split(b, PARTS, b_axes[-1])
        total: Any = 0
        for a_part, b_part in zip(a_parts, b_parts, strict=True):
            part = jax.lax.reduce_precision(bind(a_part, b_part, **options), 8, 7)
            total = jax.lax.reduce_precision(total + part, 8, 7)
        return total

    jax.lax.dot_general_p.bind = in_parts


def main() -> None:
    """Print one line for each stage."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--round-all", action="store_true")
    parser.add_argument("--split-sums", action="store_true")
    parser.add_argument("stages", nargs="+")
    options = parser.parse_args()
    if options.round_all:
        os.environ["XLA_FLAGS"] = "--xla_allow_excess_precision=false"
    if options.split_sums:
        split_bf16_sums()
    for name in options.stages:
        check = Measuring("cpu", phase=lambda phase: None)
        STAGES[name].function(check)
        share, what = check.closest
        print(f"{name}: {share:.2f} of the tolerance ({what})", flush=True)


if __name__ == "__main__":
    main()
