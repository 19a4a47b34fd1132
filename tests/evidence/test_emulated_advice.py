"""What emulated records do to the advice."""

import pytest

from support.advice import compiled, emulated, known, names, record, session_file, wheel_set, why
from support.records import HEALTHY, matrix_of, outlook_of, stage
from wheelproof.evidence.advice import recommend
from wheelproof.pages.proof import training_note_for
from wheelproof.pages.reasons import flaws_of, reasons_for
from wheelproof.records.model import Source

SETS = [wheel_set("a"), wheel_set("b"), wheel_set("c", preferred=True), wheel_set("d")]
REPORTED = {"kind": "reported", "source": Source(credit="A. Tester")}
FAULTING = HEALTHY | {"mjx_reset": "fault"}


def advice(*records, needs=()):
    return recommend("gfx1151", matrix_of(*records).rows, SETS, needs)


def choice(*records, **options):
    found = advice(*records, **options)
    return found.best and found.best.name, [each.name for each in found.avoid]


def test_a_pass_puts_the_set_first_among_those_to_try():
    found = advice(emulated("a"), compiled("b"), record("d", {"devices": "ok"}))
    assert (found.best, names(found.to_try), found.answer.name) == (None, ["a", "d", "b", "c"], "a")
    assert why(found)["a"] == "passes 4 stages, including mjx_step, in emulation"
    begun = [record(name, {"devices": "ok"}) for name in "ad"]
    assert names(advice(*begun, emulated("a")).to_try)[:2] == ["a", "d"]


def test_opening_the_emulated_device_puts_no_set_first():
    assert names(advice(emulated("a", {"devices": "ok"}), compiled("b")).to_try)[:2] == ["b", "a"]


def test_a_set_that_has_done_mjx_on_a_gpu_stays_ahead():
    assert names(advice(emulated("a"), record("b"), needs=["ppo"]).to_try)[:2] == ["b", "a"]


@pytest.mark.parametrize("status", ["fail", "fault"])
@pytest.mark.parametrize("origin", [{}, REPORTED])
def test_a_failure_counts_until_a_gpu_passes_that_stage(status, origin):
    failing = emulated("a", HEALTHY | {"mjx_reset": status})
    (avoided,) = advice(failing).avoid
    assert reasons_for(avoided)[0].startswith(f"mjx_reset: {status} in emulation (")
    assert choice(failing, emulated("a")) == (None, ["a"])
    assert choice(failing, record("a", {"devices": "ok", "matmul": "ok"}, **origin))[1] == ["a"]
    assert choice(record("a", **origin), failing) == ("a", [])


def test_a_failure_does_not_break_a_tie_between_gpus():
    on_gpus = [record("a"), record("a", HEALTHY | {"mjx_reset": "timeout"}, machine="m2")]
    assert choice(*on_gpus, emulated("a", FAULTING, machine="m3")) == ("a", [])


@pytest.mark.parametrize("machine", ["m1", "m2"])
@pytest.mark.parametrize("later", [HEALTHY, FAULTING])
def test_a_gpus_failure_is_neither_cleared_nor_hidden(machine, later):
    on_a_gpu = record("a", HEALTHY | {"mjx_reset": "fail"})
    (avoided,) = advice(on_a_gpu, emulated("a", later, machine=machine)).avoid
    assert (avoided.row.record.kind, reasons_for(avoided)) == (
        "run",
        ["mjx_reset: fail (wrong-result)"],
    )


@pytest.mark.parametrize("machine", ["m1", "m2"])
def test_an_emulated_failure_speaks_before_a_newer_scan(machine):
    runs = [emulated("a", FAULTING), compiled("a", {"mjx_reset": "miscompile"}, machine=machine)]
    (avoided,) = advice(*runs).avoid
    assert avoided.row.record.kind == "emulated"
    assert reasons_for(avoided) == ["mjx_reset: fault in emulation (emulated-fault)"]


def test_a_failure_that_is_not_needed_is_named_as_emulated_and_earns_no_rank():
    failing = emulated("a", {"sort": "fail", "scatter_set": "fail"}, machine="m2")
    best = advice(record("a"), failing, needs=["mjx"]).best
    assert flaws_of(best)[1] == "sort: fail in emulation (wrong-result)"
    assert choice(record("a"), record("b"), failing) == ("b", [])
    found = advice(failing, emulated("b", {"matmul": "ok"}), needs=["mjx"])
    assert (names(found.to_try)[0], names(found.to_try)[-1]) == ("b", "a")
    assert why(found)["a"].startswith("scatter_set: fail in emulation")


@pytest.mark.parametrize("cause", ["not-emulated", "emulation-too-slow", "emulator-failed"])
def test_a_skip_counts_for_nothing(cause):
    assert why(advice(emulated("a", dict.fromkeys(HEALTHY, cause)))) == why(advice())
    assert why(advice(emulated("a", HEALTHY | {"sort": cause}))) == why(advice(emulated("a")))


def test_a_pass_with_a_workaround_proves_no_more_than_a_plain_one():
    cured = {name: stage(name, "fail", cure="brax-shim") for name in ("ppo", "ppo_robot")}
    found = advice(record("a"), emulated("a", cured), needs=["ppo"])
    assert (found.best, found.avoid) == (None, [])
    assert why(advice(emulated("a", cured), needs=["ppo"]))["a"].startswith(
        "passes 2 stages, including ppo_robot, in"
    )


def test_a_failure_in_training_is_no_gpus():
    records = [record("a"), emulated("a", {"ppo": "fault"})]
    assert outlook_of(*records) is None
    assert training_note_for(advice(*records).best).startswith("Training is untested")


@pytest.mark.parametrize(
    ("records", "phrases"),
    [
        ([emulated("a"), compiled("a")], ["passes 4 stages, including mjx_step, in emulation ("]),
        ([emulated("a", FAULTING), compiled("a")], ["mjx_reset: fault in emulation"]),
        ([record("a"), emulated("a", FAULTING)], ["works (20"]),
        (
            [record("a"), emulated("a", {"sort": "fail"})],
            ["partly works", "sort: fail in emulation"],
        ),
    ],
)
def test_what_sets_says(records, phrases):
    said = known(SETS[0], *records)
    for phrase, start in zip(said.split("; "), phrases, strict=True):
        assert phrase.startswith(start)


def test_recommend_gives_its_reasons(project):
    project.keep(emulated("a", FAULTING))
    project.keep(emulated("b", set=session_file(project, "b")))
    text = project.run("recommend", "--target", "gfx1151", "--details", status=0).stdout
    assert "try b\n" in text
    assert "Simulation: passes in emulation" in text
    assert "a (in emulation, no GPU" in text
    assert "mjx_reset: fault in emulation (emulated-fault)" in text
