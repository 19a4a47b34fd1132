"""Only values that are known to matter are recorded, and no others reach a log."""

import stat

import pytest
from msgspec.structs import replace

from support.records import matrix_of, record, stage, wheel_set
from wheelproof.errors import BadInput
from wheelproof.host.model import Host
from wheelproof.records import withheld
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.resume import require_same_conditions
from wheelproof.sets import environment
from wheelproof.sets.definition import is_same_definition

IN_A_FAMILY = ["JAX_TOKENS", "JAX_API_KEYS", "AMD_AUTHORIZATION", "CUDA_CUSTOMER"]
OUTSIDE = ["HIPAA_PATIENT", "PYTHONANYWHERE_LOGIN", "LD_SDK_ID"]


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def shared(**env):
    return Redactor(env=env).record(record(set=wheel_set(env=env)))


def published(project):
    files = [path for path in (project.root / "results").rglob("*") if path.is_file()]
    return "\n".join(path.read_text() for path in files)


@pytest.mark.parametrize("name", IN_A_FAMILY + OUTSIDE)
def test_a_prefix_does_not_make_a_value_public(name):
    assert shared(**{name: "jane"}).set.env == {name: "<secret>"}


@pytest.mark.parametrize("name", OUTSIDE)
def test_a_variable_of_no_family_is_left_alone(name):
    env = {name: "1"}
    assert environment.relevant(env) == {}
    assert environment.interfering(env) == []
    assert environment.without_interference(env) == env


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("HF_TOKENS", "hf_abcdefgh,hf_ijklmnop", "hf_ijklmnop"),
        ("DB_PASSWORD", "hunter2", "hunter2"),
        ("CUSTOMER", "Jane Q. Doe", "Jane Q. Doe"),
        ("HEADER", "Bearer abcd1234", "abcd1234"),
        ("UV_DEFAULT_INDEX", "https://me@a.example/t0ken123/simple/", "t0ken123"),
    ],
)
def test_the_callers_values_are_hidden_in_what_programs_print(monkeypatch, name, value, printed):
    monkeypatch.setenv(name, value)
    assert Redactor().text(f"got /{printed}/x") == "got /<secret>/x"
    failed = replace(stage("matmul", "fail"), error=printed, stack=printed)
    (result,) = Redactor().record(record(stages=[failed])).stages
    assert (result.error, result.stack) == ("<secret>", "<secret>")


def test_ordinary_values_wreck_no_log_and_change_no_fact(monkeypatch):
    ordinary = {"TERM": "xterm-256color", "ANY_FOLDER": "/usr/bin", "QUEUE": "training"}
    ordinary |= {"UV_PYTHON": "python3.11", "JOB": "ppo_robot", "USE_KEY": "true"}
    stated = {"FLAGS": "--xla_dump_to=x", "IMAGE": "rocm/jax:v123456", "KERNEL": "7.0.0-12-generic"}
    for name, value in (ordinary | stated).items():
        monkeypatch.setenv(name, value)
    log = " ".join(ordinary.values())
    assert Redactor().text(log) == log
    monkeypatch.setenv("OUTPUT", "/usr/not/made/yet")
    monkeypatch.setenv("MIRROR", "https://mirror.example/t0ken123")
    log = "/usr/not/made/yet/a.py: mirror.example did not answer"
    assert Redactor().text(log) == log
    run = record(
        set=wheel_set(env={"XLA_FLAGS": stated["FLAGS"]}),
        image=stated["IMAGE"],
        label=stated["IMAGE"],
        host=Host(system="Linux", kernel=stated["KERNEL"]),
    )
    assert Redactor().record(run) == run


@pytest.mark.processes
def test_jaxcheck_publishes_none_of_them(project):
    env = {name: f"{name.lower()}-hunter2" for name in [*IN_A_FAMILY, *OUTSIDE, "HF_TOKENS"]}
    source = f"raise ValueError([os.environ[name] for name in {list(env)}])"
    project.guard(source, status=1, **env)
    assert "hunter2" not in published(project)
    assert "ValueError: ['<secret>'" in project.log()
    assert not project.records()[0].record.environment.keys() & OUTSIDE


