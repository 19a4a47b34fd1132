"""Find one kind of miscompile in AMDGPU's LLVM IR: a load or a store that uses `poison`.

LLVM's StructurizeCFG pass turns a kernel's branches into masked blocks, joined by phis that take
`poison` from the paths on which a value is not needed. A faulty version also does so on a path
where it is needed. Those lanes then use a register that was never written.

So this follows one lane along every path that its branch conditions allow, and notes what is
poison. It is a heuristic for this one defect, and understands only the instructions involved.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple

MOST_STEPS = 200_000
"""How many pairs of a block and a lane's knowledge to visit in one function."""

_VALUE = r'%(?:"[^"]+"|[-\w.$]+)'
_FUNCTION = re.compile(r"^(define [^\n]*?@([\w.$]+)[^\n]*)\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_LABEL = re.compile(r'("[^"]+"|[-\w.$]+):')
_INCOMING = re.compile(rf"\[ (.+?), ({_VALUE}) \]")
_COPIES_CONDITION = re.compile(r"extractvalue \{ i1,|.*@llvm\.amdgcn\.if\.i\d+\(")
_NEGATES_CONDITION = re.compile(r"xor i1 \S+ true|.*@llvm\.amdgcn\.else")
_KNOWN_ENDING = re.compile(r"br |ret |unreachable")  # Code generation leaves no `switch`.
_TOUCHES_MEMORY = re.compile(r"(load|store|atomicrmw|cmpxchg) ")
_MAY_DISCARD_POISON = re.compile(
    r"select|freeze|insertelement|insertvalue|shufflevector|.*@llvm\.amdgcn"
)
# Code generation puts this into every kernel that has arguments, before it structurizes.
_CODE_GENERATION_MARK = "@llvm.amdgcn.kernarg.segment.ptr"

POISON: Final = "poison"


class _Follows(NamedTuple):
    """A condition that is not known yet, but equals another one or its opposite."""

    other: str
    is_same: bool = True


_State = Literal["poison"] | bool | _Follows
_Knowledge = dict[str, _State]
_CONSTANTS: dict[str, _State] = {"poison": POISON, "undef": POISON, "true": True, "false": False}


class _IrInstruction(NamedTuple):
    result: str | None
    text: str
    operands: list[str]
    """The values and the blocks that it names."""


_Blocks = dict[str, list[_IrInstruction]]
_Edge = tuple[str, str]
"""A block, and one that it may branch to."""


@dataclass
class Scan:
    """What the IR of some programs shows."""

    kernels: int = 0
    """How many kernels were seen as code generation left them."""
    miscompiled: list[str] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """The functions whose paths are too many, or of a form that is not understood."""

    def add(self, module: str) -> None:
        for header, name, body in _FUNCTION.findall(module):
            if "amdgpu_kernel" in header and _CODE_GENERATION_MARK in body:
                self.kernels += 1
            if "[ poison," not in body:
                continue
            uses_poison = _uses_poison(_split_into_blocks(header, body))
            if uses_poison is None:
                self.unfinished.append(name)
            elif uses_poison:
                self.miscompiled.append(name)


def _split_into_blocks(header: str, body: str) -> _Blocks:
    # An entry with no label takes the number after those of the unnamed arguments.
    numbers = re.findall(r"%(\d+)(?=[,)])", header)
    label = f"%{int(numbers[-1]) + 1}" if numbers else "%0"
    blocks: _Blocks = {}
    for line in body.splitlines():
        if found := _LABEL.match(line):
            label = f"%{found[1]}"
        elif line.startswith("  "):
            result, text = None, line.strip().partition(", !")[0]
            if text.startswith("%"):
                result, _, text = text.partition(" = ")
            instruction = _IrInstruction(result, text, re.findall(_VALUE, text))
            blocks.setdefault(label, []).append(instruction)
    return blocks


def _successors(block: str, blocks: _Blocks) -> list[str]:
    return [operand for operand in blocks[block][-1].operands if operand in blocks]


def _live_values(blocks: _Blocks) -> dict[_Edge, set[str]]:
    """Return, for each edge, the values that a lane may still use once it has taken that edge."""
    live: dict[_Edge, set[str]] = {}
    for block in blocks:
        for successor in _successors(block, blocks):
            live[block, successor] = set()
    used: dict[str, set[str]] = {block: set() for block in blocks}
    defined: dict[str, set[str | None]] = {block: set() for block in blocks}
    for block, instructions in blocks.items():
        for result, text, operands in instructions:
            defined[block].add(result)
            if text.startswith("phi"):  # It uses each value only on the edge that brings it.
                for value, predecessor in _INCOMING.findall(text):
                    live[predecessor, block].add(value)
            else:
                used[block].update(operands)
    changed = True
    while changed:
        changed = False
        for (_, block), values in reversed(live.items()):
            later = used[block].union(*(live[block, on] for on in _successors(block, blocks)))
            before = len(values)
            values |= later.difference(defined[block])
            changed |= len(values) > before
    return live


def _uses_poison(blocks: _Blocks) -> bool | None:
    """Say whether some lane can load or store with poison; None if its paths cannot be followed."""
    if not all(_KNOWN_ENDING.match(instructions[-1].text) for instructions in blocks.values()):
        return None
    live = _live_values(blocks)
    entry = next(iter(blocks))
    waiting: list[tuple[str, str, _Knowledge]] = [(entry, "", {})]
    visited: set[object] = set()
    while waiting:
        block, came_from, on_entry = waiting.pop()
        step = (block, came_from, frozenset(on_entry.items()))
        if step in visited:
            continue
        if len(visited) >= MOST_STEPS:
            return None
        visited.add(step)
        known = _after_block(blocks[block], came_from, on_entry)
        if known is None:
            return True
        for successor, assumed in _branches(block, blocks, known):
            # Forgetting what is dead lets paths merge, without which there are far too many.
            wanted = live[block, successor]
            still_used = {name: state for name, state in assumed.items() if name in wanted}
            waiting.append((successor, block, still_used))
    return False


def _after_block(
    instructions: list[_IrInstruction], came_from: str, on_entry: _Knowledge
) -> _Knowledge | None:
    """Return what a lane knows at a block's end, or None if it has touched memory with poison."""
    known = dict(on_entry)
    for result, text, operands in instructions:
        state: _State | None = None
        if text.startswith("phi"):
            state = _incoming_state(text, came_from, on_entry)
        elif operands and _COPIES_CONDITION.match(text):
            state = _condition(operands[0], known)
        elif operands and _NEGATES_CONDITION.match(text):
            state = _opposite(_condition(operands[0], known))
        elif any(known.get(operand) == POISON for operand in operands):
            if _TOUCHES_MEMORY.match(text):
                return None
            if not _MAY_DISCARD_POISON.match(text):
                state = POISON
        if result and state is not None:
            known[result] = state
        elif result:
            known.pop(result, None)  # From an earlier turn of a loop.
    return known


def _incoming_state(phi: str, came_from: str, on_entry: _Knowledge) -> _State | None:
    """Return what is known of a phi's value for a lane that came from this block."""
    value = {block: value for value, block in _INCOMING.findall(phi)}[came_from]
    if value in _CONSTANTS:
        return _CONSTANTS[value]
    if phi.startswith("phi i1 "):
        return _condition(value, on_entry)
    return on_entry.get(value)


def _condition(value: str, known: _Knowledge) -> _State:
    return known.get(value, _Follows(value))


def _opposite(state: _State) -> _State:
    if isinstance(state, _Follows):
        return _Follows(state.other, not state.is_same)
    if isinstance(state, bool):
        return not state
    return state


def _branches(block: str, blocks: _Blocks, known: _Knowledge) -> Iterator[tuple[str, _Knowledge]]:
    """Yield each block that the lane may go to next, with what it then knows."""
    branch = blocks[block][-1]
    successors = _successors(block, blocks)
    state = _condition(branch.operands[0], known) if branch.text.startswith("br i1 %") else None
    if isinstance(state, bool):
        yield successors[0 if state else 1], known
    elif isinstance(state, _Follows):
        yield successors[0], _assuming(state.other, state.is_same, known)
        yield successors[1], _assuming(state.other, not state.is_same, known)
    else:
        for successor in successors:
            yield successor, known


def _assuming(condition: str, truth: bool, known: _Knowledge) -> _Knowledge:
    """Return the knowledge with this condition settled, and all those that follow it."""
    settled = dict(known)
    for name, state in known.items():
        if isinstance(state, _Follows) and state.other == condition:
            settled[name] = truth == state.is_same
    settled[condition] = truth
    return settled
