"""The sessions, as nox offers them."""

import json
import re
import shlex

import pytest

from support.machines import amd_gpu, put
from support.project import PYTHON
from support.wiring import LAUNCH, sets_that_ran, tiny_set

pytestmark = pytest.mark.processes


def nox(project, line, **options):
    return project.call(*LAUNCH, "nox", *shlex.split(line), **options)


@pytest.fixture
def sets(project, pypi):
    tiny_set(project, pypi, "set-0.1")
    tiny_set(project, pypi, "set-0.10")
    tiny_set(
        project, pypi, "amd-{target}", 'name = "{target}"\ntargets = ["gfx1151", "GFX1030"]', "ROCm"
    )
    for platform in ("cuda", "metal", "mps"):
        tiny_set(project, pypi, platform, platform=platform)


def test_a_faulty_file_takes_no_other_session_down(project, pypi):
    tiny_set(project, pypi, "sound")
    project.write("sessions/typo.toml", 'platfrom = "cpu"')
    project.write("sessions/odd.toml", "platform = [1]\ntarget = 2")
    project.write("sessions/garbled.toml", "[[[")
    listed = nox(project, "--list", status=0).stdout
    assert all(name in listed for name in ("sound", "typo", "garbled -> Faulty", "tests", "lint"))
    done = nox(project, f"-s typo sound --force-python {PYTHON} -- --no-gpu", status=1)
    assert "Did you mean 'platform'" in done.stderr
    assert f"* sound-{PYTHON}: success" in done.stderr
    assert sets_that_ran(project) == ["sound"]


@pytest.mark.parametrize(
    ("tag", "names"),
    [
        ("gfx1151", ["gfx1151"]),
        ("rocm", ["gfx1030", "gfx1151"]),
        ("cuda", ["cuda"]),
        ("apple", ["metal", "mps"]),
        ("cpu", ["set-0.1", "set-0.10"]),
    ],
)
def test_tags(project, sets, tag, names):
    listed = json.loads(nox(project, f"--list --json -t {tag}", status=0).stdout)
    assert [session["name"] for session in listed] == names


def listed_sets(project, line="--list", **variables):
    listing = nox(project, line, status=0, **variables).stdout
    return re.findall(r"^[*-] (\S+) \[", listing, re.MULTILINE)


def test_the_list_shows_the_sets_that_fit_this_machine(project, sets):
    assert listed_sets(project) == ["set-0.1", "set-0.10"]
    amd_gpu(project.sysroot)
    put(project.sysroot, "dev/nvidia0")
    assert listed_sets(project, "-l --no-color") == ["cuda", "gfx1151", "set-0.1", "set-0.10"]


def test_the_list_shows_other_sets_that_are_asked_for(project, sets):
    assert listed_sets(project, "-l -t gfx1030") == ["gfx1030"]
    assert "gfx1030" in listed_sets(project, "-l -k gfx1030")
    assert "gfx1030" in listed_sets(project, NOXSESSION="gfx1030")


@pytest.mark.parametrize(
    ("line", "variables", "started"),
    [
        ("-s gpu-0.10", {}, ["gpu-0.10"]),
        ("-s gpu-0.10 -t cuda", {}, ["gpu-0.10"]),
        ("-t cuda", {}, ["gpu-0.1", "gpu-0.10"]),
        ("", {"NOXSESSION": "gpu-0.1"}, ["gpu-0.1"]),
    ],
)
def test_nox_runs_just_what_was_asked_for(project, line, variables, started):
    for name in ("gpu-0.1", "gpu-0.10"):  # With no GPU, a run prints the set's name and ends.
        project.session(name, ["jax"], platform="cuda")
    assert nox(project, line, status=1, **variables).stdout.split() == started


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("-s nope", "not found: nope"),
        ("-s set-0.100", "no session is called 'set-0.100'"),
        ("-s set-0.1 set-0.100", "no session is called 'set-0.100'"),
        ("-s nope -t cpu", "no session is called 'nope'"),
        ("-s nope -k lint", "no session is called 'nope'"),
        ("-s cuda -t cpu", "leaves out"),
        ("-t cpu gfx115", "Did you mean 'gfx1151'"),
        ("-s set-0.1 --install-only", "invoke install set-0.1 --venv DIR"),
        ("-s set-0.1 -r", "fresh venv"),
        ("-s set-0.1 --reuse-venv always", "fresh venv"),
        ("-s set-0.1 --no-install", "fresh venv"),
        ("-R", "fresh venv"),
        ("-s set-0.1 --extra-python 3.13", "Use --force-python"),
        ("-s set-0.1 --force-python 3.13 -- --python=3.12", "Keep one"),
        ("-s set-0.1 --force-python pypy", "--python: 'pypy' is not of the form 3.13"),
        ("-s lint tests quick --force-python 3.13", "the project's tools"),
        ("-s lint tests quick --install-only", "would check nothing"),
    ],
)
def test_what_cannot_be_honoured_is_refused(project, sets, line, reason):
    done = nox(project, line)
    assert done.returncode != 0
    assert reason in done.stderr
    assert "success" not in done.stderr
    assert not project.records()


def test_cannot_judge_is_told_from_a_failure(project, sets):
    project.write("sessions/typo.toml", 'platfrom = "cpu"')
    said = nox(project, "-s gfx1151 typo", status=1).stderr
    assert "Session gfx1151 aborted: cannot judge" in said
    assert "* gfx1151: aborted" in said
    assert "* typo: failed" in said


def test_quick_leaves_out_wheels_and_processes(project):
    source = """
        import pytest

        def test_plain(): pass

        @pytest.mark.wheels
        def test_wheels(): assert False

        @pytest.mark.processes
        def test_processes(): assert False
    """
    path = project.write("own/test_three.py", source)
    project.write("own/pytest.ini", "[pytest]\nmarkers =\n  wheels\n  processes")
    done = project.call(*LAUNCH, "nox", "-R", "-s", "quick", "--", path, "-n", "1", status=0)
    assert "1 worker [1 item]" in done.stdout
    assert "1 passed" in done.stdout


def test_a_set_that_is_called_quick_wins(project):
    project.session("quick", ["jax"], platform="cuda")
    said = nox(project, "-s quick", status=1).stderr
    assert "no NVIDIA GPU" in said
    assert "Warning" not in said
