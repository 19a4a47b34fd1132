"""Nothing that a session file or a record says runs as a command when its recipe is pasted."""

import re
import subprocess

import pytest

from support.project import CHECKOUT
from support.records import compiled, matrix_of, record, stage, wheel_set
from wheelproof.cli.display.answer import as_json
from wheelproof.diagnosis import finding
from wheelproof.evidence.advice import recommend
from wheelproof.hunting.findings import FindingsFolder
from wheelproof.hunting.generator import generate
from wheelproof.hunting.trials import Trial
from wheelproof.pages.answer import Answer
from wheelproof.pages.bug_report import bug_report
from wheelproof.records.attempts import Verdict
from wheelproof.records.redaction import Redactor
from wheelproof.sets.files import discover
from wheelproof.sets.installing.commands import install_commands, settings
from wheelproof.sets.installing.export import as_pyproject
from wheelproof.sets.model import Index
from wheelproof.sets.validation import load

PAYLOAD = "a[$(touch RAN)]"
EVALUATED = ["OPTIND", "RANDOM", "SRANDOM", "HISTCMD", "MAILCHECK"]


def blocks(text):
    return "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))


def report_of(run):
    return bug_report(matrix_of(run).rows[0].newest, run.failures[0], [])


def in_the_advice(env):
    answer = as_json(Answer(recommend("gfx1151", [], [wheel_set(env=env)])))
    return answer["answer"]["commands"]


def in_a_report(env):
    return blocks(report_of(record(stages={"matmul": "fail"}, set=wheel_set(env=env))))


def in_a_report_of_jaxcheck(env):
    stages = {"matmul": "fail"}
    return blocks(
        report_of(record(stages=stages, set=wheel_set(env=env), existing_environment=True))
    )


def paste(text, folder):
    """Type the text into an interactive bash that has no uv, and return what XLA_FLAGS then is."""
    (folder / "bin").mkdir()
    (folder / "bin/touch").symlink_to("/usr/bin/touch")
    done = subprocess.run(
        ["/bin/bash", "--norc", "--noediting", "-i"],
        input=f'{text}\nprintf %s "$XLA_FLAGS"\n',
        env={"PATH": str(folder / "bin"), "HISTFILE": ""},
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=30,
        start_new_session=True,
        check=False,
    )
    return done.stdout


@pytest.mark.parametrize("name", EVALUATED)
@pytest.mark.parametrize("text", [in_the_advice, in_a_report, in_a_report_of_jaxcheck])
def test_bash_runs_no_value(tmp_path, text, name):
    flags = "--x='$(touch RAN)' `touch RAN` !!"
    commands = text({name: PAYLOAD, "XLA_FLAGS": flags})
    pasted_flags = paste(commands, tmp_path)
    assert not (tmp_path / "RAN").exists()
    assert pasted_flags == flags
    assert re.search(rf"^# .*\b{name}\b", commands, re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, "/opt/x") for name in ("LD_PRELOAD", "LD_AUDIT", "PATH", "PYTHONPATH", "BROWSER")],
        *[("LD_LIBRARY_PATH", value) for value in (".", "/opt/x:", "/opt/../tmp", "/tmp/x")],
        ("PYTHONWARNINGS", "all:0:antigravity.x:0:0"),
        ("HIPAA_PATIENT", "1"),
        ("HSA_TOOLS_LIB", "./x.so"),
        ("JAX_TOKENS", "hunter2"),
        ("XLA_FLAGS", "\x15touch RAN\n"),
    ],
)
def test_other_variables_are_only_named(name, value):
    odd = wheel_set(env={name: value})
    (line,) = settings(odd, linked=True)
    assert re.fullmatch(rf"# [\w ,.:]*\b{name}\b[\w ,.:]*", line)
    exported = as_pyproject(odd, [], "")
    assert name in exported
    assert f"{name}=" not in exported


def test_a_reproducer_sets_only_what_is_safe(tmp_path):
    blank = record(set=wheel_set(env={"LD_PRELOAD": "./x.so", "XLA_FLAGS": "--x"}))
    verdict = Verdict("fail", finding("wrong-result"), "wrong")
    trial = Trial(generate(0, 1), verdict)
    found = FindingsFolder(tmp_path, 0, blank, Redactor(), 60).write(1, trial, 1, confirmed=True)
    assert re.findall(r"setdefault\('(\w+)", found.reproducer.read_text()) == ["XLA_FLAGS"]


def test_every_shipped_recipe_is_whole():
    for entry in discover([CHECKOUT / "sessions"]).values():
        shipped = load(entry)
        for name in shipped.env:
            assert f"\nexport {name}=" in install_commands(shipped)


def test_a_recipe_holds_no_credentials():
    private = wheel_set(index=[Index("https://me:hunter2@a.example/?k=hunter3", ["x"])])
    assert "hunter" not in install_commands(private)
    assert "credentials" in install_commands(private)


@pytest.mark.parametrize(
    "change",
    [
        {"packages": ["--index-url=https://stranger.example/"]},
        {"python": "./stranger"},
        {"symlinks": {"../../../../stranger": "x"}},
        {"library_paths": ["../../../../stranger"]},
        {"index": [Index("https://a.example/", ["rocm[stranger"])]},
    ],
)
def test_a_set_that_breaks_the_rules_gets_no_commands(change):
    text = report_of(record(stages={"matmul": "fail"}, set=wheel_set(**change)))
    assert "stranger" not in blocks(text)
    assert "breaks the rules" in text


def test_a_name_is_never_taken_for_an_option():
    option = "--command=stranger"
    odd = compiled(stages={"matmul": "fail"}, variant="X set")
    stored = matrix_of(odd).rows[0].newest
    assert "stranger" not in blocks(bug_report(stored, stage(option, "fail"), []))
    odd.run_id = option
    assert "stranger" not in blocks(bug_report(stored, odd.failures[0], []))


def test_a_records_command_and_its_variables_are_not_to_paste():
    failed = stage("command", "fail")
    failed.details["command"] = "touch RAN"
    run = record(environment={"LD_PRELOAD": "./x.so", "JAX_TOKENS": "hunter2"})
    text = bug_report(matrix_of(run).rows[0].newest, failed, [])
    assert not re.search("touch|LD_PRELOAD", blocks(text))
    assert "hunter2" not in text


def test_validate_refuses_shell_code_in_a_variable_that_it_does_not_know(project):
    project.session("own", ["jax"], '[env]\nMY_VAR = "/data/x-1"\nXLA_FLAGS = "--a --b"')
    project.session("odd", ["jax"], f'[env]\nOPTIND = "{PAYLOAD}"')
    answer = project.json("validate", status=2)
    (problem,) = answer["problems"]
    assert "OPTIND" in problem["error"]
    assert answer["sets"] == 2


def test_report_replaces_no_link(project):
    path = project.keep(record(stages={"matmul": "fail"}))
    (project.root / "report.md").symlink_to("unmounted/notes.md")
    project.run("report", path, "--out", ".", status=2)
    assert (project.root / "report.md").is_symlink()


@pytest.mark.parametrize("name", ["BASH_ENV", "PROMPT_COMMAND"])
def test_a_set_whose_variable_a_shell_would_run_does_not_load(project, name):
    project.session("s", ["jax"], f'[env]\n{name} = "reboot"')
    assert "a shell would run" in project.run("run", "s", status=2).stderr
