"""The matrix products of rocBLAS and hipBLASLt, which run on the host."""

import itertools

import numpy as np
import pytest

from emulator.harness.device import Stopped
from emulator.harness.matrices import (
    ADJOINT,
    ELEMENTS,
    LETTERS,
    LOWER,
    PLAIN,
    TRANSPOSED,
    UPPER,
    Matrices,
    encoded,
    random,
    turned,
)
from wheelproof.emulator.messages import messages_in

pytestmark = pytest.mark.wheels

SHAPES = [(1, 1, 1), (17, 7, 5), (35, 13, 33), (50, 2, 1500), (3, 4, 0), (50, 2, 750)]
"""Of a batch in the last shape, two items are packed at a time."""
TURNS = list(itertools.product([PLAIN, TRANSPOSED, ADJOINT], repeat=2))
TYPES = [("f32",) * 3, ("f64",) * 3, ("f16", "f16", "f32"), ("f16", "f32", "f32")]
TYPES += [("bf16", "bf16", "f32"), ("bf16", "f32", "f32"), ("i8", "i32", "i32")]
"""Of the factors, of the result, and of alpha and beta."""


class Product:
    def __init__(self, device, rng, types, shape, turns, batch, beta):
        def matrices(rows, columns, type_, turn=PLAIN):
            size = (batch, rows, columns) if turn == PLAIN else (batch, columns, rows)
            values = rng.integers(-128, 128, size) if "i" in type_ else random(rng, type_, *size)
            return Matrices(device, values, type_)

        self.shape, self.turns, self.batch = shape, turns, batch
        m, n, k = shape
        self.a, self.b = matrices(m, k, types[0], turns[0]), matrices(k, n, types[0], turns[1])
        self.c, self.d = matrices(m, n, types[1]), matrices(m, n, types[1])
        alpha = 3 - 1j if types[2].startswith("c") else 3
        self.alpha, self.beta = encoded([alpha], types[2]), encoded([beta], types[2])
        a, b = turned(self.a.values, turns[0]), turned(self.b.values, turns[1])
        self.expected = alpha * np.einsum("bik,bkj->bij", a, b) + beta * self.c.values
        if beta == 0 and "i" not in types[1]:  # Then c is not read.
            self.c = Matrices(device, np.full_like(self.c.values, np.nan), types[1])


def products(device, rng, types, batch):
    for index, (shape, turns) in enumerate(zip(SHAPES * 2, itertools.cycle(TURNS))):
        yield Product(device, rng, types, shape, turns, batch, beta=-2 * (index % 3 > 0))


@pytest.mark.parametrize("form", ["", "_strided_batched"])
@pytest.mark.parametrize("type_", ["f16", *LETTERS])
def test_gemm(device, rng, type_, form):
    letter = LETTERS.get(type_, "H").lower()
    handle, name = device.create("rocblas_create_handle"), f"rocblas_{letter}gemm{form}"
    for it in products(device, rng, [type_] * 3, 3 if form else 1):
        a, b, c = ([x.address, x.step, x.stride][: 3 if form else 2] for x in (it.a, it.b, it.c))
        device.call(name, handle, *it.turns, *it.shape, it.alpha, *a, *b, it.beta, *c, it.batch)
        it.c.require(it.expected, ulps=32 if type_ in ("f64", "c128") else 1)
    assert name in messages_in(device.log()).host_calls


@pytest.mark.parametrize("form", ["", "_strided_batched"])
@pytest.mark.parametrize("types", [*TYPES, ("f16",) * 3], ids=" ".join)
def test_gemm_ex(device, rng, types, form):
    handle, name = device.create("rocblas_create_handle"), f"rocblas_gemm{form}_ex"
    for it in products(device, rng, types, 3 if form else 1):
        a, b, c, d = (
            [x.address, ELEMENTS[x.type].in_rocblas, x.step, x.stride][: 4 if form else 3]
            for x in (it.a, it.b, it.c, it.d)
        )
        rest = [it.batch] * bool(form) + [ELEMENTS[types[2]].in_rocblas]
        device.call(name, handle, *it.turns, *it.shape, it.alpha, *a, *b, it.beta, *c, *d, *rest)
        it.d.require(it.expected, ulps=32 if "f64" in types else 1)


