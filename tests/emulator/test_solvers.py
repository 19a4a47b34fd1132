"""The host's solvers. Each is held to the equation that defines its results."""

import itertools

import numpy as np
import pytest

from emulator.harness.matrices import (
    ADJOINT,
    ELEMENTS,
    LETTERS,
    LOWER,
    PLAIN,
    TRANSPOSED,
    UPPER,
    Matrices,
    decoded,
    encoded,
    random,
    turned,
)

pytestmark = [pytest.mark.wheels, pytest.mark.parametrize("type_", LETTERS)]

LEFT, RIGHT, GENERAL, UNIT = 141, 142, 131, 132
VALUES, VECTORS = 201, 202
TRIANGLES = {UPPER: np.triu, LOWER: np.tril}
WORKSPACE = (0, 0)
REAL = {"f32": "f32", "f64": "f64", "c64": "f32", "c128": "f64"}


@pytest.fixture
def call(device, type_):
    """Call a function of this type with a new handle. Its name is the real one, with ? for S."""

    def run(name, *arguments):
        if type_.startswith("c"):
            name = name.replace("?sy", "?he").replace("?or", "?un")
        letter = LETTERS[type_].lower() if name.startswith("roc") else LETTERS[type_]
        create = (
            "rocblas_create_handle" if name.startswith("roc") else name.split("?")[0] + "Create"
        )
        device.call(name.replace("?", letter), device.create(create.replace("Dn", "")), *arguments)

    return run


class Result:
    """Packed arrays for a call to write. What follows them must stay as it is."""

    def __init__(self, device, type_, *shape):
        self._device, self._type, self._shape = device, type_, shape
        self._before = encoded(np.full(np.prod(shape) + 2, 77), type_)
        self.address = device.upload(self._before)

    def read(self):
        stored = self._device.download(self.address, self._before.shape, self._before.dtype)
        assert stored[-2:].tolist() == [77, 77]
        return decoded(stored[:-2], self._type).reshape(self._shape)


def places(matrices, is_listed=False):
    return matrices.pointers() if is_listed else matrices.address, matrices.step


def adjoint(matrices):
    return turned(matrices, ADJOINT)


def only(fill, whole):
    """The other triangle holds 55s, which are neither read nor written."""
    return np.where(TRIANGLES[fill](np.ones(whole.shape)), whole, 55)


def require_close(found, expected, type_):
    allowed = 64 * ELEMENTS[type_].precision * np.abs(expected).max()
    np.testing.assert_allclose(found, np.broadcast_to(expected, found.shape), 0, allowed)


def reflection(vector, scale):
    return np.eye(len(vector)) - scale * np.outer(vector, vector.conj())


def product_of_reflections(factors, scales):
    vectors = (np.tril(factors, -1) + np.eye(*factors.shape)).T
    q = np.eye(len(factors))
    for vector, scale in zip(vectors, scales, strict=False):
        q = q @ reflection(vector, scale)
    return q


@pytest.mark.parametrize("form", ["", "_batched"])
def test_trsm(device, call, rng, type_, form):
    batch, m, n = 3 if form else 1, 7, 5
    turns = [PLAIN, TRANSPOSED, ADJOINT]
    for way in itertools.product([LEFT, RIGHT], TRIANGLES, turns, [GENERAL, UNIT]):
        side, fill, turn, diagonal = way
        eye = np.eye(m if side == LEFT else n)
        a = Matrices(device, random(rng, type_, batch, *eye.shape) / 4 + 2 * eye, type_)
        b = Matrices(device, random(rng, type_, batch, m, n), type_)
        alpha = encoded(random(rng, type_, 1), type_)

        call(f"rocblas_?trsm{form}", *way, m, n, alpha, *places(a, form), *places(b, form), batch)

        used = turned(TRIANGLES[fill](np.where(eye * (diagonal == UNIT), 1, a.values)), turn)
        require_close(used @ b.read() if side == LEFT else b.read() @ used, alpha * b.values, type_)


def test_trsm_divides_by_a_zero_on_the_diagonal(device, call, type_):
    a, b = (Matrices(device, np.full((1, 2, 2), value), type_) for value in (0, 1))
    way = (LEFT, LOWER, PLAIN, GENERAL)
    call("rocblas_?trsm", *way, 2, 2, encoded([1], type_), *places(a), *places(b))
    assert not np.isfinite(b.read()).any()


