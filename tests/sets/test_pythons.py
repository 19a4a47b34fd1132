"""Finding a Python where pyenv's shims are on PATH."""

import sys

import pytest

from support.project import PYTHON
from wheelproof.sets.pythons import find_python

pytestmark = pytest.mark.processes


def test_pyenvs_active_version_is_found_without_starting_a_shim(tmp_path, monkeypatch):
    for version in (f"{PYTHON}.1", f"{PYTHON}.2"):
        folder = tmp_path / "versions" / version / "bin"
        folder.mkdir(parents=True)
        (folder / "python").symlink_to(sys._base_executable)
    shim = tmp_path / "shims/python"
    shim.parent.mkdir()
    shim.write_text(f"#!/bin/sh\n: > '{tmp_path}/started'\nexit 127\n")
    shim.chmod(0o755)
    (tmp_path / "version").write_text(f"{PYTHON}.1\n")
    monkeypatch.delenv("PYENV_VERSION", raising=False)
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", str(shim.parent))
    monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(tmp_path / "none"))
    assert find_python(PYTHON) == tmp_path / f"versions/{PYTHON}.1/bin/python"
    assert not (tmp_path / "started").exists()
