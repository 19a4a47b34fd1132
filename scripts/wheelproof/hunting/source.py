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
from wheelproof.hunting.values import Shape

_DISTINCT_ROWS = 7
"""A long batch repeats this many rows in a random order, so that the reference can be a loop."""

_IMPORTS = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n"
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
_ROUNDED = """
# A GPU's convolution may be off by a fraction, so results are rounded.
def observed(result):
    return [np.round(leaf) for leaf in jax.tree.leaves(result)]
"""


def source_of(program: Program, dtype: str | None = None) -> str:
    """Return the program's text, with its own dtype or another that holds its values."""
    return _SourceWriter(program, dtype or program.recipe.dtype).text()


class _SourceWriter:
    def __init__(self, program: Program, dtype: str) -> None:
        self.program = program
        self.recipe = program.recipe
        self.dtype = dtype
        self.host_dtype = "float64" if dtype in ("float64", "int32") else "float32"
        self.parameters = [given for given in program.inputs if not given.is_constant]
        self.names = ", ".join(given.name for given in self.parameters)
        has_rows = self.recipe.transform in ("vmap", "scan")
        self.mapped = [given.name for given in program.inputs if has_rows and given.is_mapped]
        self.distinct_rows = min(self.recipe.rows, _DISTINCT_ROWS)
        self.order = "[order]" if self.recipe.rows > _DISTINCT_ROWS else ""

    def text(self) -> str:
        functions = [self._program_or_reference(is_jax) for is_jax in (True, False)]
        parts = [self._setup(), *functions, *_helpers_called_by("\n".join(functions))]
        if self.recipe.transform == "grad":
            parts.append(self._gradient())
        else:
            parts.append(self._over_rows() if self.recipe.transform else self._untransformed())
            parts.append(_ROUNDED if self.program.is_approximate else "observed = jax.tree.leaves")
        parts.append(self._arguments())
        return "\n\n\n".join(part.strip() for part in parts) + "\n"

    def _setup(self) -> str:
        lines = [_IMPORTS]
        if self.dtype == "float64":
            lines.append('jax.config.update("jax_enable_x64", True)')
        lines.append(f"DTYPE = {'jnp' if self.dtype == 'bfloat16' else 'np'}.{self.dtype}")
        lines.append(f"rng = np.random.default_rng({self.recipe.seed})")
        for given in self.program.inputs:
            shape = (self.distinct_rows, *given.shape) if given.name in self.mapped else given.shape
            dtype = "int32" if given.is_index else self.host_dtype
            value = _random_array(given.low, given.high, shape, dtype)
            if given.is_index and not shape:
                value = f"np.int32({given.high})"
            lines.append(f"{given.name.upper() if given.is_constant else given.name} = {value}")
        if self.order:
            lines.append(f"order = rng.integers(0, {_DISTINCT_ROWS}, {self.recipe.rows})")
        return "\n".join(lines)

    def _program_or_reference(self, is_jax: bool) -> str:
        values = self.program.values
        lines = [f"def {'program' if is_jax else 'reference'}({self.names}):"]
        for given in self.program.inputs:
            if given.is_constant and is_jax and not given.is_index:
                lines.append(f"{given.name} = jnp.asarray({given.name.upper()}, DTYPE)")
            elif given.is_constant:
                lines.append(f"{given.name} = {given.name.upper()}")
        for value, step in zip(values[1:], self.program.steps, strict=True):
            lines.append(f"{value.name} = {step.jax if is_jax else step.numpy or step.jax}")
        returned = values[-2:] if self.recipe.returns_more else values[-1:]
        lines.append(f"return {', '.join(map(str, returned))}")
        return "\n    ".join(lines).replace("xp.", "jnp." if is_jax else "np.")

    def _untransformed(self) -> str:
        call = f"reference({self.names})"
        return _PLAIN.format(references=call if self.recipe.returns_more else f"[{call}]")

    def _over_rows(self) -> str:
        row, traced_row = [], []
        for given in self.parameters:
            name = given.name
            row.append(f"{name}[row]" if given.is_mapped else name)
            traced_row.append(f"row[{self.mapped.index(name)}]" if given.is_mapped else name)
        return (_VMAP if self.recipe.transform == "vmap" else _SCAN).format(
            names=self.names,
            mapped=", ".join(self.mapped),
            row=", ".join(row),
            traced_row=", ".join(traced_row),
            axes=tuple(0 if given.is_mapped else None for given in self.parameters),
            shape=self.program.values[-1].shape,
            distinct=self.distinct_rows,
            order=self.order,
        )

    def _gradient(self) -> str:
        """Compare the gradient along one direction, in which no element is zero."""
        varied, directions, moved = [], [], []
        for given in self.parameters:
            name = given.name
            if given.is_index:
                moved.append(name)
            else:
                varied.append(name)
                directions.append(f"d{name} = {_random_array(1, 126, given.shape, 'float64')}")
                moved.append(f"{name} + 1j * step * d{name}")
        shape = self.program.values[-1].shape
        return _GRAD.format(
            weights=_random_array(-OPERAND_BOUND, OPERAND_BOUND, shape, self.host_dtype),
            directions="\n".join(directions),
            names=self.names,
            varied=", ".join(varied),
            numbers=tuple(range(len(varied))),
            moved=", ".join(moved),
            gradient="np.round(np.asarray(g))" if self.program.is_approximate else "np.asarray(g)",
            along=", ".join(f"d{name}" for name in varied),
        )

    def _arguments(self) -> str:
        arguments = ["weights"] if self.recipe.transform == "grad" else []
        for given in self.parameters:
            order = self.order if given.name in self.mapped else ""
            cast = "" if given.is_index or self.dtype == self.host_dtype else ".astype(DTYPE)"
            arguments.append(given.name + order + cast)
        return f"arguments = [{', '.join(arguments)}]"


def _random_array(low: int, high: int, shape: Shape, dtype: str) -> str:
    drawn_as = ", np.int8" if high < 127 and math.prod(shape) > 4096 else ""  # That is quicker.
    return f"rng.integers({low}, {high + 1}, {shape}{drawn_as}).astype(np.{dtype})"


def _helpers_called_by(text: str) -> list[str]:
    needed = []
    helpers = _helpers_without_annotations()
    for name, definition in reversed(helpers.items()):  # Each calls only earlier ones.
        if re.search(rf"\b{name}\(", text):
            needed.append(definition)
            text += definition
    return needed


@functools.cache
def _helpers_without_annotations() -> dict[str, str]:
    source = inspect.getsource(references)
    definitions = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            body = source.splitlines()[node.body[0].lineno - 1 : node.end_lineno]
            head = f"def {node.name}({', '.join(argument.arg for argument in node.args.args)}):"
            definitions[node.name] = "\n".join([head, *body])
    return definitions
