"""Records that the release wrote open whole."""

import json
import shutil

import pytest

from release.released import RELEASE, assert_kept, data, leaves
from wheelproof.records import checks, store

RECORDS = data("records.json")


@pytest.mark.parametrize("link", RECORDS)
def test_writing_a_record_again_loses_nothing(link, tmp_path):
    store.write(tmp_path / "again.json", store.read(RELEASE / link).record)
    assert_kept(leaves(data(link)), leaves(json.loads((tmp_path / "again.json").read_text())))


@pytest.mark.parametrize("link", RECORDS)
def test_a_records_set_keeps_its_fingerprint(link):
    assert store.read(RELEASE / link).record.set.fingerprint == RECORDS[link]["fingerprint"]


@pytest.mark.parametrize("link", [link for link in RECORDS if RECORDS[link]["valid"]])
def test_a_valid_record_stays_valid(link):
    assert list(checks.problems(store.read(RELEASE / link))) == []


def test_the_records_go_through_matrix_and_site(project):
    shutil.copytree(RELEASE / "results", project.root / "results")
    project.run("matrix", status=0)
    project.run("site", status=0)
    # A record of a user's script is read, but makes no row.
    names = {data(link)["set"]["name"] for link in RECORDS if "-env-" not in link}
    for page in ("MATRIX.md", "site/index.html"):
        text = (project.root / page).read_text()
        assert_kept(names, [name for name in names if name in text])
        assert "Op3Joystick" in text, "the benchmark is not shown"


@pytest.mark.processes
def test_jaxcheck_keeps_the_releases_lines_and_puts_them_in_its_table(project):
    released = (RELEASE / "results.jsonl").read_text()
    ledger = project.write("results/results.jsonl", released)
    project.guard("pass", status=0)
    assert ledger.read_text().startswith(released)
    table = (project.root / "results/README.md").read_text()
    assert all(f"| {json.loads(line)['label']} |" in table for line in released.splitlines())
