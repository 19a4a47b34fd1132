"""Whatever a record from another place claims, only a GPU's pass is taken for one."""

from pathlib import Path
from typing import get_args

import pytest

from support.records import HEALTHY, matrix_of, outlook_of, record, record_in, site_page, wheel_set
from wheelproof.cli.loading import Evidence
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.wheels import newest_passing_run
from wheelproof.pages.rows import RESULTS, results_of
from wheelproof.records.model import Kind
from wheelproof.records.places import GPU, PLACES
from wheelproof.records.store import Stored
from wheelproof.sets.model import Package

EVERYTHING = {"install": "ok", "link": "ok", **HEALTHY, "ppo": "ok", "ppo_robot": "ok"}
every_place = pytest.mark.parametrize("place", PLACES, ids=lambda place: place.name)


def test_every_kind_has_a_place_in_the_table():
    reached = {record(kind=kind).place for kind in get_args(Kind)}
    assert reached <= set(PLACES)
    assert [record_in(place).place for place in PLACES] == list(PLACES)
    assert len({place.result for place in PLACES}) == len(PLACES)


@every_place
def test_only_a_gpu_reads_passed_on_a_gpu(place):
    evidence = Evidence([], matrix_of(record_in(place, stages=EVERYTHING)))
    (row,) = evidence.matrix.rows
    assert ("Passed on a GPU" in map(RESULTS.get, results_of(row))) == (place is GPU)
    assert ('data-result="ok"' in site_page(evidence.matrix, evidence.sets)) == (place is GPU)


@every_place
@pytest.mark.parametrize("needs", [[], ["mjx"], ["ppo"]])
def test_only_a_gpu_gets_a_gpu_set_recommended(place, needs):
    rows = matrix_of(record_in(place, stages=EVERYTHING)).rows
    assert bool(recommend("gfx1151", rows, [wheel_set()], needs).best) == (place is GPU)
    assert bool(recommend("gfx1151", rows, [], needs).without_session) == (place is GPU)


@every_place
def test_only_a_gpu_lifts_the_warning_about_training(place):
    crashed = record("gfx1151-b", {"ppo_robot": "fault"})
    assert (outlook_of(crashed, record_in(place, stages=EVERYTHING)) is None) == (place is GPU)


@every_place
def test_only_a_gpu_gives_a_gpu_set_its_exact_wheels(place):
    passed = record_in(place, stages=EVERYTHING, packages=[Package("jax", "1", "pypi")])
    assert bool(newest_passing_run(wheel_set(), [Stored(Path("run.json"), passed)])) == (
        place is GPU
    )
