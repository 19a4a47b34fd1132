"""A fresh venv gets the bytecode that its stages import, and no more."""

import subprocess
import sys

import pytest

from wheelproof.sets.bytecode import compile_imports

pytestmark = pytest.mark.processes

FILES = {
    "lib/__init__.py": "import os, helper as h, broken\nif True:\n    from . import core\n",
    "lib/core.py": "from lib.deep.leaf import (\n    a,  # one, unused\n)\nraise SystemExit\n",
    "lib/deep/__init__.py": "",
    "lib/deep/leaf.py": "from ..cycle import *\ndef late():\n    import optional\n",
    "lib/cycle.py": "import lib.core\n",
    "lib/unused.py": "",
    "helper.py": "",
    "broken.py": "def (",
    "optional.py": "",
    "start.pth": "import optional\n",
}
COMPILED = {"__init__", "core", "leaf", "cycle", "helper"}


def compiled(folder):
    return {path.name.partition(".")[0] for path in folder.rglob("*.pyc")}


def test_imports_are_followed_and_nothing_is_run(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    site_packages = next(tmp_path.glob("lib/python*/site-packages"))
    for name, text in FILES.items():
        (site_packages / name).parent.mkdir(exist_ok=True)
        (site_packages / name).write_text(text)
    compile_imports(tmp_path, ["lib", "not_installed"], lambda phase: None)
    assert compiled(site_packages) == COMPILED


def test_a_session_compiles_what_its_stages_import_and_leaves_uvs_cache_alone(project, pypi):
    report = """
        import pathlib
        folder = pathlib.Path(__file__).parent
        raise ImportError(sorted(path.name.partition(".")[0] for path in folder.rglob("*.pyc")))
        import jax.later
    """
    source = "\n".join(line.strip() for line in report.splitlines())
    pypi.add("jax", "1", {"jax/__init__.py": source, "jax/later.py": "", "jax/unused.py": ""})
    project.session("s", ["jax"])
    cache = project.root / "uv"
    project.run("run", "s", "--stages", "devices", status=1, UV_CACHE_DIR=str(cache))
    assert "['__init__', 'later']" in project.stage("devices").error
    assert list(cache.rglob("later.py"))
    assert not list(cache.rglob("later.*.pyc"))
