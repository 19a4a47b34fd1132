"""Defects that are known only on GPUs. A sentence says so if its program has never failed."""

import functools
from typing import Any

from ..check import Check, NotOffered, rounding
from ..libs import jax, jnp, np
from ..reference import shuffled, whole
from ..registry import defect


@defect("https://github.com/ROCm/jax/issues/745")
def conv_dense_gradient(check: Check) -> None:
    """Compiling the gradient of a convolution and a dense layer kills the process (reported on
    gfx1100, not reproduced)."""
    images, kernels = whole(3, 1, 5, 5, most=3), whole(2, 1, 3, 3, seed=1, most=3)
    dense = whole(50, 4, seed=2, most=3)

    def total(kernels: Any, dense: Any, images: Any) -> Any:
        features = jax.lax.conv(images, kernels, (1, 1), "SAME")
        return (features.reshape(3, 50) @ dense).sum()

    for_kernels, for_dense = check.run(jax.grad(total, (0, 1)), kernels, dense, images)
    padded = np.pad(images[:, 0], [(0, 0), (1, 1), (1, 1)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    want = np.einsum("nyxij,oyx->oij", patches, dense.sum(1).reshape(2, 5, 5))
    # The results are whole numbers, but a GPU may convolve by a transform that rounds.
    check.close("the kernels' gradient", for_kernels, want[:, None], 0.25)
    features = np.einsum("nyxij,oij->oyx", patches, kernels[:, 0])
    check.close("the dense gradient", for_dense, np.tile(features.reshape(50, 1), 4), 0.25)


@defect("https://github.com/openxla/xla/issues/46110")
def scaled_bias(check: Check) -> None:
    """A constant that scales a dense layer is not applied to its bias (reported on NVIDIA sm_89
    and sm_120, not reproduced)."""
    inputs, weights = whole(96, 17, most=7), whole(17, 48, seed=1, most=7)
    bias = whole(48, seed=2, most=100)

    def layer(inputs: Any, weights: Any, bias: Any) -> Any:
        return 0.25 * (inputs @ weights + bias)

    # Numbers this small are exact in TF32 too.
    got = check.run(layer, inputs, weights, bias, precision=None)
    check.equal("the outputs", got, layer(inputs, weights, bias))


@defect("https://github.com/openxla/xla/issues/49120")
def clamped_update(check: Check) -> None:
    """An update at a constant start that must be clamped is written to the wrong place (reported
    on a GPU, and seen in emulation with plugin 0.11.1)."""
    block = whole(4, 50, 1, 21).astype(np.int32)

    def update(block: Any) -> Any:
        plane = block[:, 37]
        patch = jax.lax.dynamic_slice(plane, (0, 0, 0), (1, 1, 6)) * 2 + 5
        return jax.lax.dynamic_update_slice(plane, patch, (2, 1, 19))

    want = block[:, 37].copy()
    want[2, 0, -6:] = want[0, 0, :6] * 2 + 5
    check.equal("the updated plane", check.run(update, block), want)


@defect("https://github.com/jax-ml/jax/issues/34096")
def inverse_permutation(check: Check) -> None:
    """With 64-bit indices, the `argsort` of an `argsort` does not compile for a GPU."""
    # Shown with --compile-only on the ROCm plugin of JAX 0.9.2.
    # The ranks of the numbers from 0 to 29 are those numbers.
    ranks = shuffled(1, 30)[0].astype(np.int64)
    with jax.enable_x64(True), check.refusing(r"permutation_sort_simplifier"):
        got = check.run(lambda values: jnp.argsort(jnp.argsort(values)), ranks)
    check.equal("the ranks", got, ranks)


@defect("https://github.com/ROCm/jax/pull/887")
def scalar_arcsin(check: Check) -> None:
    """The `arcsin` of a single f16 above 0.5 is never computed (reported on gfx1151, and
    seen in emulation with plugins 0.10.2 to 0.11.2)."""
    # With one element the branch on its size is uniform, and LLVM drops the side for large ones.
    x = np.float16(0.75)
    check.close("arcsin(0.75)", check.run(jnp.arcsin, x), np.arcsin(0.75), 2**-9)


@defect(None)
def sum_then_product(check: Check) -> None:
    """A batched product of a sum gets its operand in the wrong order (seen in XLA's dump and in
    emulation with plugin 0.12.0, and not with `--xla_gpu_experimental_gemm_fusion_v2=false`).

    With that plugin, `XLA_FLAGS="--xla_dump_to=dump --xla_dump_hlo_pass_re=triton-gemm-rewriter"`
    shows it before any kernel runs. Before that pass, a copy changes the sum's layout:

        %reduce = f32[2,4,16,16]{3,2,1,0} reduce(...)
        %copy.1 = f32[2,4,16,16]{3,2,0,1} copy(%reduce)
        %bitcast = f32[4,32,16]{2,1,0} bitcast(%copy.1)

    After it, the bitcast comes first, and the copy is inside the fusion and moves nothing:

        %bitcast.6 = f32[4,32,16]{2,1,0} bitcast(%reduce)
        %copy.4 = f32[4,32,16]{2,1,0} copy(%param_1.4)

    Plugin 0.11.1 does so too, with `--xla_gpu_experimental_gemm_fusion_v2=true`.
    """
    terms, weights = whole(3, 2, 4, 16, 16, most=3), whole(4, 16, 16, seed=1, most=3)

    def product(terms: Any, weights: Any) -> Any:
        return terms.sum(0) @ weights

    check.equal("the products", check.run(product, terms, weights), product(terms, weights))


@defect(None)
def cross_of_sum(check: Check) -> None:
    """The last component of a sum's cross product with a constant is wrong, if a concatenate
    follows (seen in LLVM's IR and in emulation with plugins 0.10.2 to 0.12.0).

    With `TF_ROCM_KEEP_XLA_TEMPFILES=1`, XLA leaves the kernel's IR in `TMPDIR`, which shows it
    before any kernel runs. In `NAME.ll` a switch picks the component, and two phis then choose
    among the constant's columns. In `NAME_opt.ll`, after StructurizeCFG, both addresses are poison
    for the threads of the switch's default, which then load from them:

        Flow39:
          %29 = phi ptr addrspace(1) [ %74, %.split1 ], [ poison, %LeafBlock37 ]
          %30 = phi ptr addrspace(1) [ %73, %.split1 ], [ poison, %LeafBlock37 ]

    Those lines are for gfx1151 with 0.12.0. The machine code gives these threads another
    component's columns, so nothing faults. It looks like the hoisting that
    https://github.com/llvm/llvm-project/pull/183792 restricts, but LLVM was not bisected.

    It is right with the constant as an argument, or with `lax.optimization_barrier` around the
    cross product.
    """
    x, constant, tail = whole(3, 4, 3, most=9)
    shift = whole(3, 4, seed=1, most=9)

    def joined(xp: Any, x: Any, shift: Any, tail: Any) -> Any:
        return xp.concatenate([xp.cross(x + shift.T, constant), tail], 1)

    got = check.run(functools.partial(joined, jnp), x, shift, tail)
    check.equal("the rows", got, joined(np, x, shift, tail))


@defect("https://github.com/jax-ml/jax/pull/40389", is_library_work=True)
def real_fft_after_complex(check: Check) -> None:
    """A 2-D real FFT is wrong while a complex one with rows half as long has a plan in rocFFT
    (reported on gfx950, not reproduced)."""
    if check.platform == "metal":
        raise NotOffered("jax-metal has no complex numbers")
    # rocFFT does each real one with the complex one's kernel, and takes the same table for both.
    images = [whole(*shape, most=4) for shape in [(8, 8), (16, 8), (32, 8), (16, 32), (32, 64)]]
    halves = [(image[:, ::2] + 1j * image[:, 1::2]).astype(np.complex64) for image in images]
    programs = []  # A plan lives only as long as its program.
    for name, signals in (("fft2", halves), ("rfft2", images)):
        transform = functools.partial(jax.tree.map, getattr(jnp.fft, name))
        programs.append(check.compile(transform, signals))
        for got, signal in zip(check.call(programs[-1], signals), signals, strict=True):
            want = getattr(np.fft, name)(signal)
            allowed = 2 * rounding(np.float32, signal.size) * np.abs(want).max()
            check.close(f"{name} of {signal.shape}", got, want, allowed)
