"""What records that were only compiled do to the advice."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.advice import compiled, record, session_file, wheel_set
from support.records import HEALTHY, matrix_of
from wheelproof.commands.sets import _what_is_known
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.assessment import Standing
from wheelproof.records.model import Source
from wheelproof.sets.model import Package

SETS = [wheel_set("a"), wheel_set("b", system_rocm=True), wheel_set("c", preferred=True)]
WITH_K = wheel_set("a", env={"K": "1"})
REPORTED = {"kind": "reported", "source": Source(credit="A. Tester")}
CROSS = {"matmul": "ok", "cross_concat": "miscompile"}
MJX = {"mjx_reset": "ok", "mjx_step": "ok"}


def advice(*records, needs=(), sets=SETS):
    return recommend("gfx1151", matrix_of(*records).rows, sets, needs)


def choice(*records, **options):
    found = advice(*records, **options)
    return found.best and found.best.row.name, [each.row.name for each in found.avoid]


def test_a_failure_rules_a_set_out_for_what_it_breaks():
    assert choice(compiled("a", CROSS)) == (None, ["a"])
    assert choice(compiled("a", CROSS), needs=["mjx"]) == (None, [])
    found = advice(compiled("a", CROSS | {"mjx_reset": "miscompile"}), needs=["mjx"])
    assert (found.avoid[0].reasons, found.to_try) == (["mjx_reset: miscompiles"], ["c", "b"])
    failed_installs = [compiled("a", {"install": "fail"}, machine=each) for each in ("m1", "m2")]
    assert choice(*failed_installs, needs=["mjx"]) == (None, ["a"])
    assert advice(failed_installs[0]).to_try == ["c", "b", "a"]


@pytest.mark.parametrize("kind", [{}, REPORTED])
def test_a_gpu_overrules_a_failure_stage_by_stage(kind):
    ran = record("a", **kind)
    failing = compiled("a", CROSS | {"mjx_reset": "miscompile"})
    assert choice(ran, failing, needs=["mjx"]) == ("a", [])
    assert choice(ran, failing, needs=["cross_concat"]) == (None, ["a"])
    assert advice(ran, failing).best.reasons == ["cross_concat: miscompiles"]
    passing = record("a", HEALTHY | {"cross_concat": "ok"}, **kind)
    assert advice(passing, failing).best.reasons == []


def test_a_pass_with_something_else_overrules_nothing():
    stand_ins = record("a")
    stand_ins.stage("mjx_reset").details["meshes"] = "stand-in"
    older_wheel = record("a", packages=[Package("jax", "1", "pypi")])
    failing = compiled("a", {"mjx_reset": "miscompile"}, packages=[Package("jax", "2", "pypi")])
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
    assert (found.best, found.to_try) == (None, ["a", "b", "c"])
    assert found.why == {
        "a": "has results on gfx1151, matmul is untested",
        "b": "compiles 2 stages with no GPU; needs a system ROCm",
        "c": "untested",
    }
    assert advice(compiled("a", MJX), compiled("c")).to_try == ["a", "c", "b"]
    assert advice(compiled("a", variant="K set", set=WITH_K)).to_try == ["c", "b", "a"]
    assert advice(compiled("c", CROSS), needs=["mjx"]).to_try == ["b", "a", "c"]


def test_a_set_that_does_not_resolve_is_never_suggested():
    gone = wheel_set("c", preferred=True, does_not_resolve="its plugin was withdrawn")
    for records in ([], [compiled("c")], [record("c")]):
        found = advice(*records, sets=[SETS[0], gone])
        assert (found.best, found.to_try) == (None, ["a"])
    assert _what_is_known(gone, []) == "does not resolve: its plugin was withdrawn"


@pytest.mark.parametrize(
    ("records", "phrases"),
    [
        ([compiled("a")], ["compiles 2 stages"]),
        ([compiled("a", CROSS)], ["cross_concat: miscompiles"]),
        ([record("a"), compiled("a")], ["works"]),
        ([record("a"), compiled("a", CROSS)], ["works", "cross_concat: miscompiles"]),
        ([record("a"), compiled("a", {"mjx_reset": "miscompile"})], ["works"]),
        (
            [record("a", {"link": "fail"}, kind="link-only"), compiled("a")],
            ["link: fail", "compiles 2 stages"],
        ),
    ],
)
def test_what_sets_says(records, phrases):
    known = _what_is_known(SETS[0], matrix_of(*records).rows)
    assert [phrase.partition(" (")[0] for phrase in known.split("; ")] == phrases


def test_recommend_gives_its_reasons(project):
    session = session_file(project, "b", "system_rocm = true")
    project.keep(compiled("a", CROSS | {"mjx_reset": "miscompile"}))
    project.keep(compiled("b", MJX, set=session))
    text = project.run("recommend", "--target", "gfx1151", "--need", "mjx", status=0).stdout
    assert "compiles 2 stages, including mjx_step, with no GPU; needs a system ROCm" in text
    assert "a (compiled only, no GPU" in text
    assert "mjx_reset: miscompiles. In mjx_reset_fusion" in text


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
        return [each and (each.row.anchor, each.reasons) for each in (found.best, *found.avoid)]

    assert verdicts(*ran, *mixed, *passes) == verdicts(*ran, *mixed)


@pytest.mark.parametrize(
    ("earlier", "is_cleared"),
    [
        ({"matmul": "timeout"}, True),
        ({"install": "fail"}, False),
        ({"matmul": "miscompile"}, False),
    ],
)
def test_a_later_pass_clears_only_a_timeout(earlier, is_cleared):
    found = advice(compiled("a", earlier), compiled("a", {"install": "ok", "matmul": "ok"}))
    assert found.why.get("a", "").startswith("compiles") == is_cleared


def test_a_set_that_follows_the_latest_release_is_not_suggested():
    assert advice(sets=[wheel_set("a"), wheel_set("z", latest=True)]).to_try == ["a"]
