"""Make a failing program smaller, for as long as it still fails."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from wheelproof.hunting.choices import OPERAND_BOUND
from wheelproof.hunting.program import Program, Recipe, RecipeLine
from wheelproof.hunting.source import source_of
from wheelproof.hunting.values import Rejected, with_length

Edits = Callable[[Program], Iterator[Recipe]]
"""Gives recipes that are simpler than a program's, the boldest first. Some may be invalid."""


def shrink(
    program: Program,
    passes: list[Edits],
    still_fails: Callable[[Program], bool],
    has_time: Callable[[], bool],
) -> Program:
    tried = {source_of(program)}

    def simpler(edits: Edits) -> Program | None:
        for recipe in edits(program):
            if not has_time():
                break
            try:
                candidate = Program.of(recipe)
            except Rejected:
                continue
            source = source_of(candidate)
            if candidate.steps and source not in tried:
                tried.add(source)
                if still_fails(candidate):
                    return candidate
        return None

    before = None
    while program is not before:
        before = program
        for edits in passes:
            while smaller := simpler(edits):
                program = smaller
    return program


def fewer_steps(program: Program) -> Iterator[Recipe]:
    recipe, lines = program.recipe, program.recipe.lines
    for kept in range(1, len(lines)):
        yield replace(recipe, lines=lines[:kept])
    for first in reversed(range(1, len(lines))):
        yield replace(recipe, lines=lines[first:], shape=program.values[first].shape)
    if recipe.transform:
        yield replace(recipe, transform=None, rows=1)
    for place in range(len(lines)):
        yield replace(recipe, lines=lines[:place] + lines[place + 1 :])


def plainer_inputs(program: Program) -> Iterator[Recipe]:
    recipe = program.recipe
    yield replace(recipe, returns_more=False)
    yield replace(recipe, is_constant=False)
    yield replace(recipe, dtype="float32")
    yield replace(recipe, bound=min(recipe.bound, OPERAND_BOUND))


def smaller_shape(program: Program) -> Iterator[Recipe]:
    recipe = program.recipe
    for rows in _lower(recipe.rows, least=1):
        yield replace(recipe, rows=rows)
    for axis, length in enumerate(recipe.shape):
        if len(recipe.shape) > 1:
            yield replace(recipe, shape=with_length(recipe.shape, axis))
        for shorter in _lower(length, least=1):
            yield replace(recipe, shape=with_length(recipe.shape, axis, shorter))


def lower_choices(program: Program) -> Iterator[Recipe]:
    lines = program.recipe.lines
    for place, line in enumerate(lines):
        for name, number in line.choices.items():
            for lower in _lower(number, least=0):
                changed = RecipeLine(line.operation, {**line.choices, name: lower})
                yield replace(program.recipe, lines=(*lines[:place], changed, *lines[place + 1 :]))


def _lower(number: int, least: int) -> list[int]:
    """Return smaller numbers. Half rounded up keeps a length one past a power of two."""
    candidates = {least, least + 1, number // 8, number // 2, (number + 1) // 2}
    return sorted(lower for lower in candidates if least <= lower < number)


ALL_EDITS: list[Edits] = [fewer_steps, plainer_inputs, smaller_shape, lower_choices]
