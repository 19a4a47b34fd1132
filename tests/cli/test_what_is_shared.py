"""`submit` lists all that a push of its branch would send, and refuses what is private."""

import json
import os
import subprocess

import pytest

from support.records import record, stage
from wheelproof.cli.commands import submit
from wheelproof.cli.terminal import Terminal
from wheelproof.cli.usage.definitions import COMMANDS, build_parser
from wheelproof.errors import BadInput
from wheelproof.records import store
from wheelproof.records.checks import private_in_session
from wheelproof.sets.files import discover

pytestmark = pytest.mark.processes


def git(folder, *arguments):
    argv = ["git", "-C", folder, *arguments]
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, name, title=None):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(name)
    git(folder, "add", name)
    git(folder, "commit", "-m", title or f"Write {name}")


@pytest.fixture
def public(tmp_path, monkeypatch):
    """The project's repository. Commands run in the folder `clone` beside it."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
    monkeypatch.setenv("WHEELPROOF_ROOT", str(tmp_path / "clone"))
    git(tmp_path, "init", "--initial-branch=main", "public")
    commit(tmp_path / "public", "sessions/README")
    return tmp_path / "public"


@pytest.fixture
def clone(public, tmp_path):
    git(tmp_path, "clone", public, "clone")
    return tmp_path / "clone"


def keep(folder, **fields):
    made = record(**fields)
    path = store.record_path(folder / "results", made)
    store.write(path, made)
    return path


def run(*arguments):
    args = build_parser(COMMANDS["submit"], "submit").parse_args(map(str, arguments))
    return submit.run(args, Terminal(json=args.json))


def pushed(clone, public, capsys):
    """Submit, push to a new fork, and return the files that it gained and all that was printed."""
    run("--json")
    answer, said = capsys.readouterr()
    fork = clone.with_name("fork.git")
    git(clone, "clone", "--bare", public, fork)
    git(fork, "config", "receive.shallowUpdate", "true")
    branch = json.loads(answer)["branch"]
    git(clone, "push", fork, branch)
    sent = git(fork, "log", "--format=%s", "--name-only", f"main..{branch}")
    for line in sent.splitlines():
        assert line in said
        assert line in answer
    return sent, said


SITUATIONS = {
    "private origin": [],
    "no remote": [["remote", "remove", "origin"]],
    "unfetched upstream": [["remote", "add", "upstream", "../public"]],
    "detached": [["switch", "--detach"]],
    "earlier submission": [["switch", "--create", "results/earlier"]],
    "shallow": [["fetch", "--depth=1"]],
}


@pytest.fixture
def of_private(public, tmp_path):
    """A clone of a private copy, whose history holds a file that has since been deleted."""
    private = tmp_path / "private"
    git(tmp_path, "clone", public, private)
    commit(private, "patients.csv")
    git(private, "rm", "patients.csv")
    commit(private, "plans.txt")
    git(tmp_path, "clone", private.as_uri(), "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("situation", SITUATIONS)
def test_with_no_known_public_commit_the_history_is_listed(of_private, public, capsys, situation):
    for arguments in SITUATIONS[situation]:
        git(of_private, *arguments)
    keep(of_private)
    sent, said = pushed(of_private, public, capsys)
    assert "plans.txt" in sent
    assert "git fetch upstream" in said


@pytest.mark.parametrize("default", ["main", "master"])
def test_with_an_upstream_only_the_record_is_sent(of_private, public, capsys, default):
    git(of_private, "fetch", public, f"main:refs/remotes/upstream/{default}")
    commit(public, "since-the-fetch")
    (of_private / "staged.txt").touch()
    git(of_private, "add", "staged.txt")
    path = keep(of_private)
    sent, said = pushed(of_private, public, capsys)
    assert sent.splitlines()[2:] == [str(path.relative_to(of_private))]
    assert "plans.txt" not in said


def test_submitting_again_with_an_upstream_leaves_the_history_out(of_private, public, capsys):
    path = keep(of_private)
    run()
    capsys.readouterr()
    git(of_private, "remote", "add", "upstream", public)
    git(of_private, "fetch", "upstream")
    sent, _ = pushed(of_private, public, capsys)
    assert sent.splitlines()[2:] == [str(path.relative_to(of_private))]


def test_a_released_commit_is_known_to_be_public(clone, public, capsys, monkeypatch):
    monkeypatch.setattr("wheelproof.cli.repository.RELEASE", git(clone, "rev-parse", "HEAD"))
    keep(clone)
    assert "sessions/README" not in pushed(clone, public, capsys)[1]


@pytest.mark.parametrize("situation", [name for name in SITUATIONS if name != "shallow"])
def test_without_an_upstream_the_branch_starts_from_the_release(
    of_private, public, capsys, monkeypatch, situation
):
    monkeypatch.setattr("wheelproof.cli.repository.RELEASE", git(public, "rev-parse", "HEAD"))
    for arguments in SITUATIONS[situation]:
        git(of_private, *arguments)
    path = keep(of_private)
    sent, said = pushed(of_private, public, capsys)
    assert sent.splitlines()[2:] == [str(path.relative_to(of_private))]
    assert "plans.txt" not in said
    assert (of_private / "plans.txt").exists()


def test_a_submission_from_the_release_is_made_once_and_blocks_no_pull(clone, public, monkeypatch):
    monkeypatch.setattr("wheelproof.cli.repository.RELEASE", git(public, "rev-parse", "HEAD"))
    commit(public, "later.txt")
    git(clone, "pull")
    path = keep(clone)
    assert run() == 0
    with pytest.raises(BadInput, match="no run that is not committed"):
        run()
    git(public, "pull", "--no-rebase", clone, f"results/{path.stem}")
    git(clone, "pull", "--ff-only")
    assert git(clone, "ls-files", "results") == str(path.relative_to(clone))


@pytest.mark.parametrize(
    ("comment", "is_private"),
    [
        ('url = "https://me:hunter2@host.example/simple"', True),
        ('hf_token = "hf_abcdefghijklmnop"', True),
        ('CUSTOMER = "Jane"', True),
        ("CUSTOMER=Jane", True),
        ("export CUSTOMER=Jane", True),
        ('with envs=4 and CUSTOMER="Jane"', True),
        ("Built with AMDGPU_TARGETS=gfx1151, see https://host.example/?q=ID=1234", False),
    ],
)
def test_a_comment_is_refused_only_if_it_may_be_private(tmp_path, comment, is_private):
    text = f'# {comment}\nplatform = "cpu"\npython = "3.12"\npackages = ["jax"]\n'
    (tmp_path / "s.toml").write_text(text)
    assert bool(list(private_in_session(discover([tmp_path])["s"]))) == is_private


def test_a_variable_that_matches_a_log_by_chance_blocks_nothing(clone, monkeypatch):
    monkeypatch.setenv("JOB", "fusion_42")
    failed = stage("matmul", "fail")
    failed.attempts[0].log = "matmul-1.log"
    keep(clone, stages=[failed]).with_name("matmul-1.log").write_text("in fusion_42\n")
    assert run() == 0


def test_a_record_that_came_after_the_release_is_not_taken_for_yours(clone, public, monkeypatch):
    monkeypatch.setattr("wheelproof.cli.repository.RELEASE", git(public, "rev-parse", "HEAD"))
    keep(public)
    git(public, "add", "results")
    git(public, "commit", "-m", "Merge a result")
    git(clone, "pull")
    with pytest.raises(BadInput, match="no run that is not committed"):
        run()


def test_what_was_added_to_an_earlier_submission_is_listed(clone, public, capsys):
    git(clone, "fetch", public, "main:refs/remotes/upstream/main")
    git(clone, "switch", "--create", "results/earlier")
    commit(clone, "notes.txt", "Add a result of mine")
    keep(clone)
    assert "notes.txt" in pushed(clone, public, capsys)[0]


def test_a_hook_adds_nothing_to_the_commit(clone):
    hook = clone / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho private > notes.txt; git add notes.txt")
    hook.chmod(0o755)
    keep(clone)
    assert run() == 0
    assert git(clone, "status", "--porcelain", "results") == ""
    assert git(clone, "log", "--all", "--", "notes.txt") == ""


def test_a_folder_of_another_repository_is_refused(clone, monkeypatch):
    (clone / "vendored/sessions").mkdir(parents=True)
    monkeypatch.setenv("WHEELPROOF_ROOT", str(clone / "vendored"))
    keep(clone / "vendored")
    with pytest.raises(BadInput, match="another repository"):
        run()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"stages": {"devices": "ok", "script": "fail"}}, "your own program"),
        ({"stages": {"devices": "ok", "command": "ok"}}, "your own program"),
        ({"stages": {"install": "ok", "devices": "skipped"}}, "tested nothing"),
        ({"stages": {}}, "tested nothing"),
        ({"environment": {"HF_TOKEN": "hunter22"}}, "HF_TOKEN"),
        ({"label": "from /home/alice/thesis"}, "`label`"),
    ],
)
def test_a_record_that_is_unfit_to_share_is_refused(clone, fields, words):
    keep(clone, **fields)
    with pytest.raises(BadInput, match=words):
        run()
    assert git(clone, "branch", "--list", "results/*") == ""


def test_a_log_with_a_secret_is_refused_until_that_is_deleted(clone, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "hunter2hunter2")
    failed = stage("matmul", "fail")
    failed.attempts[0].log = "matmul-1.log"
    log = keep(clone, stages=[failed]).with_name("matmul-1.log")
    log.write_text("starting\nlogged in with hunter2hunter2\n")
    with pytest.raises(BadInput, match=r"matmul-1\.log: line 2"):
        run()
    assert "hunter2" not in str(capsys.readouterr())
    log.write_text("starting\n")
    assert run() == 0


def test_a_record_from_elsewhere_overwrites_none_in_the_clone(clone, tmp_path):
    path = keep(tmp_path / "elsewhere")
    mine = clone / path.relative_to(tmp_path / "elsewhere")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(BadInput, match="differs"):
        run(path)
    assert mine.read_text() == "mine"


def test_the_summary_names_the_machine_and_the_variables(clone, capsys):
    path = keep(clone, machine_label="node07", environment={"XLA_FLAGS": "--xla_a=1 --xla_b=2"})
    assert run("--dry-run") == 0
    said = capsys.readouterr().out
    for fact in (path.name, "node07", "XLA_FLAGS='--xla_a=1 --xla_b=2'", "before you push"):
        assert fact in said
