import json

import pytest


def line(**fields):
    usual = {
        "label": "gfx1151 mine",
        "stage": "devices",
        "status": "ok",
        "exit_code": 0,
        "seconds": 2.5,
    }
    return json.dumps(
        usual | {"error": "", "xla_flags": "", "time": "2026-09-11T09:30:47+0000"} | fields
    )


def test_lines_become_reported_records_once(project):
    fault = line(
        stage="mjx_reset", status="fault", exit_code=None, error="Memory access fault by GPU"
    )
    lines = [line(), "", fault, line(stage="mjx_reset"), line(stage="mjx_reset", xla_flags="--a")]
    (project.root / "in.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    for _ in range(2):
        project.run("import", "in.jsonl", "--credit", "A. Tester", status=0)
    plain, flagged = sorted(
        (stored.record for stored in project.records()), key=lambda r: bool(r.variant)
    )
    assert (plain.kind, plain.source.credit, plain.set.target) == (
        "reported",
        "A. Tester",
        "gfx1151",
    )
    assert (plain.stage("mjx_reset").cause, plain.stage("mjx_reset").counts) == (
        "page-fault",
        {"fault": 1, "ok": 1},
    )
    assert flagged.set.env == {"XLA_FLAGS": "--a"}
    project.run("validate", status=0)


def test_a_file_gets_the_ids_that_the_first_release_gave_it(project):
    """Otherwise importing it again would count its results twice."""
    project.write("in.jsonl", line())
    project.run("import", "in.jsonl", "--credit", "A. Tester", status=0)
    ((_, record),) = project.records()
    # These hash the repr of `Line` and `Source`, so neither those nor their fields may be renamed.
    assert (record.run_id, record.machine) == ("20260911T093047Z-ffadcb4f", "2a52a568591d")


def test_the_gpu_is_not_guessed(project):
    project.write("in.jsonl", line(label="mine"))
    assert "does not say which GPU" in project.run("import", "in.jsonl", status=0).stdout
    assert project.records()[0].record.set.target is None


@pytest.mark.parametrize("bad", ["{", "[]", line(status="fine"), line(time="Tuesday")])
def test_a_bad_line_is_named_and_nothing_is_written(project, bad):
    project.write("in.jsonl", f"{line()}\n{bad}")
    assert "in.jsonl: line 2" in project.run("import", "in.jsonl", status=2).stderr
    assert project.records() == []


def test_a_try_with_a_workaround_stays_one(project):
    tried = line(stage="ppo", status="fault", error="HW Exception by GPU", workaround="brax-shim")
    project.write("in.jsonl", f"{line(stage='ppo', status='fail')}\n{tried}")
    project.run("import", "in.jsonl", status=0)
    stage = project.stage("ppo")
    assert (stage.status, stage.workaround_failures[0].cause) == ("fail", "gpu-hang")


def test_wrong_values_keep_their_cause(project):
    error = "the sum: 1 of 1 elements are wrong; at [] got 3.0, expected 4.0 within 0"
    project.write("in.jsonl", line(stage="defect_broadcast_sum", status="fail", error=error))
    project.run("import", "in.jsonl", "--credit", "a forum post", status=0)
    assert project.stage("defect_broadcast_sum").cause == "wrong-result"
