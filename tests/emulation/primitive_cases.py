"""Compare a sample of the primitive test cases in JAX's wheel with the CPU back end.

Run it with the Python of a venv whose GPU is emulated. It names each case before running it, since
the emulator ends the process at a fault or at something that it lacks.
"""

import argparse
import random
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np

NOT_UNIQUE = {"eig", "eigh", "schur", "svd"}
"""Their vectors may differ in sign or phase. library_cases.py has such cases."""
DIFFER_BY_DESIGN = {"rng_bit_generator", "rng_uniform"}


def can_be_compared(case):
    if case.group_name in NOT_UNIQUE | DIFFER_BY_DESIGN:
        return False
    if case.group_name == "conv_general_dilated":
        # In double precision the plugin aborts before it calls MIOpen. Integers are hardly offered.
        result = np.dtype(case.params["preferred_element_type"] or case.dtype)
        if result.name not in ("float16", "bfloat16", "float32", "complex64"):
            return False
    if case.group_name == "sort" and not case.params["is_stable"]:
        return False  # Ties may come in any order.
    return case.filter("gpu") and case.filter("cpu")


def results_on(platform, case):
    device = jax.devices(platform)[0]
    arguments = jax.device_put(case.dyn_args_maker(np.random.RandomState(0)), device)
    # A case with no arguments would otherwise run on the default device.
    program = jax.jit(case.dyn_fun, out_shardings=jax.sharding.SingleDeviceSharding(device))
    return [as_numbers(result) for result in jax.tree.leaves(program(*arguments))]


def as_numbers(array):
    is_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(array) if is_key else array)


def agree(got, want):
    """Floats may differ by 64 roundings, or by 1% if that is less, but always by 4."""
    if not jnp.issubdtype(want.dtype, np.inexact):
        return np.array_equal(got, want)
    epsilon = float(jnp.finfo(want.dtype).eps)
    relative = min(64 * epsilon, max(4 * epsilon, 0.01))
    got, want = got.astype(complex), want.astype(complex)
    # A sum that cancels is only as precise as its terms.
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got, want, relative, relative * largest / 4, equal_nan=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, help="how many cases to draw, of about 6,000")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    jax.config.update("jax_enable_x64", True)
    # It makes its cases as it is imported, and those of 64 bits only if they are enabled.
    from jax._src.internal_test_util.test_harnesses import all_harnesses

    cases = sorted(filter(can_be_compared, all_harnesses), key=lambda case: case.fullname)
    sample = random.Random(args.seed).sample(cases, min(args.size, len(cases)))
    agreeing = 0
    for case in sample:
        print(case.fullname, end=": ", flush=True)
        pairs = zip(results_on("rocm", case), results_on("cpu", case), strict=True)
        is_same = all(agree(got, want) for got, want in pairs)
        print("agrees" if is_same else "DIFFERS")
        agreeing += is_same
    print(f"{agreeing} of {len(sample)} cases agree")
    return agreeing != len(sample)


if __name__ == "__main__":
    sys.exit(main())