@pytest.mark.parametrize("fill", TRIANGLES)
@pytest.mark.parametrize("form", ["?potrf", "?potrfBatched", "Dn?potrfBatched"])
def test_potrf(device, call, rng, type_, form, fill):
    is_batch, n = "Batched" in form, 9
    roots = random(rng, type_, 3 if is_batch else 1, n, n)

    def factor(whole):
        a, info = Matrices(device, only(fill, whole), type_), Result(device, "i32", len(whole))
        rest = [*(() if "Dn" in form else WORKSPACE), info.address, len(whole)]
        call(f"hipsolver{form}", fill, n, *places(a, is_batch), *rest)
        return a.read(), info.read().tolist()

    whole = roots @ adjoint(roots) + n * np.eye(n)
    stored, info = factor(whole)
    root = TRIANGLES[fill](stored)
    require_close(root @ adjoint(root) if fill == LOWER else adjoint(root) @ root, whole, type_)
    assert np.array_equal(stored, only(fill, stored))
    assert info == [0] * len(whole)

    whole[-1, 4, 4] = -1
    assert factor(whole)[1] == [0] * (len(whole) - 1) + [5]


@pytest.mark.parametrize("is_singular", [False, True])
@pytest.mark.parametrize(("batch", "m", "n"), [(1, 9, 5), (1, 5, 9), (1, 1, 1), (3, 7, 7)])
def test_getrf(device, call, rng, type_, batch, m, n, is_singular):
    values, steps = random(rng, type_, batch, m, n), min(m, n)
    values[-1, :, steps // 2] *= not is_singular
    a = Matrices(device, values, type_)
    pivots, info = Result(device, "i32", batch, steps), Result(device, "i32", batch)
    if batch == 1:
        call("hipsolver?getrf", m, n, *places(a), *WORKSPACE, pivots.address, info.address)
    else:
        call("hipblas?getrfBatched", n, *places(a, True), pivots.address, info.address, batch)

    swapped, factors = a.values.copy(), a.read()
    for matrix, rows in zip(swapped, pivots.read().astype(int) - 1, strict=True):
        for row, other in enumerate(rows):
            matrix[[row, other]] = matrix[[other, row]]
    lower = np.tril(factors, -1)[..., :steps] + np.eye(m, steps)
    require_close(lower @ np.triu(factors)[:, :steps], swapped, type_)
    # The pivot is the largest element, by the sum of its real and imaginary parts.
    assert np.abs(lower).max() <= (2**0.5 if type_.startswith("c") else 1)
    assert info.read().tolist() == [0] * (batch - 1) + [(steps // 2 + 1) * is_singular]


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(("m", "n"), [(7, 4), (4, 7), (1, 1)])
def test_geqrf(device, call, rng, type_, batch, m, n):
    a = Matrices(device, random(rng, type_, batch, m, n), type_)
    tau = Matrices(device, np.zeros((batch, min(m, n), 1)), type_)
    if batch == 1:
        info = Result(device, "i32", 1)
        call("hipsolver?geqrf", m, n, *places(a), tau.address, *WORKSPACE, info.address)
        assert info.read() == 0
    else:
        info = np.int32([-1])  # This one is on the host.
        call("hipblas?geqrfBatched", m, n, *places(a, True), tau.pointers(), info, batch)
        assert info == 0
    for given, factors, scales in zip(a.values, a.read(), tau.read()[..., 0], strict=True):
        q = product_of_reflections(factors, scales)
        require_close(q @ np.triu(factors), given, type_)
        require_close(adjoint(q) @ q, np.eye(m), type_)


@pytest.mark.parametrize(("m", "n", "k"), [(7, 4, 4), (6, 6, 3), (3, 2, 0)])
def test_orgqr(device, call, rng, type_, m, n, k):
    a, info = Matrices(device, random(rng, type_, 1, m, n), type_), Result(device, "i32", 1)
    scales = encoded(random(rng, type_, n), type_)
    call("hipsolver?orgqr", m, n, k, *places(a), device.upload(scales), *WORKSPACE, info.address)
    require_close(a.read(), product_of_reflections(a.values[0], scales[:k])[:, :n], type_)
    assert info.read() == 0


@pytest.mark.parametrize("side", [LEFT, RIGHT])
@pytest.mark.parametrize("is_turned", [False, True])
def test_ormqr(device, call, rng, type_, side, is_turned):
    turn = (ADJOINT if type_.startswith("c") else TRANSPOSED) if is_turned else PLAIN
    a = Matrices(device, random(rng, type_, 1, 6 if side == LEFT else 4, 3), type_)
    c, info = Matrices(device, random(rng, type_, 1, 6, 4), type_), Result(device, "i32", 1)
    scales = encoded(random(rng, type_, 3), type_)
    arrays = [*places(a), device.upload(scales), *places(c), *WORKSPACE, info.address]
    call("hipsolver?ormqr", side, turn, 6, 4, 3, *arrays)
    q = turned(product_of_reflections(a.values[0], scales), turn)
    require_close(c.read(), q @ c.values if side == LEFT else c.values @ q, type_)
    assert info.read() == 0


@pytest.mark.parametrize("fill", TRIANGLES)
@pytest.mark.parametrize("form", ["d", "j", "jBatched"])
def test_syev(device, call, rng, type_, form, fill):
    batch, n = 3 if "Batched" in form else 1, 6

    def solve(mode, whole):
        a = Matrices(device, only(fill, whole), type_, gap=0)
        w, info = Result(device, REAL[type_], batch, n), Result(device, "i32", batch)
        rest = [w.address, *WORKSPACE, info.address, 0, batch]
        call(f"hipsolver?syev{form}", mode, fill, n, *places(a), *rest)
        return w.read(), a.read(), info.read().tolist()

    half = random(rng, type_, batch, n, n)
    whole = half + adjoint(half)
    values, vectors, info = solve(VECTORS, whole)
    require_close(whole @ vectors, vectors * values[:, None], type_)
    require_close(adjoint(vectors) @ vectors, np.eye(n), type_)
    assert (np.diff(values) > 0).all()
    assert info == [0] * batch
    require_close(solve(VALUES, whole)[0], values, type_)

    whole[-1, 2, 2] = np.nan
    spoiled, _, info = solve(VECTORS, whole)
    assert np.array_equal(spoiled[:-1], values[:-1])
    assert np.isnan(spoiled[-1]).all()
    assert info == [0] * (batch - 1) + [1]


@pytest.mark.parametrize("fill", TRIANGLES)
@pytest.mark.parametrize("n", [1, 6])
def test_sytrd(device, call, rng, type_, fill, n):
    half = random(rng, type_, n, n)
    whole = half + adjoint(half)
    a, info = Matrices(device, only(fill, whole)[None], type_), Result(device, "i32", 1)
    d, e = Result(device, REAL[type_], n), Result(device, REAL[type_], n - 1)
    tau = Result(device, type_, n - 1)
    rest = [d.address, e.address, tau.address, *WORKSPACE, info.address]
    call("hipsolverDn?sytrd", fill, n, *places(a), *rest)

    (stored,), q = a.read(), np.eye(n)
    for i, scale in enumerate(tau.read()):
        if fill == LOWER:
            q = q @ reflection(np.r_[np.zeros(i + 1), 1, stored[i + 2 :, i]], scale)
        else:
            q = reflection(np.r_[stored[:i, i + 1], 1, np.zeros(n - i - 1)], scale) @ q
    banded = np.diag(d.read()) + np.diag(e.read(), 1) + np.diag(e.read(), -1)
    require_close(q @ banded @ adjoint(q), whole, type_)
    assert np.array_equal(stored, only(fill, stored))
    assert info.read() == 0


def svd(device, call, type_, form, job, values):
    """Return u, s, the adjoint of v, and info. `job` asks for All vectors, Some or None."""
    batch, m, n = values.shape
    k, is_jacobi = min(m, n), form.startswith("j")
    u_shape, vh_shape = ((m, k), (k, n)) if job == "S" else ((m, m), (n, n))
    a, u, v = (
        Matrices(device, it, type_, gap=0)
        for it in (
            values,
            np.ones((batch, *u_shape)),
            np.ones((batch, *vh_shape[:: -1 if is_jacobi else 1])),
        )
    )
    s, info = Result(device, REAL[type_], batch, k), Result(device, "i32", batch)
    arrays = [m, n, *places(a), s.address, *places(u), *places(v)]
    if is_jacobi:
        jobs = [VALUES if job == "N" else VECTORS] + [int(job == "S")] * (form == "j")
        call(f"hipsolver?gesvd{form}", *jobs, *arrays, *WORKSPACE, info.address, 0, batch)
    elif form == "dd":
        call("rocsolver_?gesdd", *[{"A": 191, "S": 192, "N": 194}[job]] * 2, *arrays, info.address)
    else:
        call("hipsolver?gesvd", ord(job), ord(job), *arrays, *WORKSPACE, 0, info.address)
    return u.read(), s.read(), adjoint(v.read()) if is_jacobi else v.read(), info.read().tolist()


@pytest.mark.parametrize(("m", "n"), [(7, 4), (4, 7)])
@pytest.mark.parametrize("form", ["d", "dd", "j", "jBatched"])
def test_svd(device, call, rng, type_, form, m, n):
    batch, k = 3 if "Batched" in form else 1, min(m, n)
    values = random(rng, type_, batch, m, n)
    for job in "A" if batch > 1 else "AS":
        u, s, vh, info = svd(device, call, type_, form, job, values)
        require_close(u[..., :k] * s[:, None] @ vh[:, :k], values, type_)
        for square in (adjoint(u) @ u, vh @ adjoint(vh)):
            require_close(square, np.eye(square.shape[-1]), type_)
        assert (np.diff(s, append=0) < 0).all()
        assert info == [0] * batch

    u, alone, vh, _ = svd(device, call, type_, form, "N", values)
    require_close(alone, s, type_)
    assert (u == 1).all() & (vh == 1).all()

    values[-1, 1, 2] = np.inf
    _, s, _, info = svd(device, call, type_, form, "A", values)
    assert np.isnan(s).all(1).tolist() == info == [0] * (batch - 1) + [1]


def tridiagonal(below, on, above):
    return np.diag(below[1:], -1) + np.diag(on) + np.diag(above[:-1], 1)


@pytest.mark.parametrize("is_singular", [False, True])
def test_gtsv2(device, call, rng, type_, is_singular):
    diagonals = encoded(random(rng, type_, 3, 6) + np.c_[[0, 4, 0]], type_)
    diagonals[:, 3] *= not is_singular
    b = Matrices(device, random(rng, type_, 1, 6, 2), type_)
    call("hipsparse?gtsv2", 6, 2, *map(device.upload, diagonals), *places(b), 0)
    if is_singular:
        assert np.isnan(b.read()).all()
    else:
        require_close(tridiagonal(*diagonals) @ b.read(), b.values, type_)


def test_gtsv2_of_a_batch(device, call, rng, type_):
    *diagonals, x = (
        Matrices(device, random(rng, type_, 3, 6, 1) + it, type_) for it in (0, 4, 0, 0)
    )
    call("hipsparse?gtsv2StridedBatch", 6, *(it.address for it in (*diagonals, x)), 3, x.stride, 0)
    matrices = [tridiagonal(*(it.values[item, :, 0] for it in diagonals)) for item in range(3)]
    require_close(matrices @ x.read(), x.values, type_)


BEFORE_THE_SIZE = {
    "hipsolver?getrf": "m n A lda",
    "hipsolver?potrf": "uplo n A lda",
    "hipsolver?geqrf": "m n A lda",
    "hipsolver?orgqr": "m n k A lda tau",
    "hipsolver?ormqr": "side trans m n k A lda tau C ldc",
    "hipsolver?syevd": "jobz uplo n A lda D",
    "hipsolver?syevj": "jobz uplo n A lda W",
    "hipsolver?syevjBatched": "jobz uplo n A lda W",
    "hipsolverDn?sytrd": "uplo n A lda D E tau",
    "hipsolver?gesvd": "jobu jobv m n",
    "hipsolver?gesvdj": "jobz econ m n A lda S U ldu V ldv",
    "hipsolver?gesvdjBatched": "jobz m n A lda S U ldu V ldv",
    "hipsparse?gtsv2": "m n dl d du B ldb",
    "hipsparse?gtsv2StridedBatch": "m dl d du x batchCount batchStride",
}
"""The parameters of each query that follow the handle, as AMD's headers name them."""


def test_the_size_of_a_workspace_is_given(call, type_):
    for name, parameters in BEFORE_THE_SIZE.items():
        is_sparse = name.startswith("hipsparse")
        size = np.array([-1, -1], np.int64 if is_sparse else np.int32)
        call(name + "_bufferSize" + "Ext" * is_sparse, *[0] * len(parameters.split()), size)
        assert 0 < size[0] < 1000, name
        assert size[1] == -1, name
