"""A program as Python. The stage runs this text, and a reproducer holds the same.

It defines `function` and its `arguments`; `expected()`, a list of arrays from NumPy alone; and
`observed(result)`, which makes a like list of what `function` returns.
"""

import ast
import functools
import inspect
import math
import re

from wheelproof.hunting import references
from wheelproof.hunting.choices import OPERAND_BOUND
from wheelproof.hunting.program import Program
from wheelproof.hunting.values import Input, Shape

_DISTINCT_ROWS = 7
"""A long batch repeats this many rows in a random order, so that the reference can be a loop."""

_PLAIN = """
function = program


def expected():
    return {references}
"""
_VMAP = """
function = jax.vmap(program, {axes})


def expected():
    return [np.stack([reference({row}) for row in range({distinct})]){order}]
"""
_SCAN = """
def function({names}):
    def add(total, row):
        value = program({traced_row})
        return total + value, total - value

    return lax.scan(add, jnp.zeros({shape}, DTYPE), [{mapped}])


def expected():
    values = np.stack([reference({row}) for row in range({distinct})])
    return [values.sum(0), values.cumsum(0) - values - values]
"""
_GRAD = """
weights = {weights}
{directions}


def function(weights, {names}):
    return jax.grad(lambda {varied}: jnp.sum(weights * program({names})), {numbers})({varied})


def expected():
    # The derivative of a polynomial along a direction, exactly, by a tiny imaginary step.
    step = 2.0**-100
    return [np.round(np.sum(weights * reference({moved})).imag / step)]


def observed(gradients):
    return [sum(np.sum({gradient} * d) for g, d in zip(gradients, [{along}]))]
"""
_OBSERVED = """
def observed(result):
    return [{leaf} for leaf in jax.tree.leaves(result)]
"""
_ROUNDING = "# A GPU's convolution may be off by a fraction, so results are rounded.\n"


def source_of(program: Program, dtype: str | None = None) -> str:
    """Return the program's text, with its own dtype or another that holds its values."""
    dtype = dtype or program.recipe.dtype
    host_dtype = "float64" if dtype in ("float64", "int32") else "float32"
    setup = [f"DTYPE = {'jnp' if dtype == 'bfloat16' else 'np'}.{dtype}"]
    if dtype == "float64":
        setup.insert(0, 'jax.config.update("jax_enable_x64", True)')
    setup.append(f"rng = np.random.default_rng({program.recipe.seed})")
    for given in program.inputs:
        setup.append(f"{_global_name(given)} = {_random(given, program, host_dtype)}")
    if program.recipe.rows > _DISTINCT_ROWS:
        setup.append(f"order = rng.integers(0, {_DISTINCT_ROWS}, {program.recipe.rows})")
    functions = [_function(program, is_jax=True), _function(program, is_jax=False)]
    parts = [
        "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n\n"
        + "\n".join(setup),
        *functions,
        *_helpers_for("\n".join(functions)),
        *_transformed(program, host_dtype),
        f"arguments = [{', '.join(_arguments(program, dtype != host_dtype))}]",
    ]
    return "\n\n\n".join(part.strip() for part in parts) + "\n"


def _global_name(given: Input) -> str:
    return given.name.upper() if given.is_constant else given.name


def _is_mapped(given: Input, program: Program) -> bool:
    return given.is_mapped and program.recipe.transform in ("vmap", "scan")


def _parameters(program: Program) -> list[Input]:
    return [given for given in program.inputs if not given.is_constant]


def _whole(low: int, high: int, shape: Shape, dtype: str) -> str:
    drawn_as = ", np.int8" if high < 127 and math.prod(shape) > 4096 else ""  # That is quicker.
    return f"rng.integers({low}, {high + 1}, {shape}{drawn_as}).astype(np.{dtype})"


def _random(given: Input, program: Program, host_dtype: str) -> str:
    shape = given.shape
    if _is_mapped(given, program):
        shape = (min(program.recipe.rows, _DISTINCT_ROWS), *shape)
    if given.is_index and not shape:
        return f"np.int32({given.high})"
    return _whole(given.low, given.high, shape, "int32" if given.is_index else host_dtype)


