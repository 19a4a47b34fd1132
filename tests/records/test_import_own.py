"""`import` takes wheelproof's own records."""

import json

import pytest
from msgspec.structs import replace

from support.records import record, wheel_set
from wheelproof.errors import BadInput
from wheelproof.host.model import Host
from wheelproof.records import importing, live, store


def on_a_node(folder, name="as mailed.json", log=None, **fields):
    """Write a failed run with its log, and return the record's path."""
    failed = record(stages={"matmul": "fail"}, **fields)
    failed.stage("matmul").attempts[0].log = log or f"{failed.run_id}/matmul-1.log"
    store.write(folder / name, failed)
    (folder / failed.run_id).mkdir()
    (folder / failed.run_id / "matmul-1.log").write_text("last words")
    return folder / name


def test_a_folder_is_taken_in_once_and_a_damaged_record_holds_up_no_other(project):
    folder = project.root / "job/results/gfx1151-a"
    sound = on_a_node(folder, machine_label="node07")
    (folder / "cut.json").write_text(sound.read_text()[:200])
    done = project.run("import", "job", "--json", status=2)
    assert "cut.json: damaged record" in json.loads(done.stdout)["problems"][0]["error"]
    assert "is there already" in project.run("import", sound, status=0).stdout
    assert [stored.record for stored in project.records()] == [store.read(sound).record]
    assert project.log("matmul") == "last words"
    assert "taken as they are" in project.run("import", sound, "--credit", "X", status=2).stderr
    project.run("validate", status=0)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"set": wheel_set("../outside")}, "cannot be the name of a file"),
        ({"host": Host(system="Linux", simulated=True)}, "mailed.json: it was made on a simulated"),
        ({"log": "another-run/matmul-1.log"}, "not in that run's own folder"),
    ],
)
def test_an_unsound_record_writes_nothing(tmp_path, fields, problem):
    source = on_a_node(tmp_path / "node", **fields)
    with pytest.raises(BadInput, match=problem):
        importing.copy_record(source, tmp_path / "results")
    assert [path.name for path in tmp_path.iterdir()] == ["node"]


def test_a_record_needs_its_logs_and_its_run_to_have_ended(tmp_path):
    source = on_a_node(tmp_path)
    next(tmp_path.glob("*/*.log")).unlink()
    with pytest.raises(BadInput, match=r"matmul-1\.log is missing"):
        importing.copy_record(source, tmp_path / "results")
    with live.Marker(*store.read(source)), pytest.raises(BadInput, match="still under way"):
        importing.copy_record(source, tmp_path / "results")


def test_a_different_record_or_log_is_never_overwritten(tmp_path):
    source = on_a_node(tmp_path / "node")
    path, _ = importing.copy_record(source, tmp_path / "results")
    original = store.read(source).record
    next(source.parent.glob("*/*.log")).write_text("other words")
    with pytest.raises(BadInput, match=r"matmul-1\.log exists already, and differs"):
        importing.copy_record(source, tmp_path / "results")
    store.write(source, replace(original, stages=[]))
    with pytest.raises(BadInput, match=r"\.json exists already, and differs"):
        importing.copy_record(source, tmp_path / "results")
    assert store.read(path).record == original
    assert (path.with_suffix("") / "matmul-1.log").read_text() == "last words"
