"""Records made up for tests. They never leave a test's own folder."""

import itertools
from datetime import UTC, datetime, timedelta
from pathlib import Path

from wheelproof.evidence.advice import recommend
from wheelproof.evidence.assessment import Assessment
from wheelproof.evidence.matrix import collate
from wheelproof.evidence.needs import Needs
from wheelproof.evidence.pooling import Pool
from wheelproof.host.model import Gpu, Host
from wheelproof.pages import markdown, site
from wheelproof.pages.answer import Answer
from wheelproof.pages.rows import RowView
from wheelproof.pages.site import LinkedFiles
from wheelproof.pages.view import View
from wheelproof.records import places
from wheelproof.records.model import SEVERITY, Attempt, Record, StageResult
from wheelproof.records.store import Stored
from wheelproof.sets.model import WheelSet

_clock = itertools.count()
HEALTHY = {"devices": "ok", "matmul": "ok", "mjx_reset": "ok", "mjx_step": "ok"}


def wheel_set(name="gfx1151-a", **fields):
    usual = {"platform": "rocm", "target": "gfx1151", "python": "3.12", "packages": ["jax==1"]}
    return WheelSet(name=name, **usual | fields)


def stage(name, status, cure=None, cause="wrong-result", tries=()):
    attempts = [Attempt(status=each) for each in tries or [status] if each != "skipped"]
    if name.startswith("defect_") and status != "ok":
        attempts = [Attempt(status=each.status, cause=cause) for each in attempts]
    if cure == "brax-shim":
        cause = "brax-needs-old-jax"
        attempts.append(Attempt(status="ok", workaround=cure))
    elif cure:  # A flag needs enough runs to rule out luck.
        attempts = attempts * 5 + [Attempt(status="ok", workaround=cure)] * 5
    cause = None if status == "ok" else cause
    return StageResult(
        name=name, status=status, cause=cause, seconds=1, error=cause, attempts=attempts
    )


def record(name="gfx1151-a", stages=HEALTHY, machine="m1", firmware="0x8b", **fields):
    """Each is newer than the one before. `stages` maps names to statuses, or lists stages."""
    tick = next(_clock)
    usual = {
        "kind": "run",
        "set": wheel_set(name),
        "gpu": Gpu(vendor="amd", name="Test GPU", target="gfx1151", mes_firmware=firmware),
        "host": Host(system="Linux", kernel="7.0"),
    }
    return Record(
        format=1,
        run_id=f"run{tick}",
        started=datetime(2026, 10, 1, tzinfo=UTC) + timedelta(minutes=tick),
        machine=machine,
        stages=[stage(*pair) for pair in stages.items()] if isinstance(stages, dict) else stages,
        **usual | fields,
    )


def compiled(name="gfx1151-a", stages=None, **fields):
    """A compile-only record. `stages` may also give "miscompile" in place of a status."""
    results = {"install": stage("install", "ok")}
    results["devices"] = stage("devices", "skipped", cause="needs-execution")
    for each, status in (stages or {"matmul": "ok", "cross_concat": "ok"}).items():
        if status == "miscompile":
            results[each] = stage(each, "fail", cause="miscompile")
            results[each].explanation = f"In {each}_fusion, an address is undefined."
        else:
            results[each] = stage(each, status, cause="crash")
    usual = {"kind": "compile-only", "gpu": None, "compiled_for": "gfx1151"}
    return record(name, list(results.values()), **usual | fields)


def emulated(name="gfx1151-a", stages=HEALTHY, **fields):
    """An emulated record. `stages` may also give the cause of a skip, or a whole result."""
    results = {}
    for each, status in ({"install": "ok", "link": "not-emulated"} | stages).items():
        if isinstance(status, StageResult):
            results[each] = status
        elif status in SEVERITY:
            cause = "emulated-fault" if status == "fault" else "wrong-result"
            results[each] = stage(each, status, cause=cause)
        else:
            results[each] = stage(each, "skipped", cause=status)
    return record_in(places.EMULATED, name, list(results.values()), **fields)


def record_in(place, name="gfx1151-a", stages=HEALTHY, **fields):
    """A record from this place, with these results whether or not it could give them."""
    usual = {
        places.GPU: {},
        places.CPU: {"set": wheel_set(name, platform="cpu", target=None), "gpu": None},
        places.EMULATED: {"kind": "emulated", "gpu": None, "compiled_for": "gfx1151"},
        places.LINKED: {"kind": "link-only", "gpu": None},
        places.COMPILED: {"kind": "compile-only", "gpu": None, "compiled_for": "gfx1151"},
    }
    return record(name, stages, **usual[place] | fields)


def matrix_of(*records):
    return collate(Stored(Path(r.set.name, f"{r.run_id}.json"), r) for r in records)


def view(matrix, sets=(), most_rows=markdown.MAX_ROWS):
    return View(matrix, sets, most_rows, markdown.MAX_MEASUREMENTS)


def matrix_page(matrix, sets=()):
    return markdown.matrix_page(view(matrix, sets))


def site_page(matrix, sets=()):
    return site.page(view(matrix, sets), None, LinkedFiles())


def table_of(matrix):
    return markdown.rows_table([RowView(row) for row in matrix.rows], "")


def shown_rows(matrix, most, sets=()):
    sections = view(matrix, sets, most).sections
    return [entry.row for section in sections for entry in section.entries]


def assess(row, needed):
    return Assessment(Pool(row.record.set, False, [row]), Needs(needed, []))


def outlook_of(*records):
    return Answer(recommend("gfx1151", matrix_of(*records).rows, [])).outlook


def cell(row, group):
    return RowView(row).cell(group)
