"""Each key of the ranking decides some case. In each, "a" must beat the preferred set "b"."""

import pytest
from msgspec.structs import replace

from support.advice import compiled, emulated, names, record, wheel_set
from support.records import HEALTHY, matrix_of, stage
from wheelproof.evidence.advice import Rank, rank_of, recommend
from wheelproof.host.model import Gpu, Host

A, B = wheel_set("a"), wheel_set("b", preferred=True)
ON_SYSTEM = wheel_set("b", packages=["jax==1", "jax-rocm7-plugin==0.11.1"], system_rocm=True)
BASICS = {"devices": "ok", "matmul": "ok"}
X, Y = "defect_skipped_loop", "defect_wrapped_square"


def having(name, *results):
    return record(name, [*(stage(*pair) for pair in HEALTHY.items()), *results])


CASES = [
    ("is_at_hand", [record(stages=BASICS, set=ON_SYSTEM)], ON_SYSTEM),
    ("works", [record("a", BASICS), emulated("b")], B),
    ("simulates", [record("a"), record("b", BASICS | {"sort": "ok", "attention": "ok"})], B),
    ("simulates", [record("a"), record("a", machine="m2"), record("b")], B),
    ("simulates", [compiled("b", {"matmul": "ok", "sort": "miscompile"})], B),
    ("flawless", [record("a"), record("b", {"mjx_step": "timeout"}), record("b")], B),
    ("flawless", [having("a", stage("sort", "ok")), having("b", stage("sort", "fail"))], B),
    ("proof", [record("a"), record("b"), emulated("a", {"ppo_robot": "ok"})], B),
    ("proof", [having("a", stage("attention", "ok")), record("b")], B),
    ("proof", [compiled("a")], B),
    ("absent_defects", [having("a", stage(X, "ok")), having("b", stage(X, "fail"))], B),
    ("absent_defects", [having("a", stage(X, "ok"), stage(Y, "fail")), record("b")], B),
    ("tie_break", [], replace(B, preferred=False, nightly=True)),
]


@pytest.mark.parametrize(("key", "records", "rival"), CASES)
def test_what_decides(key, records, rival):
    found = recommend("gfx1151", matrix_of(*records).rows, [A, rival])
    assert names(found.offered) == ["a", "b"]
    a, b = (rank_of(each, {"sort"}, None) for each in found.offered)
    assert next(name for name in Rank._fields if getattr(a, name) != getattr(b, name)) == key


def test_no_key_is_idle():
    assert {key for key, _, _ in CASES} == set(Rank._fields)


@pytest.mark.parametrize(
    ("rocm", "answer"), [(None, "a"), ("10.1.0", "a"), ("7.1.0", "a"), ("7.2.4", "b")]
)
def test_a_set_for_a_system_rocm_leads_only_where_that_fits_and_is_not_bad(rocm, answer):
    gpu = Gpu(vendor="amd", name="GPU", target="gfx1151")
    host = Host(system="Linux", system_rocm=rocm, gpus=[gpu])
    rows = matrix_of(emulated(set=ON_SYSTEM)).rows
    assert recommend("gfx1151", rows, [A, ON_SYSTEM], host=host).answer.name == answer
    assert recommend("gfx1151", [], [A, ON_SYSTEM], host=host).answer.name == "a"


@pytest.mark.parametrize(("stages", "needs"), [(HEALTHY, []), (BASICS | {"fft": "ok"}, ["fft"])])
def test_or_where_a_gpu_has_done_with_it_what_is_wanted(stages, needs):
    rows = matrix_of(record(stages=stages, set=ON_SYSTEM)).rows
    assert recommend("gfx1151", rows, [A, ON_SYSTEM], needs).best.name == "b"


def test_the_shim_costs_no_rank_since_install_applies_it():
    cured = [stage(name, "fail", cure="brax-shim") for name in ("ppo", "ppo_robot")]
    plain = [stage(name, "ok") for name in ("ppo", "ppo_robot")]
    rows = matrix_of(having("a", *plain), having("b", *cured)).rows
    assert recommend("gfx1151", rows, [A, B], ["ppo"]).best.name == "b"
