"""What records that were only compiled do to the advice."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.advice import compiled, known, names, record, session_file, wheel_set, why
from support.records import HEALTHY, matrix_of
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.summary import Standing
from wheelproof.pages.reasons import reasons_for
from wheelproof.records.model import Source
from wheelproof.sets.model import Package

SETS = [wheel_set("a"), wheel_set("b"), wheel_set("c", preferred=True)]
WITH_K = wheel_set("a", env={"K": "1"})
REPORTED = {"kind": "reported", "source": Source(credit="A. Tester")}
CROSS = {"matmul": "ok", "cross_concat": "fail"}
MJX = {"mjx_reset": "ok", "mjx_step": "ok"}


def advice(*records, needs=(), sets=SETS):
    return recommend("gfx1151", matrix_of(*records).rows, sets, needs)


def choice(*records, **options):
    found = advice(*records, **options)
    return found.best and found.best.row.name, [each.row.name for each in found.avoid]


def test_a_failure_rules_a_set_out_for_what_it_breaks():
    assert choice(compiled("a", CROSS)) == (None, ["a"])
    assert choice(compiled("a", CROSS), needs=["mjx"]) == (None, [])
    found = advice(compiled("a", CROSS | {"mjx_reset": "fail"}), needs=["mjx"])
    assert (reasons_for(found.avoid[0]), names(found.to_try)) == (
        ["mjx_reset: does not compile (crash)"],
        ["c", "b"],
    )
    failed_installs = [compiled("a", {"install": "fail"}, machine=each) for each in ("m1", "m2")]
    assert choice(*failed_installs, needs=["mjx"]) == (None, ["a"])
    assert names(advice(failed_installs[0]).to_try) == ["c", "b", "a"]


@pytest.mark.parametrize("kind", [{}, REPORTED])
def test_a_gpu_overrules_a_failure_stage_by_stage(kind):
    ran = record("a", **kind)
    failing = compiled("a", CROSS | {"mjx_reset": "fail"})
    assert choice(ran, failing, needs=["mjx"]) == ("a", [])
    assert choice(ran, failing, needs=["cross_concat"]) == (None, ["a"])
    assert reasons_for(advice(ran, failing).best) == ["cross_concat: does not compile (crash)"]
    passing = record("a", HEALTHY | {"cross_concat": "ok"}, **kind)
    assert reasons_for(advice(passing, failing).best) == []


def test_a_pass_with_something_else_overrules_nothing():
    stand_ins = record("a")
    stand_ins.stage("mjx_reset").details["meshes"] = "stand-in"
    older_wheel = record("a", packages=[Package("jax", "1", "pypi")])
    failing = compiled("a", {"mjx_reset": "fail"}, packages=[Package("jax", "2", "pypi")])
    changed = record("a", variant="K set", set=WITH_K)
    for passing in (stand_ins, older_wheel, changed, record("b")):
        assert choice(passing, failing)[1] == ["a"]


def test_only_a_later_install_overrules_one_that_failed():
    before = record("a", HEALTHY | {"install": "ok"})
    failing = compiled("a", {"install": "fail"})
    assert advice(before, failing).best.standing == Standing.DISPUTED
    assert advice(failing, record("a", HEALTHY | {"install": "ok"})).best.standing == Standing.WORKS


def test_passes_order_the_sets_to_try():
    found = advice(record("a", {"devices": "ok"}), compiled("b", set=SETS[1]))
    assert (found.best, names(found.to_try)) == (None, ["a", "b", "c"])
    assert why(found) == {
        "a": "has results on gfx1151, matmul is untested",
        "b": "compiles 2 stages with no GPU",
        "c": "untested",
    }
    assert names(advice(compiled("a", MJX | {"lu": "ok"}), compiled("c")).to_try) == ["a", "c", "b"]
    assert names(advice(compiled("a", variant="K set", set=WITH_K)).to_try) == ["c", "b", "a"]
    assert names(advice(compiled("c", CROSS), needs=["mjx"]).to_try) == ["b", "a", "c"]


def test_a_set_that_does_not_resolve_is_never_suggested():
    gone = wheel_set("c", preferred=True, does_not_resolve="its plugin was withdrawn")
    for records in ([], [compiled("c")], [record("c")]):
        found = advice(*records, sets=[SETS[0], gone])
        assert (found.best, names(found.to_try)) == (None, ["a"])
    assert known(gone) == "does not resolve: its plugin was withdrawn"


@pytest.mark.parametrize(
    ("records", "phrases"),
    [
        ([compiled("a")], ["compiles 2 stages with no GPU"]),
        ([compiled("a", CROSS)], ["cross_concat: does not compile"]),
        ([record("a"), compiled("a")], ["works"]),
        ([record("a"), compiled("a", CROSS)], ["partly works", "cross_concat: does not compile"]),
        ([record("a"), compiled("a", {"mjx_reset": "fail"})], ["works"]),
        (
            [record("a", {"link": "fail"}, kind="link-only"), compiled("a")],
            ["link: fail"],
        ),
    ],
)
def test_what_sets_says(records, phrases):
    said = known(SETS[0], *records)
    assert [phrase.partition(" (")[0] for phrase in said.split("; ")] == phrases


def test_recommend_gives_its_reasons(project):
    session = session_file(project, "b", "system_rocm = true")
    project.keep(compiled("a", CROSS | {"mjx_reset": "fail"}))
    project.keep(compiled("b", MJX, set=session))
    text = project.run(
        "recommend", "--target", "gfx1151", "--need", "mjx", "--details", status=0
    ).stdout
    assert "Simulation: not tested (it compiles)" in text
    assert "It needs a system ROCm" in text
    assert "a (compiled only, no GPU" in text
    assert "mjx_reset: does not compile (crash). A signal" in text


def any_record(make, statuses, kinds=({},)):
    """Records of a few sets and machines, in any order of age."""

    def build(name, stages, machine, variant, kind, day):
        made = make(name, stages, machine=machine, variant=variant, **kind)
        return msgspec.structs.replace(made, started=made.started.replace(year=2000 + day))

    names = st.sampled_from(["install", "matmul", "cross_concat", "mjx_reset"])
    stages = st.dictionaries(names, st.sampled_from(statuses), min_size=1)
    if make is record:
        stages = stages.map(lambda some: HEALTHY | some)
    choices = (["m1", "m2", "m3"], [None, None, "K set"], kinds, range(4))
    return st.builds(build, st.sampled_from("ab"), stages, *map(st.sampled_from, choices))


@settings(max_examples=100)
@given(
    st.lists(any_record(record, ["ok", "fault"], [{}, REPORTED]), max_size=3),
    st.lists(any_record(compiled, ["ok", "miscompile"]), max_size=3),
    st.lists(any_record(compiled, ["ok"]), min_size=1, max_size=4),
    st.sampled_from([[], ["mjx"], ["cross_concat"]]),
)
def test_passes_never_change_the_best_set_or_those_to_avoid(ran, mixed, passes, needs):
    def verdicts(*records):
        found = advice(*records, needs=needs)
        return [
            each and (each.row.anchor, reasons_for(each)) for each in (found.best, *found.avoid)
        ]

    assert verdicts(*ran, *mixed, *passes) == verdicts(*ran, *mixed)


@pytest.mark.parametrize(
    ("earlier", "is_cleared"),
    [
        ({"matmul": "timeout"}, True),
        ({"install": "fail"}, True),
        ({"matmul": "fail"}, False),
    ],
)
def test_a_later_pass_clears_only_a_timeout_or_a_failed_install(earlier, is_cleared):
    found = advice(compiled("a", earlier), compiled("a", {"install": "ok", "matmul": "ok"}))
    assert (why(found).get("a") == "compiles 1 stage with no GPU") == is_cleared


def test_a_set_that_follows_the_latest_release_is_not_suggested():
    assert names(advice(sets=[wheel_set("a"), wheel_set("z", latest=True)]).to_try) == ["a"]
