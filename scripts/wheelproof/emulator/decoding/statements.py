"""Decode any one statement into the steps that carry it out."""

import functools
import re
from collections.abc import Callable

from wheelproof.emulator.decoding import arithmetic, lanes, memory, rdna2, rdna4, sdwa
from wheelproof.emulator.decoding.assembly import NotEmulated, Statement, signed, step
from wheelproof.emulator.decoding.generations import Generation
from wheelproof.emulator.decoding.program import Branch, Instruction

_WITHOUT_EFFECT = re.compile(
    r"s_(waitcnt|delay_alu|nop|clause|set_inst_prefetch_distance|setprio|dcache_inv|code_end)"
    r"|s_sendmsg sendmsg\(MSG_DEALLOC_VGPRS\)|buffer_gl[01]_inv|v_nop"
    r"|s_(wait_alu|wait_\w+cnt|inst_prefetch|prefetch_)|global_(inv|wb)"
    r"|s_setreg_b32 hwreg\(HW_REG_FLAT_SCR_(LO|HI)\)"
)
"""Waits, hints, caches, and where scratch is. Here each instruction ends before the next begins."""

_CONDITIONS = {
    "s_branch": ("0", True),
    "s_cbranch_scc0": ("scc", True),
    "s_cbranch_scc1": ("scc", False),
    "s_cbranch_vccz": ("vcc", True),
    "s_cbranch_vccnz": ("vcc", False),
    "s_cbranch_execz": ("exec", True),
    "s_cbranch_execnz": ("exec", False),
}
"""What each branch looks at, and whether it is taken if that is zero."""

_DIRECT = {
    "s_getpc_b64": "get_pc",
    "s_swappc_b64": "swap_pc",
    "v_readlane_b32": "read_lane",
    "v_readfirstlane_b32": "read_first_lane",
    "v_writelane_b32": "write_lane",
    "v_movrels_b32": "move_from_indexed_vector",
    "v_movreld_b32": "move_to_indexed_vector",
    "s_movrels_b32": "move_from_indexed_scalar",
    "s_movreld_b32": "move_to_indexed_scalar",
}
"""Instructions whose handler takes their result and their sources as they are written."""

_WITHOUT_OPERANDS = {
    "s_endpgm": "end_program",
    "s_sleep": "yield",
}

_ABORT = "2"


def branch_distance(text: str) -> int | None:
    """Return how many bytes a branch goes on from the instruction after it."""
    name, _, words = text.partition(" ")
    return 4 * signed(int(words, 0), 16) if name in _CONDITIONS else None


def _branch(statement: Statement) -> list[Instruction]:
    register, if_zero = _CONDITIONS[statement.name]
    return [step("branch", [], [register], branch=Branch(if_zero=if_zero))]


def _direct(statement: Statement) -> list[Instruction]:
    return [step(_DIRECT[statement.name], statement.operands[:1], statement.operands[1:])]


def _trap(statement: Statement) -> list[Instruction]:
    """The others are for a debugger, and a kernel goes on after them."""
    return [step("trap" if statement.operands == [_ABORT] else "unsupported")]


def _subnormal_mode(statement: Statement) -> list[Instruction]:
    others, f32 = divmod(int(statement.operands[0], 0), 4)
    return [step("flush_subnormals", [], [str(int(flushes(f32, others)))])]


def flushes(f32_mode: int, f16_and_f64_mode: int) -> bool:
    """Say whether a wave in these modes flushes f32's subnormals."""
    flush_all, keep_all = 0, 3
    if f32_mode not in (flush_all, keep_all) or f16_and_f64_mode != keep_all:
        raise NotEmulated("a kernel that flushes subnormals in an unusual way")
    return f32_mode == flush_all


_Decoder = Callable[[Statement], list[Instruction]]

_DECODERS: dict[str, _Decoder] = {
    "|".join(_CONDITIONS): _branch,
    "|".join(_DIRECT): _direct,
    "|".join(_WITHOUT_OPERANDS): lambda statement: [step(_WITHOUT_OPERANDS[statement.name])],
    "s_setpc_b64": lambda statement: [step("swap_pc", ["null"], statement.operands)],
    "s_trap": _trap,
    "s_barrier": lambda _: [step("signal_barrier"), step("wait_at_barrier")],
    "s_denorm_mode": _subnormal_mode,
    r"s_load_[bui]\d+": memory.decode_scalar_load,
    "ds_swizzle_b32": lanes.decode_swizzle,
    "ds_b?permute_b32": lanes.decode_permute,
    "(global|flat|scratch|ds|buffer)_.*": memory.decode,
    "v_permlanex?16_b32": lanes.decode_permlane,
    "v_swap_b(16|32)": lanes.decode_swap,
    "v_wmma_(f32_16x16x16_b?f16|i32_16x16x16_iu8)": lanes.decode_wmma,
}

_OWN_DECODERS: dict[Generation, dict[str, _Decoder]] = {
    Generation.RDNA2: {"buffer_.*": rdna2.decode_buffer},
    Generation.RDNA3: {},
    Generation.RDNA4: {
        "s_barrier_(signal|wait)": rdna4.decode_split_barrier,
        "v_s_.*": rdna4.decode_pseudoscalar,
        "v_cvt_f32_(fp|bf)8": rdna4.decode_byte_conversion,
        "v_wmma_(f32_16x16x16_.*|i32_16x16x16_iu8)": functools.partial(
            lanes.decode_wmma, splits_factors=True
        ),
    },
}
"""These come before the others."""

_TRANSLATORS = {Generation.RDNA2: rdna2.translate, Generation.RDNA4: rdna4.translate}


@functools.cache
def _decoder_for(name: str, generation: Generation) -> _Decoder:
    decoders = [*_OWN_DECODERS[generation].items(), *_DECODERS.items()]
    found = (decoder for names, decoder in decoders if re.fullmatch(names, name))
    return next(found, arithmetic.decode)


@functools.lru_cache(maxsize=200_000)
def decode(text: str, generation: Generation) -> list[Instruction]:
    """One that is not understood in full stops the program, but only if it is ever reached."""
    try:
        return [] if _WITHOUT_EFFECT.match(text) else _decode(text, generation)
    except NotEmulated:
        return [step("unsupported")]


def _decode(text: str, generation: Generation) -> list[Instruction]:
    if "/*" in text:  # LLVM's remark on an operand that the instruction cannot have.
        raise NotEmulated
    statements = [Statement.parse(part) for part in text.split(" :: ")]
    for statement in statements:
        if translate := _TRANSLATORS.get(generation):
            translate(statement)
        arithmetic.in_plain_form(statement)
    if len(statements) == 2:
        steps = arithmetic.decode_dual(*statements)
    elif statements[0].modifiers.keys() & {"row_mask", "dpp8"}:
        steps = lanes.decode_dpp(statements[0])
    elif "src0_sel" in statements[0].modifiers:
        steps = sdwa.decode(statements[0])
    else:
        steps = _decoder_for(statements[0].name, generation)(statements[0])
    if any(statement.modifiers for statement in statements):
        raise NotEmulated
    return steps
