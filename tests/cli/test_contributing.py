import pytest

from support.project import wait_until
from support.wiring import tiny_set
from wheelproof.sets.validation import find_set
from wheelproof.workspace import Workspace


def git(project, *arguments):
    return project.call("git", *arguments, status=0).stdout.strip()


@pytest.fixture
def clone(project, pypi):
    del project.env["WHEELPROOF_SYSROOT"]  # A record from a simulated machine cannot be submitted.
    project.env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    tiny_set(project, pypi, "cpu-base")
    git(project, "init", "--initial-branch=main")
    git(project, "config", "user.name", "Test")
    git(project, "config", "user.email", "test@example.org")
    git(project, "add", "sessions")
    git(project, "commit", "-m", "Start")
    return project


def contribute(project, name):
    """Return the record of a new set whose JAX is empty, so that `devices` fails and has a log."""
    project.run("new-session", name, "--like", "cpu-base", status=0)
    project.run("run", name, "--stages", "link", "devices", status=1)
    return project.records()[-1]


def test_submit_commits_only_the_session_the_record_and_its_logs(clone):
    stored = contribute(clone, "cpu-mine")
    git(clone, "add", clone.write("notes.txt", "staged, and private"))
    clone.run("submit", "--dry-run", status=0)
    assert git(clone, "branch", "--show-current") == "main"
    done = clone.run("submit", status=0)
    assert git(clone, "diff", "--name-only", "main", "HEAD").splitlines() == [
        stored.link,
        f"results/cpu-mine/{stored.record.run_id}/devices-1.log",
        "sessions/cpu-mine.toml",
    ]
    assert git(clone, "diff", "--cached", "--name-only") == "notes.txt"
    for name in git(clone, "diff", "--name-only", "main", "HEAD").splitlines():
        assert f"{name} ({(clone.root / name).stat().st_size:,} bytes)" in done.stdout
    assert f"`git show {git(clone, 'branch', '--show-current')}`" in done.stdout
    assert "no run that is not committed" in clone.run("submit", status=2).stderr


def test_a_live_run_is_not_submitted_and_a_killed_one_is_not_called_a_freeze(clone):
    script = clone.write("p.py", "import time; open('started', 'w'); time.sleep(600)")
    run = clone.start(*clone.command("run", "cpu-base", "--stages", "link", "--script", script))
    wait_until((clone.root / "started").exists)
    assert "still under way" in clone.run("submit", status=2).stderr
    assert git(clone, "branch", "--show-current") == "main"
    run.kill()
    run.wait(60)
    assert "your own program" in clone.run("submit", status=2).stderr
    assert clone.statuses() == {"install": "ok", "link": "ok", "script": "skipped"}


def test_two_contributions_merge_without_conflict(clone):
    branches = []
    for name in ("cpu-one", "cpu-two"):
        contribute(clone, name)
        branches.append(clone.json("submit", status=0)["branch"])
        git(clone, "switch", "main")
    git(clone, "merge", "--no-edit", *branches)
    assert clone.json("validate", status=0) == {"sets": 3, "records": 2, "problems": []}


def test_a_session_file_with_credentials_is_not_submitted(clone, pypi):
    index = f'[[index]]\nurl = "{pypi.url.replace("://", "://me:hunter2@")}"\npackages = ["pip"]'
    clone.session("private", ["jax", "jaxlib"], index)
    clone.run("run", "private", "--no-gpu", status=0)
    assert "credentials" in clone.run("submit", status=2).stderr
    assert git(clone, "branch", "--show-current") == "main"


def test_a_session_file_with_a_private_value_is_not_submitted(clone):
    clone.session(
        "private",
        ["jax", "jaxlib"],
        '[env]\nHF_TOKEN = "a"\nMY_DATABASE = "hunter2"\n# OLD_KEY = "b"',
    )
    clone.run("run", "private", "--no-gpu", status=0)
    refused = clone.run("submit", status=2)
    for name in ("HF_TOKEN", "MY_DATABASE", "OLD_KEY"):
        assert name in refused.stderr
    assert "hunter2" not in refused.text + clone.records()[0].path.read_text()


@pytest.mark.parametrize("branch", ["mine", "results/earlier"])
def test_private_commits_stay_out_of_the_branch(clone, branch):
    git(clone, "update-ref", "refs/remotes/origin/main", "main")
    git(clone, "switch", "--create", branch)
    stored = contribute(clone, "cpu-mine")
    git(clone, "add", clone.write("notes.txt", "private"), "sessions")
    git(clone, "commit", "-m", "Private")
    submitted = clone.json("submit", status=0)["branch"]
    assert git(clone, "log", "--format=", "--name-only", f"main..{submitted}").splitlines() == [
        stored.link,
        f"results/cpu-mine/{stored.record.run_id}/devices-1.log",
        "sessions/cpu-mine.toml",
    ]
    assert git(clone, "branch", "--show-current") == branch
    assert (clone.root / "notes.txt").read_text() == "private"


def test_new_session_copies_one_target_and_overwrites_nothing(project):
    project.copy_session("amd-onnxruntime-rocm10.0.0")
    project.run("new-session", "gfx1030-mine", "--like", "gfx942-onnxruntime-rocm10.0.0", status=0)
    copy, other = (
        find_set(Workspace(project.root), n)
        for n in ("gfx1030-mine", "gfx942-onnxruntime-rocm10.0.0")
    )
    assert (copy.target, copy.symlinks, copy.imports) == ("gfx1030", other.symlinks, other.imports)
    assert "rocm-sdk-device-gfx1030==10.0.0" in copy.index[0].packages
    project.run("new-session", "gfx1030-mine", "--like", "gfx1030-mine", status=2)
    project.run("new-session", "../outside", "--like", "gfx1030-mine", status=2)
