"""Generate a C function for each entry of the table.

A vector instruction becomes a loop over all lanes with no branch in it, which the compiler turns
into the CPU's vector instructions. Only the active lanes' results are kept.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from wheelproof.emulator.instructions.table import Opcode, Type, opcodes


def definitions(entries: Iterable[Opcode]) -> str:
    """Return a C file with the handlers of these entries."""
    lines = ['#include "wave.h"']
    for entry in entries:
        if entry.name.startswith("atomic_"):
            lines += _atomic(entry)
        else:
            body = _scalar(entry) if entry.name.startswith("s_") else _vector(entry)
            lines += [_head(entry.name) + " {", *_keeping_subnormals(entry), *body]
            lines += ["return instruction + 1;", "}"]
    return "\n".join(lines) + "\n"


def dispatch_table() -> str:
    """Return a C file with the array of all handlers."""
    declarations = "".join(f"{_head(name)};\n" for name in opcodes())
    functions = ",\n".join(map(_function, opcodes()))
    return f'#include "wave.h"\n{declarations}Handler *const HANDLERS[] = {{\n{functions}}};\n'


def _function(name: str) -> str:
    return name.replace(".", "_")


def _head(name: str) -> str:
    return f"HANDLER({_function(name)})"


def _keeping_subnormals(entry: Opcode) -> Iterator[str]:
    # An f32 result is flushed, and would be zero for a subnormal f64 in any case.
    is_f64 = any(it.name == "f64" for it in entry.sources) and entry.results[0].name != "f32"
    # The remainder of a division is never flushed. v_div_fixup then flushes the quotient.
    if is_f64 or entry.name == "v_div_fmas_f32":
        yield "if (wave->flushes_subnormals)"
        yield f"  return without_flushing({_function(entry.name)}, wave, instruction);"


def _declare_sources(entry: Opcode, bits: Iterable[str]) -> Iterator[str]:
    for type_, letter, read in zip(entry.sources, "abcd", bits, strict=False):
        name = type_.name if type_.is_implied else letter
        yield f"__attribute__((unused)) {type_.c_type} {name} = {type_.from_bits.format(read)};"


def _declare_results(entry: Opcode) -> Iterator[str]:
    for index, (type_, c) in enumerate(zip(entry.results, entry.expressions, strict=True)):
        yield f"{type_.c_type} {_result(index)} = {c};"


def _result(index: int) -> str:
    return f"result_{index}" if index else "result"


def _scalar(entry: Opcode) -> Iterator[str]:
    reads = [
        f"scalar_{type_.bits}(wave, &instruction->sources[{index}])"
        for index, type_ in enumerate(entry.sources)
    ]
    yield from _declare_sources(entry, reads)
    yield from _declare_results(entry)
    for index, type_ in enumerate(entry.results):
        bits = type_.to_bits.format(_result(index))
        yield f"set_scalar_{max(type_.bits, 32)}(wave, &instruction->results[{index}], {bits});"


def _vector(entry: Opcode) -> Iterator[str]:
    if len(entry.results) > 1 and entry.results[1].is_mask:  # Most carries go to `null`.
        yield "if (instruction->results[1].number == DISCARD_SCALAR) {"
        first = replace(entry, results=entry.results[:1], expressions=entry.expressions[:1])
        yield from _vector(first)
        yield "return instruction + 1; }"
    results = list(enumerate(entry.results))
    for index, type_ in results:
        yield f"_Alignas(64) uint{max(type_.bits, 32)}_t lanes_{index}[LANES];"
    yield "FOR_EACH(lane) {"
    yield from _declare_sources(entry, map(_read_lane, entry.sources, range(4)))
    yield from _declare_results(entry)
    for index, type_ in results:
        if type_.is_mask:
            yield f"lanes_{index}[lane] = {_result(index)} ? UINT32_MAX : 0;"
        else:
            yield f"lanes_{index}[lane] = {type_.to_bits.format(_result(index))};"
    yield "}"
    for index, type_ in results:
        to = f"wave, &instruction->results[{index}]"
        if type_.is_mask:
            yield f"set_scalar_32({to}, mask_of(lanes_{index}) & wave->scalars[EXEC]);"
        else:
            yield f"set_lanes_{type_.bits}({to}, lanes_{index});"


def _read_lane(type_: Type, index: int) -> str:
    source = f"&instruction->sources[{index}]"
    if type_.is_mask:
        return f"has_lane(scalar_32(wave, {source}), lane)"
    bits = f"lane_{type_.bits}(wave, {source}, lane)"
    if type_.takes_signs:
        return f"with_signs_{type_.bits}({bits}, {source})"
    return bits


def _atomic(entry: Opcode) -> Iterator[str]:
    update = f"update_for_{entry.name}"
    yield f"static uint64_t {update}(uint64_t old, uint64_t data, uint64_t extra) {{"
    yield "(void)extra;"
    yield from _declare_sources(entry, ["old", "data", "extra"])
    yield from _declare_results(entry)
    yield f"return {entry.results[0].to_bits.format('result')};"
    yield "}"
    yield f"{_head(entry.name)} {{ return update_atomically({update}, wave, instruction); }}"
