import pytest

from support.records import compiled, record
from wheelproof.cli.commands.diff import changed_results, stages_in_words
from wheelproof.evidence.diff import Diff

BEFORE = {"matmul": "ok", "cross_concat": "miscompile", "sort": "skipped"}


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        (BEFORE, []),
        (BEFORE | {"sort": "fail", "fft": "fail"}, []),
        (BEFORE | {"cross_concat": "ok"}, ["cross_concat: may miscompile in A, compiles in B"]),
        (
            BEFORE | {"cross_concat": "fail"},
            ["cross_concat: may miscompile in A, does not compile (crash) in B"],
        ),
        (BEFORE | {"matmul": "skipped"}, ["matmul: compiles in A, skipped (crash) in B"]),
        ({"cross_concat": "miscompile"}, ["matmul: compiles in A, not run in B"]),
    ],
)
def test_a_change_is_to_a_stage_that_the_first_record_ran(after, lines):
    assert changed_results(Diff(compiled(stages=BEFORE), compiled(stages=after))) == lines


def test_a_run_is_told_from_compiling():
    found = Diff(record(), compiled())
    assert found.changes_in(stages_in_words)["matmul"] == ("ok", "compiles")
    assert found.host["Compiled for"] == (None, "gfx1151")


def test_only_check_fails_on_a_change(project):
    a, b = project.keep(compiled(stages=BEFORE)), project.keep(compiled())
    project.run("diff", a, b, status=0)
    project.run("diff", "--check", a, a, status=0)
    line = "cross_concat: may miscompile in A, compiles in B"
    assert f"Changed: {line}" in project.run("diff", "--check", a, b, status=1).stdout
    assert project.json("diff", "--check", a, b, status=1)["changed"] == [line]
