"""Triangular solves, Cholesky and LU, which run on the host."""

import itertools

import numpy as np
import pytest

from emulator.harness.matrices import LOWER, PLAIN, TRANSPOSED, UPPER, Matrices

pytestmark = [
    pytest.mark.wheels,
    pytest.mark.parametrize(("letter", "type_"), [("S", "f32"), ("D", "f64")]),
]

LEFT, RIGHT, GENERAL, UNIT = 141, 142, 131, 132
TRIANGLES = {UPPER: np.triu, LOWER: np.tril}


def places(matrices, is_batch):
    return matrices.pointers() if is_batch else matrices.address, matrices.step


@pytest.mark.parametrize("form", ["", "_batched"])
def test_trsm(device, rng, letter, type_, form):
    handle, name = device.create("rocblas_create_handle"), f"rocblas_{letter.lower()}trsm{form}"
    batch, m, n = 3 if form else 1, 7, 5
    for way in itertools.product([LEFT, RIGHT], TRIANGLES, [PLAIN, TRANSPOSED], [GENERAL, UNIT]):
        side, fill, turn, diagonal = way
        eye = np.eye(m if side == LEFT else n)
        a = Matrices(device, rng.uniform(-0.5, 0.5, (batch, *eye.shape)) + 2 * eye, type_)
        b = Matrices(device, rng.normal(size=(batch, m, n)), type_)
        alpha = np.array([-2], f"f{int(type_[1:]) // 8}")

        device.call(name, handle, *way, m, n, alpha, *places(a, form), *places(b, form), batch)

        used = TRIANGLES[fill](np.where(eye * (diagonal == UNIT), 1, a.values))
        inverse = np.linalg.inv(used if turn == PLAIN else used.mT)
        b.require(-2 * (inverse @ b.values if side == LEFT else b.values @ inverse))


@pytest.mark.parametrize("fill", TRIANGLES)
@pytest.mark.parametrize("form", ["{}potrf", "{}potrfBatched", "Dn{}potrfBatched"])
def test_potrf(device, rng, letter, type_, form, fill):
    is_batch, n = "Batched" in form, 9
    roots = rng.normal(size=(3 if is_batch else 1, n, n))
    handle, workspace = device.create("hipsolverCreate"), [] if "Dn" in form else [0, 0]

    def factor(whole):
        """The other triangle holds 55s, which are neither read nor written."""
        a, info = Matrices(device, TRIANGLES[fill](whole - 55) + 55, type_), device.allocate(12)
        name = "hipsolver" + form.format(letter)
        device.call(name, handle, fill, n, *places(a, is_batch), *workspace, info, len(whole))
        return a, device.download(info, len(whole)).tolist()

    whole = roots @ roots.mT + n * np.eye(n)
    a, info = factor(whole)
    a.require(TRIANGLES[fill](np.linalg.cholesky(whole, upper=fill == UPPER) - 55) + 55)
    assert info == [0] * len(whole)

    whole[-1, 4, 4] = -1
    assert factor(whole)[1] == [0] * (len(whole) - 1) + [5]


@pytest.mark.parametrize("is_singular", [False, True])
@pytest.mark.parametrize(("batch", "m", "n"), [(1, 9, 5), (1, 5, 9), (1, 7, 7), (3, 7, 7)])
def test_getrf(device, rng, letter, type_, batch, m, n, is_singular):
    values, steps = rng.normal(size=(batch, m, n)), min(m, n)
    values[-1, :, 2] *= not is_singular
    a, pivots, info = Matrices(device, values, type_), device.allocate(256), device.allocate(12)
    if batch == 1:
        handle = device.create("hipsolverCreate")
        device.call(f"hipsolver{letter}getrf", handle, m, n, a.address, a.step, 0, 0, pivots, info)
    else:
        handle = device.create("hipblasCreate")
        name = f"hipblas{letter}getrfBatched"
        device.call(name, handle, n, a.pointers(), a.step, pivots, info, batch)

    swapped, factors = a.values.copy(), a.read()
    for matrix, rows in zip(swapped, device.download(pivots, (batch, steps)) - 1, strict=True):
        for row, other in enumerate(rows):
            matrix[[row, other]] = matrix[[other, row]]
    lower = np.tril(factors, -1)[..., :steps] + np.eye(m, steps)
    a.require(swapped, found=lower @ np.triu(factors)[:, :steps])
    assert np.abs(lower).max() == 1  # The largest element is the pivot.
    assert device.download(info, batch).tolist() == [0] * (batch - 1) + [3 * is_singular]


@pytest.mark.parametrize("routine", ["potrf", "getrf"])
def test_the_size_of_a_workspace_is_given(device, letter, type_, routine):
    size = np.int32([-1])
    device.call(f"hipsolver{letter}{routine}_bufferSize", 0, 0, 0, 0, 0, size)
    assert 0 < size[0] < 1000
