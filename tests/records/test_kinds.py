"""Records of each kind, and of kinds and platforms that only a later version knows."""

import json

import pytest

from support.records import compiled, emulated, record
from wheelproof.errors import BadInput
from wheelproof.records import checks, store
from wheelproof.records.model import Source

UNKNOWN = {
    "kind, 'predicted'": lambda data: data.update(kind="predicted"),
    "platform, 'oneapi'": lambda data: data["set"].update(platform="oneapi"),
}


def keep(results, kept, change=None):
    path = store.record_path(results, kept)
    store.write(path, kept)
    if change:
        data = json.loads(path.read_text())
        change(data)
        path.write_text(json.dumps(data))
    return path


@pytest.mark.parametrize("unknown", UNKNOWN)
def test_an_unknown_record_is_skipped_unless_it_is_asked_for(tmp_path, unknown):
    known = keep(tmp_path, record())
    later = keep(tmp_path, record(), UNKNOWN[unknown])
    skipped = []
    assert store.find([tmp_path], "gfx1151-a", skipped).path == known
    assert [error.problem for error in skipped] == [
        f"{later}: this wheelproof does not know its {unknown}"
    ]
    for wanted in (str(later), later.stem):
        with pytest.raises(store.UnknownRecord, match=unknown):
            store.find([tmp_path], wanted, [])
    known.unlink()
    with pytest.raises(BadInput, match="none of its records can be read"):
        store.find([tmp_path], "gfx1151-a", [])


@pytest.mark.parametrize("fields", [{"kind": 1}, {"set": []}, {"kind": "predicted", "format": 2}])
def test_a_damaged_record_or_a_newer_format_is_not_skipped(tmp_path, fields):
    with pytest.raises(BadInput) as raised:
        store.read(keep(tmp_path, record(), lambda data: data.update(fields)))
    assert not isinstance(raised.value, store.UnknownRecord)


def test_readers_warn_of_unknown_records_and_validate_refuses_them(project):
    project.keep(record())
    paths = {name: keep(project.root / "results", record(), UNKNOWN[name]) for name in UNKNOWN}
    readers = ["matrix", "site", "recommend --target gfx1151", "sets", "diff gfx1151-a gfx1151-a"]
    for line in [*readers, "validate"]:
        label, status = ("error", 2) if line == "validate" else ("warning", 0)
        stderr = project.run(*line.split(), status=status).stderr
        for unknown, path in paths.items():
            assert f"{label}: {path}: this wheelproof does not know its {unknown}" in stderr
    assert "gfx1151-a" in (project.root / "MATRIX.md").read_text()


def test_a_sets_name_finds_the_strongest_kind_first(tmp_path):
    in_order = [
        record(kind="reported", source=Source(credit="A. Tester")),
        compiled(),
        record(kind="bench"),
    ]
    paths = [keep(tmp_path, each) for each in in_order]
    assert store.find([tmp_path], "gfx1151-a", [], prefer_runs=False).path == paths[-1]
    for path in paths:
        assert store.find([tmp_path], "gfx1151-a", []).path == path
        path.unlink()


@pytest.mark.parametrize(
    ("checked", "messages"),
    [
        (compiled(stages={"matmul": "ok", "cross_concat": "miscompile"}), []),
        (compiled(compiled_for=None), ["compiled_for"]),
        (record(compiled_for="gfx1151"), ["compiled_for"]),
        (
            compiled(stages={"devices": "ok", "ppo": "ok"}),
            ["devices: it has to run", "ppo: it has"],
        ),
        (emulated(stages={"matmul": "ok", "sort": "fail", "mjx_reset": "fault"}), []),
        (emulated(compiled_for=None), ["compiled_for"]),
        (emulated(gpu=record().gpu), ["it names a GPU"]),
        (
            emulated(stages={"link": "ok", "sort": "timeout"}),
            ["link: it has to", "sort: with --emu"],
        ),
    ],
)
def test_what_validate_asks_of_a_compiled_or_emulated_record(tmp_path, checked, messages):
    problems = checks.problems(store.read(keep(tmp_path, checked)))
    for problem, message in zip(problems, messages, strict=True):
        assert message in problem.problem
