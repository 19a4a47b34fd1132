"""Compare operations whose answers IEEE 754 or C fixes with NumPy's, on random bit patterns.

Run it with the Python of a venv whose GPU is emulated. It prints a line for each operation that
differs, and a count last.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np

LENGTH = 8192
FLOATS = ("float16", "float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


def operands(dtype, generator):
    """Return two arrays of random bits, which start with every pair of the type's edge cases."""
    pair = np.frombuffer(generator.bytes(2 * LENGTH * dtype.itemsize), dtype).reshape(2, -1).copy()
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        edges = [0, -0.0, 0.5, 1, 2.5, np.inf, -np.inf, np.nan, limits.tiny, limits.max]
        # Random bits are mostly of such different sizes that a sum would not have to round.
        pair[:, LENGTH // 2 :] = 9 * generator.normal(size=(2, LENGTH // 2))
        pair[np.isnan(pair)] = np.nan  # A signalling NaN has no fixed answer.
    else:
        edges = [0, 1, 2, 7, np.iinfo(dtype).min, np.iinfo(dtype).max]
    every_pair = np.meshgrid(*[np.array(edges, dtype)] * 2)
    pair[:, : len(edges) ** 2] = np.reshape(every_pair, (2, -1))
    return tuple(pair)


def on_floats(xp, a, b):
    return {
        "add": a + b,
        "multiply": a * b,
        "divide": a / b,
        "sqrt": xp.sqrt(a),
        "floor": xp.floor(a),
        "rint": xp.rint(a),
        "maximum": xp.maximum(a, b),
        "less": a < b,
        "fmod": xp.fmod(a, b),
        "nextafter": xp.nextafter(a, b),
        **{f"to {name}": a.astype(name) for name in FLOATS},
    }


def on_integers(xp, a, b):
    last_bit = 8 * a.itemsize - 1
    divisor = (b >> (a & last_bit)) | 2  # Of any size, and never 0.
    return {
        "add": a + b,
        "subtract": a - b,
        "multiply": a * b,
        "divide": a // divisor,
        "remainder": a % divisor,
        "divide by 7": a // 7,
        "shift left": a << (b & last_bit),
        "shift right": a >> (b & last_bit),
        "minimum": xp.minimum(a, b),
        "less": a < b,
        "count bits": xp.bitwise_count(a),
        "abs": abs(a),
        **{f"to {name}": a.astype(name) for name in ("float32", "float64", "int8")},
    }


def all_operations(xp, pairs):
    results = {}
    for type_name, (a, b) in pairs.items():
        operations = on_floats if type_name in FLOATS else on_integers
        results |= {(type_name, name): value for name, value in operations(xp, a, b).items()}
    return results


def differing(got, want):
    """Return where the values differ. One NaN is as good as another."""
    return np.flatnonzero((got != want) & ~(np.isnan(got) & np.isnan(want)))


def main():
    jax.config.update("jax_enable_x64", True)
    np.seterr(all="ignore")
    generator = np.random.default_rng(0)
    pairs = {name: operands(np.dtype(name), generator) for name in (*FLOATS, *INTEGERS)}
    on_gpu = jax.device_put(pairs, jax.devices("rocm")[0])
    results = jax.device_get(jax.jit(lambda pairs: all_operations(jnp, pairs))(on_gpu))
    exact = 0
    for (type_name, name), want in all_operations(np, pairs).items():
        got = results[type_name, name]
        wrong = differing(got, want)
        if wrong.size:
            a, b, given, right = (values[wrong[0]] for values in (*pairs[type_name], got, want))
            print(f"{type_name} {name}: {wrong.size} differ: {a}, {b} gives {given}, not {right}")
        else:
            exact += 1
    print(f"{exact} of {len(results)} operations are exact")
    return exact != len(results)


if __name__ == "__main__":
    sys.exit(main())
