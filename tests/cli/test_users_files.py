"""No task that writes files overwrites or deletes one of the user's."""

import json

import pytest

from support.records import record


@pytest.mark.parametrize(
    ("task", "name"),
    [
        (["site", "--out", "www"], "www/index.html"),
        (["site"], "site/causes.js"),
        (["matrix"], "MATRIX.md"),
        (["docs"], "docs/troubleshooting.md"),
        (["new-session", "mine", "--like", "other"], "sessions/mine.toml"),
    ],
)
def test_a_file_of_the_same_name_is_left_alone(project, task, name):
    mine = project.write(name, "mine")
    project.run(*task, status=2)
    assert mine.read_text() == "mine"


def test_a_site_is_rebuilt_around_the_users_files(project):
    withdrawn = project.keep(record())
    mine = project.write("site/evidence/gfx1151-a/mine.log.txt", "mine")
    project.run("site", status=0)
    withdrawn.unlink()
    project.run("site", status=0)
    assert list(project.root.glob("site/**/*.txt")) == [mine]


def test_importing_again_keeps_a_record_that_was_edited(project):
    line = {"label": "cpu", "stage": "matmul", "status": "ok", "time": "2026-01-01T00:00:00"}
    lines = project.write("results.jsonl", json.dumps(line))
    for _ in range(2):
        project.run("import", lines, status=0)
    path = project.records()[0].path
    path.write_text(path.read_text().replace("Imported from", "My note. Imported from"))
    assert "differs" in project.run("import", lines, status=2).stderr
    assert "My note" in path.read_text()
