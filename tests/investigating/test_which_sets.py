"""What --all leaves out, what it takes for the baseline, and how much `sets` says was tested."""

import re
from pathlib import Path

import pytest

from support.canned import COMPILED
from support.records import compiled, matrix_of, record, wheel_set
from wheelproof.backends import DEVICE
from wheelproof.cli.commands.sets import _how_much_was_tested
from wheelproof.cli.risks import danger_in
from wheelproof.evidence.advice import recommend
from wheelproof.evidence.pooling import Pool
from wheelproof.host.model import Host
from wheelproof.investigating.choice import choose_baseline, reason_it_cannot_run
from wheelproof.records.store import Stored
from wheelproof.running.jobs import suite_jobs
from wheelproof.running.request import Request
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.sets.venv import Venv
from wheelproof.stages import JAX

SETS = [wheel_set(name, packages=[f"jax=={number}"]) for number, name in enumerate("abc")]
DEFECT = suite_jobs("defects", JAX)[-1].name


def request(suite="quick", backend=DEVICE):
    return Request(
        source=FreshVenv(SETS[0]), backend=backend, jobs=suite_jobs(suite, JAX), results=Path()
    )


def test_a_set_that_cannot_run_here_is_left_out():
    host = Host(system="Linux", kernel="7.0")
    needs_rocm = wheel_set(system_rocm=True)
    assert "it uses the system's ROCm" in reason_it_cannot_run(needs_rocm, DEVICE, host)
    assert reason_it_cannot_run(needs_rocm, COMPILED, host) is None
    assert "withdrawn" in reason_it_cannot_run(
        wheel_set(does_not_resolve="withdrawn"), DEVICE, host
    )
    assert reason_it_cannot_run(wheel_set(), DEVICE, host) is None


@pytest.mark.parametrize(
    ("stages", "asked", "danger"),
    [
        ({"mjx_step": "fault"}, request(), "is known to fault the GPU, in mjx_step"),
        ({"mjx_step": "incomplete"}, request(), "is known to take a machine down, in mjx_step"),
        ({"mjx_step": "fail"}, request(), None),
        ({"mjx_step": "fault"}, request(backend=COMPILED), None),
        ({"script": "fault"}, request(), None),
        ({DEFECT: "fault"}, request(), None),
        ({DEFECT: "fault"}, request("full"), f"is known to fault the GPU, in {DEFECT}"),
    ],
)
def test_what_makes_a_set_dangerous(stages, asked, danger):
    records = [Stored(Path(), each) for each in (record("a"), record("a", stages))]
    assert danger_in(asked, wheel_set(), records) == danger


@pytest.mark.parametrize(
    ("jax", "left_out", "baseline", "reason"),
    [
        (None, [], "b", "it is the recommended set"),
        ("0", [], "a", "the active venv holds it"),
        ("7", [], "b", "the active venv holds none of the sets"),
        ("0", ["a"], "b", "a, which the active venv holds, is left out"),
        (None, ["b", "c"], "a", "it is the most promising set"),
    ],
)
def test_the_baseline(jax, left_out, baseline, reason):
    sets = [wheel_set("latest", packages=["jax"], latest=True), *SETS]
    venv = jax and Venv(Path("python"), "3.12.0", [], frozenset(), {"jax": jax})
    advice = recommend("gfx1151", matrix_of(record("b")).rows, sets)
    name, why = choose_baseline(sets, left_out, venv, advice)
    assert name == baseline
    assert why.endswith(reason)


def test_sets_says_how_much_was_tested():
    two = record("a", {"install": "ok", "devices": "ok", "matmul": "ok", DEFECT: "ok"})
    own = [Pool(each.set, True, matrix_of(each).rows) for each in (two, record("b"), compiled("c"))]
    few, more, none = map(_how_much_was_tested, own)
    assert re.fullmatch(r"2 of \d\d stages", few)
    assert more == few.replace("2", "4", 1)
    assert none == ""