def matmul(device, it, scale_type, epilogue, bias=0):
    def layout(x):
        details = (ELEMENTS[x.type].in_hip, x.rows, x.columns, x.step)
        made = device.create("hipblasLtMatrixLayoutCreate", *details)
        device.hipblasLtMatrixLayoutSetAttribute(made, 0, np.int32([it.batch]), 4)
        device.hipblasLtMatrixLayoutSetAttribute(made, 1, np.int64([x.stride]), 8)
        return x.address, made

    operation = device.create("hipblasLtMatmulDescCreate", 2, ELEMENTS[scale_type].in_hip)
    values = [*np.int32([[it.turns[0]], [it.turns[1]], [epilogue]]), np.uint64([bias])]
    for attribute, value in enumerate(values):
        device.hipblasLtMatmulDescSetAttribute(operation, attribute, value, value.nbytes)
    a, b, c, d = map(layout, (it.a, it.b, it.c, it.d))
    device.hipblasLtMatmul(0, operation, it.alpha, *a, *b, it.beta, *c, *d, 0, 0, 0, 0)


@pytest.mark.parametrize("types", [*TYPES, ("c64",) * 3, ("c128",) * 3], ids=" ".join)
def test_matmul(device, rng, types):
    for it in products(device, rng, types, 2):
        matmul(device, it, types[2], epilogue=1)
        it.d.require(it.expected, ulps=32 if types[0] in ("f64", "c128") else 1)


def relu(x):
    return np.maximum(x, 0)


def gelu(x):
    return x * (1 + np.tanh(0.7978845608028654 * x + 0.035677408136300125 * x**3)) / 2


@pytest.mark.parametrize("type_", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("epilogue", "has_bias", "activation"),
    [
        (2, False, relu),
        (4, True, np.positive),
        (6, True, relu),
        (32, False, gelu),
        (36, True, gelu),
    ],
)
def test_epilogues(device, rng, type_, epilogue, has_bias, activation):
    it = Product(device, rng, (type_, type_, "f32"), (37, 9, 2), TURNS[1], batch=2, beta=1)
    bias = Matrices(device, rng.normal(size=(1, 37, 1)), type_)
    matmul(device, it, "f32", epilogue, bias.address)
    it.d.require(activation(it.expected + has_bias * bias.values), ulps=1)


def test_an_unknown_epilogue_is_never_ignored(device, rng):
    it = Product(device, rng, TYPES[0], (2, 2, 2), TURNS[0], batch=1, beta=0)
    with pytest.raises(Stopped) as stop:
        matmul(device, it, "f32", epilogue=160)
    assert stop.value.messages.not_emulated == "hipblasLtMatmul with epilogue 160"


def test_a_complex_product_never_ignores_an_epilogue(device, rng):
    it = Product(device, rng, ["c64"] * 3, (2, 2, 2), TURNS[0], batch=1, beta=0)
    with pytest.raises(Stopped) as stop:
        matmul(device, it, "c64", epilogue=2)
    assert "with an epilogue" in stop.value.messages.not_emulated


@pytest.mark.parametrize("type_", LETTERS)
@pytest.mark.parametrize(("fill", "turn", "beta"), [(UPPER, PLAIN, 2), (LOWER, TRANSPOSED, 0)])
def test_syrk(device, rng, type_, fill, turn, beta):
    a = Matrices(device, turned(random(rng, type_, 1, 5, 3), turn), type_)
    c = Matrices(device, random(rng, type_, 1, 5, 5), type_)
    scaled = [encoded([-3], type_), a.address, a.step, encoded([beta], type_), c.address, c.step]
    name, handle = f"hipblas{LETTERS[type_]}syrk", device.create("hipblasCreate")
    device.call(name, handle, fill, turn, 5, 3, *scaled)
    expected, factor = c.values.copy(), turned(a.values, turn)[0]
    for i, j in zip(*(np.triu_indices if fill == UPPER else np.tril_indices)(5), strict=True):
        expected[0, i, j] = -3 * sum(factor[i] * factor[j]) + beta * c.values[0, i, j]
    c.require(expected)


@pytest.mark.parametrize("type_", LETTERS)
def test_scal(device, rng, type_):
    x, alpha = Matrices(device, random(rng, type_, 1, 1, 6), type_), random(rng, type_, 1)
    name, handle = f"rocblas_{LETTERS[type_].lower()}scal", device.create("rocblas_create_handle")
    device.call(name, handle, 6, encoded(alpha, type_), x.address, x.step)
    x.require(alpha * x.values)