@pytest.mark.processes
@pytest.mark.parametrize(
    "line",
    [
        "python fail.py --token abc",
        "python fail.py --token=abc",
        "python fail.py -pabc",
        "python fail.py abc",
        "env X=abc python fail.py",
        "sh -c 'X=abc python fail.py \"abc\";exit 1'",
    ],
)
def test_a_commands_arguments_are_shown_only_to_its_owner(project, line):
    project.write("fail.py", "import os, sys\nraise ValueError(sys.argv, os.getenv('X'))")
    project.run("check", "--platform", "cpu", "--command", line, status=1)
    (stored,) = project.records()
    text = published(project).replace(stored.record.run_id, "").replace(stored.record.machine, "")
    assert "abc" not in text.replace(project.stage("command").details.get("digest", "-"), "")
    assert project.stage("command").details["command"] == f"{line.split()[0]} <secret>"
    assert 'fail.py", line 2' in project.log("command")
    report = project.run("report", stored.path, status=0)
    assert "abc" not in report.stdout.replace(stored.record.run_id, "")
    assert line in report.stderr


def test_a_module_and_small_numbers_stay_in_a_commands_errors():
    redactor = Redactor().for_command(["python", "-m", "robots.train", "--envs", "1024", "xyz"])
    assert redactor.text("robots.train: (1024,) xyz") == "robots.train: (1024,) <secret>"


@pytest.mark.parametrize("token", ["Zk3tokenQ9xT7abcdEF", "0123456789abcdef" * 3])
def test_a_token_in_the_path_of_a_sets_index_is_hidden_and_not_shared(project, pypi, token):
    pypi.add("helper", "1")
    pypi.override = lambda path: token in path and pypi.answer(path.replace(f"/{token}", ""))
    index = f'[[index]]\nurl = "{pypi.url}{token}/"\npackages = ["helper==1"]\n'
    project.session("s", [], index)
    project.write("fail.py", "raise ValueError")
    project.run("run", "s", "--script", "fail.py", status=1)
    assert token not in published(project)
    assert token not in project.run("report", "s", status=0).stdout
    assert "holds credentials" in project.run("validate", status=2).stderr


def test_the_hashes_in_public_addresses_are_no_tokens():
    text = f"https://a.example/blob/{'ab12' * 10}/x https://a.example/ab/cd/{'ab12' * 15}/x.whl"
    assert Redactor().text(text) == text


@pytest.mark.processes
def test_only_the_same_command_is_resumed(project):
    check = ["check", "--platform", "cpu", "--command"]
    project.run(*check, "true one", status=0)
    more = ["--resume", "--repeat", "2", "--pause", "0"]
    assert "has changed" in project.run(*check, "true two", *more, status=2).text
    project.run(*check, "true one", *more, status=0)
    assert len(project.stage("command").attempts) == 2


def test_runs_that_differ_in_a_withheld_value_are_told_apart():
    first, again, other = shared(MY_TOKEN="a"), shared(MY_TOKEN="a"), shared(MY_TOKEN="b")
    assert len(matrix_of(first, again, other).rows) == 2
    session = wheel_set(env={"MY_TOKEN": "a"})
    assert is_same_definition(session, first.set)
    assert not is_same_definition(session, other.set)
    require_same_conditions(Stored("r.json", first), again)
    with pytest.raises(BadInput, match="MY_TOKEN has changed"):
        require_same_conditions(Stored("r.json", first), other)
    assert Redactor().record(first) == first


def test_nobody_else_can_test_a_guess(tmp_path, monkeypatch):
    mine = shared(MY_TOKEN="a")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "theirs"))
    assert shared(MY_TOKEN="a").set != mine.set
    assert is_same_definition(wheel_set(env={"MY_TOKEN": "a"}), mine.set)


@pytest.mark.processes
def test_the_name_of_an_environment_is_no_hash_of_a_secret(project):
    for state, value in [("a", "1234"), ("a", "1234"), ("a", "5678"), ("b", "1234")]:
        project.guard("", status=0, JAX_PIN=value, XDG_STATE_HOME=str(project.root / state))
    first, again, *others = [stored.record.set.name for stored in project.records()]
    assert first == again
    assert first not in others


def test_only_the_owner_can_read_what_is_kept(tmp_path):
    run = record(set=wheel_set(env={"MINE": "hunter2"}))
    withheld.keep(run)
    assert withheld.values_of(Redactor().record(run)) == {"MINE": "hunter2"}
    files = [path for path in (tmp_path / "state").rglob("*") if path.is_file()]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
