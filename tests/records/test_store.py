import contextlib
import json

import jsonschema
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.project import CHECKOUT
from support.records import matrix_page, record, site_page, stage
from wheelproof.cli.loading import Evidence
from wheelproof.errors import BadInput
from wheelproof.evidence.matrix import collate
from wheelproof.pages.bug_report import bug_report
from wheelproof.pages.reference import record_schema
from wheelproof.records import checks, store
from wheelproof.records.redaction import Redactor

FORMAT_1 = CHECKOUT / "tests/data/format-1.json"


def edited(project, change):
    path = project.keep(record(stages={"matmul": "fail"}))
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))
    return path


def test_a_record_of_format_1_opens_whole():
    assert json.loads(msgspec.json.encode(store.read(FORMAT_1).record)) == json.loads(
        FORMAT_1.read_text()
    )


def test_the_published_records_fit_the_schema():
    validator = jsonschema.Draft202012Validator(json.loads(record_schema()))
    paths = store.record_paths([CHECKOUT / "results"])[:50]
    assert paths
    assert [
        e.message for p in paths for e in validator.iter_errors(json.loads(p.read_text()))
    ] == []


def test_unknown_keys_a_bom_and_crlf_are_fine(project):
    path = edited(project, lambda data: data.update(later=1) or data["set"].update(later=[]))
    path.write_bytes(("\r\n" + path.read_text()).encode("utf-8-sig"))
    assert store.read(path).record.set.name == "gfx1151-a"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(format=2, stages="new"), "newer than this wheelproof"),
        (lambda data: data.update(label="x" * 1_000_000), "over the limit"),
        (lambda data: data.pop("stages"), "`stages`"),
        (lambda data: data["stages"][0].update(status="great"), "status"),
        (lambda data: data["stages"][0]["attempts"][0].update(log="../../secret.log"), "log"),
        (lambda data: data["stages"][0]["attempts"][0].update(log="/etc/x.log"), "log"),
    ],
)
def test_a_damaged_record_is_named_and_leaves_the_matrix_in_place(project, change, message):
    matrix = project.write("MATRIX.md", "the old one")
    path = edited(project, change)
    error = project.run("matrix", status=2).stderr
    assert path.name in error
    assert message in error
    assert matrix.read_text() == "the old one"


def test_a_link_cannot_lead_a_log_outside(project):
    path = edited(project, lambda data: data["stages"][0]["attempts"][0].update(log="x.log"))
    (path.parent / "x.log").symlink_to(project.write("secret", "the secret"))
    assert "leads outside" in project.run("validate", status=2).stderr
    project.run("site", status=0)
    assert "the secret" not in (project.root / "site/index.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data["stages"][0].update(status="ok"), "worst attempt is fail"),
        (lambda data: data["stages"][0].update(status="fault"), "worst attempt is fail"),
        (lambda data: data["stages"][0].update(attempts=[]), "no attempt"),
        (lambda data: data["stages"][0].update(counts={"ok": 9}), "counts"),
        (lambda data: data["host"].update(simulated=True), "simulated"),
        (lambda data: data.update(kind="reported"), "credit"),
        (lambda data: data.update(run_id="other"), "belongs at"),
    ],
)
def test_what_validate_refuses(project, change, message):
    (problem,) = checks.problems(store.read(edited(project, change)))
    assert message in problem.problem


def test_a_user_with_a_common_name_does_not_rename_sets_or_stages(monkeypatch):
    monkeypatch.setenv("LOGNAME", "sort")
    shared = Redactor().record(record("sort", [stage("sort", "fail", cause="ask sort")]))
    assert (shared.set.name, shared.stages[0].name, shared.stages[0].error) == (
        "sort",
        "sort",
        "ask <user>",
    )


def places(value, path=()):
    yield path
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value[:2])
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield from places(child, (*path, key))


SAMPLE = json.loads(FORMAT_1.read_text())
HOSTILE = [
    "<script>x</script>",
    "a|b\n# c",
    "\x1b[2J",
    "{0}",
    "```",
    "",
    "../..",
    -1,
    1e300,
    10**30,
    None,
    [],
    {},
]


@settings(max_examples=150)
@given(st.sampled_from(list(places(SAMPLE))[1:]), st.sampled_from(HOSTILE) | st.text(max_size=8))
def test_any_value_anywhere_is_refused_or_stays_text(tmp_path_factory, place, value):
    data = holder = json.loads(FORMAT_1.read_text())
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps(data))
    with contextlib.suppress(BadInput):
        stored = store.read(path)
        list(checks.problems(stored))
        evidence = Evidence([], collate([stored]))
        page = matrix_page(evidence.matrix, evidence.sets)
        html = site_page(evidence.matrix, evidence.sets)
        reports = "".join(bug_report(stored, failure, []) for failure in stored.record.failures)
        assert "<script>x" not in html + page.partition("```")[0]
        assert "\x1b" not in html + page + reports
