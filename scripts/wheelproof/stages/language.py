"""The parts of a language model in bf16, at full width and at the default precision.

A compiler may round each bf16 intermediate or keep it in f32, so the references round none, and the
limits allow for either. Norms and softmax are in f32, as is usual, so no long sum is asked of bf16.
"""

from typing import Any

from .check import Check, rounding
from .libs import jax, jnp, np
from .reference import indices, logistic, normal, softmax, typical_size
from .registry import stage

VOCABULARY = 49_152
TABLE_WIDTH = 576
EMBEDDING_RATE = 0.25

BLOCK_WIDTH = 768
HEADS = 12
NORM_EPSILON = 1e-5


def _dense(x: Any, weights: Any) -> Any:
    """Return `x @ weights`, as a product of two matrices.

    With `x` in three dimensions, the CPU sums the weights' gradient in bf16 on JAX 0.11.2 and
    0.12.0. That is another defect than these stages look for.
    """
    return (x.reshape(-1, x.shape[-1]) @ weights).reshape(*x.shape[:-1], -1)


def _check_bf16_results(check: Check, program: Any, inputs: Any, wants: Any, factor: int) -> None:
    relative = factor * rounding(jnp.bfloat16)
    tolerances = {name: relative * typical_size(want) for name, want in wants.items()}
    for got in check.runs(program, *inputs, precision=None):
        for name, want in wants.items():
            check.close(name, got[name], want, tolerances[name])


@stage("Neural", suite="full")
def embedding(check: Check) -> None:
    """Rows gathered from a 49,152 x 576 bf16 table and projected, in four steps of gradient
    descent under `scan`.

    On gfx1102 run as gfx1100, JAX 0.11.1 is reported to fault in such a fused gather and product.
    This stage has not been shown to trigger that.
    """

    def descend(table: Any, projection: Any, tokens: Any, targets: Any) -> Any:
        def loss(projection: Any, tokens: Any, targets: Any) -> Any:
            projected = _dense(table[tokens], projection.astype(jnp.bfloat16))
            errors = projected.astype(np.float32) - targets
            return jnp.sum(errors**2) / (2 * tokens.size), projected

        def step(projection: Any, batch: Any) -> Any:
            slope, projected = jax.grad(loss, has_aux=True)(projection, *batch)
            return projection - EMBEDDING_RATE * slope, (projected, slope)

        projection, (projected, slopes) = jax.lax.scan(step, projection, (tokens, targets))
        return {"projected rows": projected, "gradients": slopes, "last projection": projection}

    inputs = _embedding_inputs()
    _check_bf16_results(check, descend, inputs, _embedding_in_numpy(*inputs), factor=1)


def _embedding_inputs() -> tuple[Any, ...]:
    table = normal(VOCABULARY, TABLE_WIDTH).astype(jnp.bfloat16)
    tokens = indices(VOCABULARY, 4, 16, 128)
    tokens[:, 0, :2] = 0, VOCABULARY - 1
    projection = normal(TABLE_WIDTH, 256, seed=1) / TABLE_WIDTH**0.5
    return table, projection, tokens, normal(*tokens.shape, 256, seed=2)


def _embedding_in_numpy(table: Any, projection: Any, tokens: Any, targets: Any) -> dict[str, Any]:
    projected, slopes = [], []
    for batch, target in zip(tokens, targets, strict=True):
        rows = table[batch].astype(np.float32)
        projected.append(rows @ projection)
        slopes.append(_weight_gradient(rows, projected[-1] - target) / batch.size)
        projection = projection - EMBEDDING_RATE * slopes[-1]
    return {
        "projected rows": np.stack(projected),
        "gradients": np.stack(slopes),
        "last projection": projection,
    }


def _weight_gradient(inputs: Any, d_outputs: Any) -> Any:
    """Return the gradient of `w` in `inputs @ w`, summed over sequences and positions."""
    return np.tensordot(inputs, d_outputs, axes=([0, 1], [0, 1]))


@stage("Neural", suite="full")
def transformer(check: Check) -> None:
    """The output and every gradient of a causal transformer block in bf16: 768 wide, with 12
    heads, on 4 x 256 tokens.

    On gfx1102 run as gfx1100, JAX 0.11.1 is reported to hang in a full-width training step unless
    Triton's products are off, while small models pass. This stage has not been shown to trigger
    that.
    """

    def with_gradients(weights: Any, x: Any, d_output: Any) -> Any:
        output, backward = jax.vjp(_transformer_block, weights, x)
        d_weights, d_x = backward(d_output)
        gradients = {f"gradient of {name}": slope for name, slope in d_weights.items()}
        return {"output": output, "gradient of the input": d_x, **gradients}

    inputs = _transformer_inputs()
    _check_bf16_results(check, with_gradients, inputs, _transformer_in_numpy(*inputs), factor=2)