def _function(program: Program, *, is_jax: bool) -> str:
    """Return the definition of `program`, or of its twin `reference`."""
    lines = []
    for given in program.inputs:
        if given.is_constant and is_jax and not given.is_index:
            lines.append(f"{given.name} = jnp.asarray({_global_name(given)}, DTYPE)")
        elif given.is_constant:
            lines.append(f"{given.name} = {_global_name(given)}")
    for value, step in zip(program.values[1:], program.steps, strict=True):
        lines.append(f"{value.name} = {step.jax if is_jax else step.numpy or step.jax}")
    returned = program.values[-2:] if program.recipe.returns_more else program.values[-1:]
    lines.append(f"return {', '.join(map(str, returned))}")
    names = ", ".join(given.name for given in _parameters(program))
    head = f"def {'program' if is_jax else 'reference'}({names}):"
    return "\n    ".join([head, *lines]).replace("xp.", "jnp." if is_jax else "np.")


def _arguments(program: Program, needs_cast: bool) -> list[str]:
    arguments = ["weights"] if program.recipe.transform == "grad" else []
    for given in _parameters(program):
        text = given.name
        if _is_mapped(given, program) and program.recipe.rows > _DISTINCT_ROWS:
            text += "[order]"
        if needs_cast and not given.is_index:
            text += ".astype(DTYPE)"
        arguments.append(text)
    return arguments


def _transformed(program: Program, host_dtype: str) -> list[str]:
    """Return the definitions of `function`, `expected` and `observed`."""
    recipe = program.recipe
    if recipe.transform == "grad":
        return [_gradient(program, host_dtype)]
    if recipe.transform:
        definitions = _over_rows(program)
    else:
        call = f"reference({', '.join(given.name for given in _parameters(program))})"
        definitions = _PLAIN.format(references=call if recipe.returns_more else f"[{call}]")
    if program.is_approximate:
        return [definitions, _ROUNDING + _OBSERVED.format(leaf="np.round(leaf)").strip()]
    return [definitions, "observed = jax.tree.leaves"]


def _over_rows(program: Program) -> str:
    recipe = program.recipe
    names, row, traced_row = [], [], []
    mapped: list[str] = []
    axes: list[int | None] = []
    for given in _parameters(program):
        names.append(given.name)
        axes.append(0 if given.is_mapped else None)
        row.append(f"{given.name}[row]" if given.is_mapped else given.name)
        traced_row.append(f"row[{len(mapped)}]" if given.is_mapped else given.name)
        if given.is_mapped:
            mapped.append(given.name)
    return (_VMAP if recipe.transform == "vmap" else _SCAN).format(
        names=", ".join(names),
        mapped=", ".join(mapped),
        row=", ".join(row),
        traced_row=", ".join(traced_row),
        axes=tuple(axes),
        shape=program.values[-1].shape,
        distinct=min(recipe.rows, _DISTINCT_ROWS),
        order="[order]" if recipe.rows > _DISTINCT_ROWS else "",
    )


def _gradient(program: Program, host_dtype: str) -> str:
    """Compare the gradient along one direction, in which no element is zero."""
    varied, directions, moved = [], [], []
    for given in _parameters(program):
        name = given.name
        if given.is_index:
            moved.append(name)
        else:
            varied.append(name)
            directions.append(f"d{name} = {_whole(1, 126, given.shape, 'float64')}")
            moved.append(f"{name} + 1j * step * d{name}")
    return _GRAD.format(
        weights=_whole(-OPERAND_BOUND, OPERAND_BOUND, program.values[-1].shape, host_dtype),
        directions="\n".join(directions),
        names=", ".join(given.name for given in _parameters(program)),
        varied=", ".join(varied),
        numbers=tuple(range(len(varied))),
        moved=", ".join(moved),
        gradient="np.round(np.asarray(g))" if program.is_approximate else "np.asarray(g)",
        along=", ".join(f"d{name}" for name in varied),
    )


def _helpers_for(text: str) -> list[str]:
    """Return the definitions of the references that a text calls, and that those call."""
    needed = []
    for name, definition in reversed(_helpers().items()):  # Each calls only earlier ones.
        if re.search(rf"\b{name}\(", text):
            needed.append(definition)
            text += definition
    return needed


@functools.cache
def _helpers() -> dict[str, str]:
    """Return the source of each function in `references`, without its annotations."""
    source = inspect.getsource(references)
    definitions = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            body = source.splitlines()[node.body[0].lineno - 1 : node.end_lineno]
            head = f"def {node.name}({', '.join(argument.arg for argument in node.args.args)}):"
            definitions[node.name] = "\n".join([head, *body])
    return definitions
