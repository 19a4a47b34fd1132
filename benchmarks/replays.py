"""Programs in the shapes of public reports for which no stage stands. docs/ has the results.

usage: scripts/run wheelproof run SET --emulate --command "python benchmarks/replays.py PROGRAM"

For a report with command buffers on, add `--env XLA_FLAGS=`, since many sets turn them off.
"""

import sys
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

RANDOM = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return RANDOM.standard_normal(shape, np.float32)


def standardise(x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def compare_with_cpu(program: Any, *inputs: Any, share: float) -> None:
    """Allow each result an error of `share` of its largest element."""
    got = jax.jit(program)(*inputs)
    want = jax.jit(program)(*jax.device_put(inputs, jax.devices("cpu")[0]))
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        allowed = share * float(np.abs(theirs).max())
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=False)


def sort() -> None:
    """dive-into-embodied-ai, gfx1201: 16 inputs of each length, of which 4,608 to 16,384 fail."""
    for length in (2048, 3072, 4096, 4608, 5120, 6144, 8192, 12_288, 16_384, 32_768):
        for x in RANDOM.random((16, length), np.float32):
            np.testing.assert_array_equal(jnp.sort(x), np.sort(x))


def arcsin() -> None:
    """ROCm/jax pull request 887, gfx1151: the f16 arcsine of 1 varies by run."""
    for shape in ((1000,), (2,), ()):
        got = jnp.arcsin(np.ones(shape, np.float16))
        np.testing.assert_array_equal(got, np.float16(np.pi / 2), f"in the shape {shape}")


def top_k() -> None:
    """learn-jax, gfx1102: a program that ends in `top_k` of 49,152 scores fails to launch, and its
    two halves run. The report gives neither the number of rows nor k."""

    def scores(x: Any, layers: Any, table: Any) -> Any:
        for weights in layers:
            x = standardise(x + jnp.tanh(x @ weights))
        return x @ table.T

    best = partial(jax.lax.top_k, k=8)
    inputs = normal(16, 64), list(normal(4, 64, 64) / 8), normal(49_152, 64)
    all_scores = jax.jit(scores)(*inputs)
    want = -np.sort(-np.asarray(all_scores))[:, :8]
    np.testing.assert_array_equal(jax.jit(best)(all_scores)[0], want)
    print("The two halves run.", flush=True)
    whole = jax.jit(lambda *inputs: best(scores(*inputs)))
    for _ in range(3):
        np.testing.assert_allclose(whole(*inputs)[0], want, rtol=1e-4)


def encoder() -> None:
    """learn-jax, gfx1102: a page fault in training on 256 pairs of 32 and 160 tokens, gathered
    from a frozen table and projected. The four transformer layers after that are left out."""

    def embed(weights: Any, table: Any, tokens: Any) -> Any:
        projection, positions = (array.astype(jnp.bfloat16) for array in weights)
        x = table[tokens] @ projection + positions[: tokens.shape[1]]
        return standardise(x.astype(np.float32)).mean(1)

    def loss(weights: Any, table: Any, pairs: Any) -> Any:
        queries, documents = (embed(weights, table, tokens) for tokens in pairs)
        return -jnp.trace(jax.nn.log_softmax(queries @ documents.T))

    def gradients(weights: Any, table: Any, batches: Any) -> Any:
        return jax.lax.map(lambda pairs: jax.grad(loss)(weights, table, pairs), batches)

    weights = normal(576, 256) / 24, normal(160, 256) / 50
    batches = [RANDOM.integers(49_152, size=(2, 256, n), dtype=np.int32) for n in (32, 160)]
    table = normal(49_152, 576).astype(jnp.bfloat16)
    compare_with_cpu(gradients, weights, table, batches, share=0.1)


def vision() -> None:
    """lean4-mlir, gfx1100: with command buffers on, a segfault in the first step of one block of
    ViT-Tiny, without attention or convolution, on 8 images."""

    def loss(weights: Any, images: Any, labels: Any) -> Any:
        embed, positions, qkv, merge, up, down, head = weights
        patches = images.reshape(8, 3, 14, 16, 14, 16).transpose(0, 2, 4, 1, 3, 5)
        x = patches.reshape(8, 196, 768) @ embed + positions
        x += (standardise(x) @ qkv)[..., :192] @ merge
        x += jax.nn.gelu(standardise(x) @ up) @ down
        return -jnp.sum(labels * jax.nn.log_softmax(standardise(x).mean(1) @ head))

    def descend(weights: Any, images: Any, labels: Any) -> Any:
        slopes = jax.grad(loss)(weights, images, labels)
        return jax.tree.map(lambda old, slope: old - slope / 8, weights, slopes)

    shapes = (768, 192), (196, 192), (192, 576), (192, 192), (192, 768), (768, 192), (192, 1000)
    weights = [normal(*shape) / 50 for shape in shapes]
    labels: Any = np.eye(8, 1000, dtype=np.float32)
    compare_with_cpu(descend, weights, normal(8, 3, 224, 224), labels, share=1e-4)


def sampler() -> None:
    """SkyRL-tx-ROCm, gfx1100: with command buffers on, a fault while a sampler is loaded with an
    adapter of rank 8 for Qwen3-0.6B. This has that model's widths and 2 of its 28 layers, and
    leaves out the training step that came before."""
    length, shapes = 8, [(1024, 4096), (2048, 1024), (1024, 6144), (3072, 1024)]

    def bf16(*shape: int) -> Any:
        return (normal(*shape) / 32).astype(jnp.bfloat16)

    def with_adapter(rows: int, columns: int) -> Any:
        halves = bf16(rows, 8), bf16(8, columns)
        slots = [jnp.zeros((2, *half.shape), half.dtype).at[1].set(half) for half in halves]
        for loaded, half in zip(slots, halves, strict=True):
            np.testing.assert_array_equal(loaded, np.stack([np.zeros_like(half), half]))
        return bf16(rows, columns), *slots

    def project(x: Any, weights: Any) -> Any:
        base, down, up = weights
        return x @ base + x @ down[1] @ up[1]

    def scores(layers: Any, table: Any, tokens: Any) -> Any:
        def decode(cache: Any, position: Any) -> Any:
            x = table[tokens[position]]
            for index, (qkv, merge, widen, narrow) in enumerate(layers):
                heads = project(standardise(x), qkv).reshape(4, 8, 128)
                cache = cache.at[index, :, position].set(heads[2:])
                seen = jnp.arange(length) <= position
                mixed = jax.nn.dot_product_attention(
                    heads[:2].reshape(1, 16, 128), *cache[index], mask=seen[None, None]
                )
                x += project(mixed.ravel(), merge)
                gate, value = jnp.split(project(standardise(x), widen), 2)
                x += project(jax.nn.silu(gate) * value, narrow)
            logits = (table @ standardise(x)).astype(np.float32)
            return cache, (logits, jax.lax.top_k(logits, 20)[0])

        empty = jnp.zeros((len(layers), 2, length, 8, 128), table.dtype)
        return jax.lax.scan(decode, empty, jnp.arange(length))[1]

    layers = [[with_adapter(*shape) for shape in shapes] for _ in range(2)]
    tokens = RANDOM.integers(151_936, size=length, dtype=np.int32)
    compare_with_cpu(scores, layers, bf16(151_936, 1024), tokens, share=0.05)


if __name__ == "__main__":
    programs = {it.__name__: it for it in (sort, arcsin, top_k, encoder, vision, sampler)}
    programs[sys.argv[1]]()
    print(f"{sys.argv[1]} is right on {jax.devices()[0].device_kind}")
