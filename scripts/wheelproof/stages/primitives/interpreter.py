"""Compute a JAX function with NumPy and SciPy, in double precision. JAX only traces it."""

import inspect
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .operations import OPERATIONS

_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
"""The primitives that only call a jaxpr, and the parameter that holds it."""


def is_inexact(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, np.inexact))


def widened(array: Any) -> Any:
    array = np.asarray(array)
    if not is_inexact(array.dtype):
        return array
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def evaluate(function: Any, like: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    """Trace for the types in `like`. Raises NotImplementedError at an unknown primitive."""
    return _evaluate(jax.make_jaxpr(function)(*like), arguments)


def _evaluate(closed: Any, arguments: Sequence[Any]) -> list[Any]:
    jaxpr = closed.jaxpr
    given = map(widened, [*closed.consts, *arguments])
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

    def read(variables: Sequence[Any]) -> list[Any]:
        return [widened(each.val) if hasattr(each, "val") else values[each] for each in variables]

    for equation in jaxpr.eqns:
        results = _apply(equation, read(equation.invars))
        for variable, result in zip(equation.outvars, results, strict=True):
            dtype = widened(np.zeros((), variable.aval.dtype)).dtype  # Integers wrap around.
            values[variable] = np.asarray(result).astype(dtype).reshape(variable.aval.shape)
    return read(jaxpr.outvars)


def _apply(equation: Any, operands: list[Any]) -> Sequence[Any]:
    name, params = equation.primitive.name, equation.params
    if name in _CALLS:
        return _evaluate(params[_CALLS[name]], operands)
    if name not in OPERATIONS or any(
        each.aval.dtype.name[:3] == "key" for each in equation.outvars
    ):
        raise NotImplementedError(f"there is no reference for {name}")
    operation = OPERATIONS[name]
    known = {**params, "operand_dtype": equation.invars[0].aval.dtype if operands else None}
    wanted = inspect.getfullargspec(operation).kwonlyargs if inspect.isfunction(operation) else []
    result = operation(*operands, **{key: known[key] for key in wanted})
    return result if equation.primitive.multiple_results else [result]
