"""What `install` leaves when it is stopped, killed or run twice, and the status that it gives."""

import os
import re
import shutil
import signal
import threading

import pytest

from support.machines import GIB, amd_gpu
from support.project import CHECKOUT, wait_until
from wheelproof.sets.installing import contents
from wheelproof.sets.installing.contents import read_manifest

INSTALL = ["install", "s", "--venv", "v"]
USERS = ["notes.txt", ".gitignore", "bin/train.sh", "lib/data/weights"]
SCRIPT = {"tool-1.data/scripts/tool": "#!python\nimport sys; print(sys.prefix)\n"}


@pytest.fixture
def downloading(project, pypi, indexes):
    """An install that is in the middle of its last download, and the event that lets it go on."""
    reached, go_on = threading.Event(), threading.Event()

    def stall(path):
        if path.startswith("/pip") and not reached.is_set():
            reached.set()
            go_on.wait(60)

    pypi.halfway = stall
    process = project.start(*project.command(*INSTALL))
    assert reached.wait(60)
    yield process, go_on
    go_on.set()


def has_users_files(project):
    return all((project.root / "v" / name).read_text() == "mine" for name in USERS)


def is_whole(venv):
    return read_manifest(venv, "").files == contents.digests(venv)


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_install_keeps_the_users_files_and_runs_again(project, downloading, signum):
    process, _ = downloading
    for name in USERS:
        project.write(f"v/{name}", "mine")
    process.send_signal(signum)
    process.wait(60)
    assert has_users_files(project)
    assert not (project.root / "v/bin/python").exists()
    assert bool(list(project.root.glob("v/**/helper.py"))) == (signum == signal.SIGKILL)
    project.run(*INSTALL, status=0)
    assert has_users_files(project)
    vouched_for = read_manifest(project.root / "v", "").files
    assert contents.digests(project.root / "v").keys() - vouched_for == set(USERS[2:])
    project.call("v/bin/python", "-c", "import helper", status=0)


def test_a_second_install_is_refused_and_harms_neither(project, downloading):
    first, go_on = downloading
    assert "another install is building" in project.run(*INSTALL, status=2).stderr
    go_on.set()
    assert first.wait(60) == 0
    assert is_whole(project.root / "v")
    assert not list(project.root.glob("v/.wheelproof*"))


def test_a_file_of_the_users_with_a_name_that_the_venv_needs_stays(project, downloading):
    process, go_on = downloading
    mine = project.write("v/bin/activate", "mine")
    go_on.set()
    assert "bin/activate" in process.communicate(timeout=60)[1]
    assert (process.returncode, mine.read_text()) == (2, "mine")
    assert not (project.root / "v/pyvenv.cfg").exists()


def test_a_failed_install_removes_only_the_folders_that_it_made(project, indexes):
    indexes(packages=["helper==9"])
    (project.root / "empty").mkdir()
    for folder in ("empty", "empty/new/v"):
        assert project.run("install", "s", "--venv", folder).returncode in (1, 3)
        assert list((project.root / "empty").iterdir()) == []


def test_an_install_that_is_killed_in_its_check_runs_again(project, pypi, indexes):
    started = project.root / "started"
    source = f"import os, time\nif not os.path.exists({str(started)!r}):\n"
    source += f"    open({str(started)!r}, 'w'); time.sleep(60)\nraise RuntimeError('broken')"
    pypi.add("slow", "1", {"jax.py": source})
    indexes(packages=["slow"])
    process = project.start(*project.command(*INSTALL))
    wait_until(started.exists)
    process.kill()
    process.wait(60)
    assert "exists already" in project.run(*INSTALL, "--plain", status=2).stderr
    indexes(packages=["slow", "helper"])
    assert "before its session file changed" in project.run(*INSTALL, status=2).stderr
    indexes(packages=["slow"])
    answer = project.json(*INSTALL, status=1)
    assert [stage["name"] for stage in answer["check"]["failures"]] == ["devices"]
    assert is_whole(project.root / "v")


def test_the_venv_names_its_own_folder(project, pypi, indexes):
    pypi.add("tool", "1", SCRIPT)
    indexes(packages=["tool"])
    venv = project.root / "it's mine"
    done = project.run("install", "s", "--venv", venv, status=0)
    show = '. "$0/bin/activate"; echo "$VIRTUAL_ENV"; echo "$PS1"; tool'
    folder, prompt, prefix = project.call("sh", "-ec", show, venv, status=0).stdout.splitlines()
    assert (folder, prefix, prompt.startswith("(it's mine)")) == (str(venv), str(venv), True)
    assert read_manifest(venv, "").unlike_their_wheels == []
    defaults = next(venv.glob("lib/*/site-packages/wheelproof_defaults.py")).read_text()
    assert "mine/lib/" in defaults
    assert ".wheelproof" not in defaults + done.text


@pytest.mark.parametrize(
    ("machine", "status", "words"),
    [
        (lambda root: None, 1, "devices failed"),
        (lambda root: (root / "dev/kfd").unlink(), 3, "may not open"),
        (lambda root: amd_gpu(root, used=96 * GIB), 3, "other programs hold"),
        (lambda root: amd_gpu(root, 110000), 0, "not checked"),
        (lambda root: shutil.rmtree(root / "sys"), 0, "not checked"),
    ],
    ids=["bad wheels", "no permission", "no memory", "another GPU", "no GPU"],
)
def test_the_status_tells_of_the_check(project, pypi, indexes, machine, status, words):
    pypi.add("broken", "1", {"jax.py": "raise RuntimeError('broken')"})
    indexes(packages=["broken"])
    machine(project.sysroot)
    done = project.run(*INSTALL, "--json", status=status)
    assert words in done.stderr
    assert '"passed": false' in done.stdout
    assert is_whole(project.root / "v")


def test_slurm_tests_a_set_that_the_login_node_could_not_check(project, indexes):
    (project.sysroot / "dev/kfd").unlink()
    project.write("bin/sbatch", '#!/bin/sh\necho "sets: $6"').chmod(0o755)
    path = f"{project.root / 'bin'}:{os.environ['PATH']}"
    done = project.call(CHECKOUT / "examples/slurm/submit.sh", "f", "s", "x", status=0, PATH=path)
    assert "sets: s\n" in done.stdout
    assert "Leaving out x" in done.stderr


def test_the_documented_exports_overwrite_nothing(project, indexes):
    section = (CHECKOUT / "docs/install.md").read_text().partition("## Your own project")[2]
    lines = section.split("```sh\n")[2].split("```")[0].replace("gfx1151-jax0.11.1", "s")
    (project.root / "scripts").symlink_to(CHECKOUT / "scripts")
    own = [
        project.write(name, "mine")
        for name in ("pyproject.toml", "requirements.txt", "pylock.toml")
    ]
    project.call("bash", "-c", lines, status=0)
    exported = [project.root / name for name in re.findall(r"> (\S+)", lines)]
    assert ["helper" in path.read_text() for path in exported] == [True, True, True]
    for path in exported:
        path.write_text("mine")
    project.call("bash", "-c", lines)
    assert {path.read_text() for path in own + exported} == {"mine"}
