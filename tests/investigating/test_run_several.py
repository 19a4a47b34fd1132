"""The real command, on tiny wheels."""

import re

import pytest

from support.records import record, wheel_set
from support.wiring import tiny_set
from wheelproof.cli.commands import run
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage import COMMANDS, build_parser
from wheelproof.errors import BadInput, Interrupted

FAILS_ON_THE_OLD_SET = "import os, sys; sys.exit(os.environ['AGE'] == 'old')"


def test_all_compares_the_sets_and_resume_repeats_none(project, pypi):
    for package in ("jax", "jaxlib"):
        pypi.add(package, "1.0", {f"{package}/__init__.py": ""})
    packages = ["jax==1.0", "jaxlib==1.0"]
    for age in ("old", "new"):
        project.session(age, packages, f'[env]\nAGE = "{age}"')
    project.session("faulter", ["jax==0.9"])
    former = wheel_set("former", platform="cpu", target=None, packages=["jax==0.9"])
    project.keep(record(stages={"matmul": "fault"}, set=former, gpu=None))
    project.session("gone", packages, 'does_not_resolve = "withdrawn"')
    project.session("gpu", packages, platform="cuda")
    line = ["run", "old", "--all", "--script", project.write("p.py", FAILS_ON_THE_OLD_SET)]

    table = project.run(*line, status=1).stdout.partition("\nSet ")[2]
    assert re.search(r"^old +1 of 1 stage +script: fail", table, re.MULTILINE)
    assert re.search(r"^new +1 of 1 stage +ok +fixes script$", table, re.MULTILINE)
    assert re.search(r"^faulter +- +left out: it is known to fault", table, re.MULTILINE)
    assert "Move to new, which fixes script." in table

    answer = project.json(*line, "--resume", status=1)
    statuses = [(entry["name"], entry["status"]) for entry in answer["sets"]]
    assert statuses == [("old", "fail"), ("new", "ok")]
    assert [entry["name"] for entry in answer["left_out"]] == ["faulter", "gone"]
    assert (answer["advice"]["action"], answer["advice"]["name"]) == ("move", "new")
    assert len(project.records()) == 3

    assert "Continuing" not in project.run(*line, status=1).stdout
    assert len(project.records()) == 5


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("a b --venv x", "--venv holds one set"),
        ("a b A", "a is named twice"),
        ("a nope", "nope"),
        ("a b --resume", "nothing to resume"),
        ("--all --stages nope", "no stage is called 'nope'"),
        ("a --include-faulting", "is for --all"),
        ("a --restart", "is for a comparison"),
    ],
)
def test_bad_input_is_refused_before_any_set_runs(project, monkeypatch, line, problem):
    for name in "ab":
        project.session(name, ["jax"])
    for variable in ("WHEELPROOF_ROOT", "WHEELPROOF_SYSROOT", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, project.env[variable])
    with pytest.raises(BadInput, match=problem):
        run.run(build_parser(COMMANDS["run"], "run").parse_args(line.split()), Terminal())
    assert not project.records()


def test_a_comparison_does_not_continue_with_an_edited_program(project, pypi, monkeypatch):
    for name in "ab":
        tiny_set(project, pypi, name)
    project.write("main.py", "import lib.model")
    project.write("lib/model.py", "")
    line = ["run", "a", "b", "--script", "main.py"]

    def interrupt(*_, **__):
        raise Interrupted(2)

    with monkeypatch.context() as patch:
        patch.setattr(run, "summarise", interrupt)  # Once the first set has passed.
        with pytest.raises(Interrupted):
            project.run(*line)
    project.write("lib/model.py", "raise ValueError")
    assert "lib/model.py has changed" in project.run(*line, status=2).stderr
    sets = project.json(*line, "--restart", status=1)["sets"]
    assert [each["status"] for each in sets] == ["fail", "fail"]