def _transformer_inputs() -> tuple[Any, ...]:
    def matrix(rows: int, columns: int, seed: int) -> Any:
        return (normal(rows, columns, seed=seed) / rows**0.5).astype(jnp.bfloat16)

    weights = {
        "attention_gain": 1 + normal(BLOCK_WIDTH, seed=1) / 8,
        "qkv": matrix(BLOCK_WIDTH, 3 * BLOCK_WIDTH, seed=2),
        "merge": matrix(BLOCK_WIDTH, BLOCK_WIDTH, seed=3),
        "mlp_gain": 1 + normal(BLOCK_WIDTH, seed=4) / 8,
        "up": matrix(BLOCK_WIDTH, 4 * BLOCK_WIDTH, seed=5),
        "down": matrix(4 * BLOCK_WIDTH, BLOCK_WIDTH, seed=6),
    }
    x, d_output = normal(2, 4, 256, BLOCK_WIDTH)
    return weights, x.astype(jnp.bfloat16), (d_output / 32).astype(jnp.bfloat16)


def _split_heads(x: Any) -> Any:
    return x.reshape(*x.shape[:2], HEADS, -1).swapaxes(1, 2)


def _join_heads(x: Any) -> Any:
    return x.swapaxes(1, 2).reshape(len(x), -1, BLOCK_WIDTH)


def _transformer_block(weights: Any, x: Any) -> Any:
    def norm(x: Any, gain: Any) -> Any:
        wide = x.astype(np.float32)
        scale = jax.lax.rsqrt(jnp.mean(wide**2, axis=-1, keepdims=True) + NORM_EPSILON)
        return (wide * scale * gain).astype(x.dtype)

    qkv = _dense(norm(x, weights["attention_gain"]), weights["qkv"])
    q, k, v = map(_split_heads, jnp.split(qkv, 3, axis=-1))
    scores = (q @ k.swapaxes(2, 3)).astype(np.float32) / q.shape[-1] ** 0.5
    shares = jax.nn.softmax(jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -1e30))
    x += _dense(_join_heads(shares.astype(x.dtype) @ v), weights["merge"])
    hidden = jax.nn.silu(_dense(norm(x, weights["mlp_gain"]), weights["up"]))
    return x + _dense(hidden, weights["down"])


def _norm_in_numpy(x: Any, gain: Any) -> tuple[Any, Any]:
    """Return the RMS norm, and a function from its gradient to those of `x` and `gain`."""
    scale = (np.mean(x**2, axis=-1, keepdims=True) + NORM_EPSILON) ** -0.5
    unit = x * scale

    def backward(d_normed: Any) -> tuple[Any, Any]:
        d_unit = d_normed * gain
        d_x = scale * (d_unit - unit * np.mean(d_unit * unit, axis=-1, keepdims=True))
        return d_x, np.sum(d_normed * unit, axis=(0, 1))

    return unit * gain, backward


def _attention_in_numpy(qkv: Any) -> tuple[Any, Any]:
    """Return causal attention, and a function from its gradient to that of `qkv`."""
    q, k, v = map(_split_heads, np.split(qkv, 3, axis=-1))
    scale = q.shape[-1] ** -0.5
    scores = np.where(np.tri(qkv.shape[1], dtype=bool), q @ k.swapaxes(2, 3) * scale, -np.inf)
    shares = softmax(scores)

    def backward(d_attended: Any) -> Any:
        d_heads = _split_heads(d_attended)
        d_shares = d_heads @ v.swapaxes(2, 3)
        d_scores = scale * shares * (d_shares - np.sum(d_shares * shares, axis=-1, keepdims=True))
        d_q, d_k, d_v = d_scores @ k, d_scores.swapaxes(2, 3) @ q, shares.swapaxes(2, 3) @ d_heads
        return np.concatenate([_join_heads(d_q), _join_heads(d_k), _join_heads(d_v)], axis=-1)

    return _join_heads(shares @ v), backward


def _transformer_in_numpy(weights: Any, x: Any, d_output: Any) -> dict[str, Any]:
    """Return the block's output and gradients in f32, whose error is negligible beside bf16's."""
    weights = {name: array.astype(np.float32) for name, array in weights.items()}
    x, d_output = x.astype(np.float32), d_output.astype(np.float32)

    attention_input, attention_norm_backward = _norm_in_numpy(x, weights["attention_gain"])
    attended, attention_backward = _attention_in_numpy(attention_input @ weights["qkv"])
    middle = x + attended @ weights["merge"]
    mlp_input, mlp_norm_backward = _norm_in_numpy(middle, weights["mlp_gain"])
    raised = mlp_input @ weights["up"]
    gate = logistic(raised)
    hidden = raised * gate

    d_raised = d_output @ weights["down"].T * (gate + hidden * (1 - gate))
    d_middle, d_mlp_gain = mlp_norm_backward(d_raised @ weights["up"].T)
    d_middle += d_output
    d_qkv = attention_backward(d_middle @ weights["merge"].T)
    d_x, d_attention_gain = attention_norm_backward(d_qkv @ weights["qkv"].T)
    return {
        "output": middle + hidden @ weights["down"],
        "gradient of down": _weight_gradient(hidden, d_output),
        "gradient of up": _weight_gradient(mlp_input, d_raised),
        "gradient of mlp_gain": d_mlp_gain,
        "gradient of merge": _weight_gradient(attended, d_middle),
        "gradient of qkv": _weight_gradient(attention_input, d_qkv),
        "gradient of attention_gain": d_attention_gain,
        "gradient of the input": d_x + d_middle,
    }
