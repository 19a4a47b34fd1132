"""Bisect made-up versions, each with canned outcomes of its own."""

import pytest

from support.canned import CannedSource
from support.records import wheel_set
from wheelproof.backends import DEVICE
from wheelproof.investigating import bisecting
from wheelproof.investigating.candidates import Revision
from wheelproof.investigating.steps import Investigation
from wheelproof.running import pipeline
from wheelproof.running.jobs import named_jobs
from wheelproof.running.observer import Observer
from wheelproof.running.request import Options

REAL_RUN = pipeline.run


def run_canned(canned, request, observer):
    parts = {"make_launcher": lambda *_: canned, "make_machine": lambda *_: canned}
    return REAL_RUN(request, observer, **parts)


def bisect(canned, *outcomes, backend=DEVICE, repeat=1, budget=4, observer=None):
    """Bisect versions 0, 1 and so on, in each of which matmul has one of these outcomes.

    A dictionary gives outcomes by stage. `canned.launched` then has "VERSION:STAGE" for each
    process. A second call continues the search, as a new process would.
    """
    launched = []

    def run(request, observer):
        version = request.source.env["VERSION"]
        outcome = outcomes[int(version)]
        canned.outcomes = outcome if isinstance(outcome, dict) else {"matmul": outcome}
        canned.launched = []
        try:
            return run_canned(canned, request, observer)
        finally:
            launched.extend(f"{version}:{stage}" for stage in canned.launched)
            canned.launched = launched

    versions = []
    for label in map(str, range(len(outcomes))):
        versions.append(Revision(label, wheel_set(env={"VERSION": label})))
    (job,) = named_jobs(["matmul"])
    options = Options(repeat=repeat, pause=0)
    investigation = Investigation(canned.results.with_name("bisect"), observer or Observer())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "run", run)
        patch.setattr(bisecting, "FreshVenv", lambda each: CannedSource(env=each.env))
        return bisecting.Bisection(versions, job, backend, options, budget, investigation).run()
