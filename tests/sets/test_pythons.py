"""A set is judged on the Python that it names, or not at all."""

import json
import sys
import venv

import pytest

from support.project import PYTHON
from wheelproof.errors import CannotJudge
from wheelproof.sets.pythons import find_python, installed_minor_versions
from wheelproof.sets.uv import run_uv

pytestmark = pytest.mark.processes

# Runs uv's own query on a real Python, and changes the answer.
DISGUISE = """#!{python} -I
import json, subprocess, sys
answer = json.loads(subprocess.check_output([sys.executable, *sys.argv[1:]]))
changes = json.loads({changes!r})
answer["markers"].update(changes.pop("markers"))
print(json.dumps(answer | changes | {{"sys_executable": __file__}}))
"""


@pytest.fixture(autouse=True)
def no_pythons(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(tmp_path / "downloads"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def real_python(path):
    path.parent.mkdir(parents=True)
    path.symlink_to(sys._base_executable)
    return path


def python_314(path, implementation="cpython", gil_disabled=False):
    markers = {"python_version": "3.14", "python_full_version": "3.14.0"}
    markers |= {"implementation_name": implementation, "implementation_version": "3.14.0"}
    changes = json.dumps({"markers": markers, "gil_disabled": gil_disabled})
    return program(path, DISGUISE.format(python=sys._base_executable, changes=changes))


def test_pyenvs_newest_is_found_without_starting_a_shim(tmp_path, monkeypatch):
    real_python(tmp_path / f"versions/{PYTHON}.9/bin/python")
    newest = real_python(tmp_path / f"versions/{PYTHON}.10/bin/python")
    program(tmp_path / "shims/python", f"#!/bin/sh\n: > '{tmp_path}/started'\nexit 127\n")
    monkeypatch.setenv("PATH", str(tmp_path / "shims"))
    assert find_python(PYTHON) == newest
    assert not (tmp_path / "started").exists()


def test_a_python_that_uv_has_downloaded_is_found(tmp_path):
    listing = run_uv("python", "list", "--only-downloads", "--output-format=json", PYTHON).log
    key = json.loads(listing)[0]["key"]
    downloaded = real_python(tmp_path / f"downloads/{key}/bin/python{PYTHON}")
    assert find_python(PYTHON) == downloaded


def test_a_python_is_not_taken_for_what_its_name_says(tmp_path):
    real_python(tmp_path / "versions/3.77.1/bin/python3.77")
    with pytest.raises(CannotJudge, match=r"Python 3\.77 is not installed"):
        find_python("3.77")


def test_an_active_venv_and_a_version_file_do_not_count(tmp_path, monkeypatch):
    system = real_python(tmp_path / "bin/python3")
    venv.create(tmp_path / ".venv", symlinks=True)
    (tmp_path / ".python-version").write_text("3.77\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_PYTHON", "3.77")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / ".venv"))
    monkeypatch.setenv("PATH", f"{tmp_path}/.venv/bin:{tmp_path}/bin")
    assert find_python(PYTHON) == system


@pytest.mark.parametrize("kind", [{"gil_disabled": True}, {"implementation": "pypy"}])
def test_another_kind_of_python_that_comes_first_is_passed_over(tmp_path, kind):
    python_314(tmp_path / "bin/python3.14", **kind)
    usual = python_314(tmp_path / "versions/3.14.0/bin/python3.14")
    assert find_python("3.14") == usual


def test_a_free_threaded_python_is_taken_when_it_is_named(tmp_path):
    python_314(tmp_path / "bin/python3.14")
    free = python_314(tmp_path / "versions/3.14.0t/bin/python3.14", gil_disabled=True)
    assert find_python("3.14t") == free


def test_the_doctor_lists_those_of_the_system_of_pyenv_and_of_uv(tmp_path):
    program(tmp_path / "bin/python3.11", "")
    program(tmp_path / "versions/3.12.1/bin/python3.12", "")
    program(tmp_path / "downloads/cpython-3.13.0-linux-x86_64-gnu/bin/python3.13", "")
    assert installed_minor_versions() == {11, 12, 13}
