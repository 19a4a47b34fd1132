"""The sessions, as nox offers them."""

import json
import shlex

import pytest

from support.project import PYTHON
from support.wiring import RUN, sets_that_ran, tiny_set


def nox(project, line, **options):
    return project.call(RUN, "nox", *shlex.split(line), **options)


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
    nox(project, "-s sound -- --no-gpu", status=0)
    assert "Did you mean 'platform'" in nox(project, "-s typo", status=1).stderr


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


@pytest.mark.parametrize(
    ("line", "ran"),
    [
        ("-s set-0.10", ["set-0.10"]),
        ("-s set-0.10 -t cpu", ["set-0.10"]),
        (f"-s set-0.10 --force-python {PYTHON}", ["set-0.10"]),
        ("-t cpu", ["set-0.1", "set-0.10"]),
    ],
)
def test_nox_runs_just_what_was_asked_for(project, sets, line, ran):
    nox(project, f"{line} -- --no-gpu", status=0)
    assert sets_that_ran(project) == ran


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


def test_the_list_of_results_tells_cannot_judge_from_a_failure(project, sets):
    project.write("sessions/typo.toml", 'platfrom = "cpu"')
    listed = nox(project, "-s gfx1151 typo", status=1).stderr
    assert "* gfx1151 (cannot judge): aborted" in listed
    assert "* typo: failed" in listed
    assert "(cannot judge) aborted" in nox(project, "-s gfx1151", status=1).stderr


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
    done = project.call(RUN, "nox", "-R", "-s", "quick", "--", path, status=0)
    assert "1 passed, 2 deselected" in done.stdout


def test_a_set_that_is_called_quick_wins(project, pypi):
    tiny_set(project, pypi, "quick")
    assert "Warning" not in nox(project, "-s quick -- --no-gpu", status=0).stderr
    assert sets_that_ran(project) == ["quick"]
