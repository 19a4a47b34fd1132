"""A run that hit a time limit far below the default says nothing against the plain set."""

from support.advice import names, session_file
from support.records import HEALTHY, cell, matrix_of, record, wheel_set
from wheelproof.evidence.advice import recommend
from wheelproof.pages.reasons import reasons_for
from wheelproof.records.model import Throughput


def cut_short(seconds=5.0, **fields):
    stages = HEALTHY | {"matmul": "timeout"}
    return record("a", stages, short_timeout=seconds, variant=f"timeout {seconds:g} s", **fields)


def test_each_short_limit_gets_a_row_and_the_plain_row_keeps_its_anchor():
    plain, *others = matrix_of(record("a"), cut_short(5.0), cut_short(0.5)).rows
    assert plain.anchor == f"a-gfx1151-run-{wheel_set('a').fingerprint}"
    assert cell(plain, "Math").tone == "ok"
    assert [row.anchor.removeprefix(plain.anchor) for row in others] == [
        "-timeout-5s",
        "-timeout-0-5s",
    ]


def test_a_short_limit_that_was_never_reached_changes_nothing():
    assert len(matrix_of(record("a"), record("a", short_timeout=5.0)).rows) == 1


def test_the_set_is_still_recommended_or_still_to_be_tried():
    advice = recommend("gfx1151", matrix_of(record("a"), cut_short()).rows, [wheel_set("a")])
    assert (advice.best.row.record.variant, advice.avoid) == (None, [])
    only = record("a", {"matmul": "timeout"}, short_timeout=5.0, variant="timeout 5 s")
    advice = recommend("gfx1151", matrix_of(only).rows, [wheel_set("a")])
    assert (advice.best, advice.avoid, names(advice.to_try)) == (None, [], ["a"])


def test_a_fault_in_the_same_run_still_counts():
    run = record(
        "a", {"matmul": "fault", "sort": "timeout"}, short_timeout=5.0, variant="timeout 5 s"
    )
    advice = recommend("gfx1151", matrix_of(run).rows, [wheel_set("a")])
    assert ([reasons_for(found) for found in advice.avoid], names(advice.to_try)) == (
        [["matmul: fault (wrong-result)"]],
        [],
    )


def test_a_benchmark_that_was_cut_short_erases_no_figure():
    work = {"workload": "step", "env": "Op3Joystick", "on": "GPU"}
    measured = record("a", kind="bench", throughput=[Throughput(median=100, **work)])
    stopped = cut_short(kind="bench", throughput=[Throughput(cause="hang", **work)])
    (measurement,) = matrix_of(measured, stopped).measurements
    assert measurement.figure.median == 100


def test_the_list_of_sets_leaves_it_out(project):
    project.keep(cut_short(set=session_file(project, "a")))
    assert project.json("sets", "a", status=0)["sets"][0]["known"].startswith("works")
