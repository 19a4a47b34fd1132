"""A fresh venv gets the bytecode that its stages import, and no more."""

import subprocess
import venv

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


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "wheelproof").mkdir()
    return tmp_path / "wheelproof/bytecode"


def compiled_venv(folder, files):
    """Make a venv of these files, compile what `lib` imports, and return its site-packages."""
    venv.create(folder, symlinks=True)
    site_packages = next(folder.glob("lib/python*/site-packages"))
    for name, text in files.items():
        (site_packages / name).parent.mkdir(exist_ok=True)
        (site_packages / name).write_text(text)
    compile_imports(folder, ["lib", "not_installed"], lambda phase: None)
    return site_packages


def test_imports_are_followed_and_nothing_is_run(tmp_path, cache):
    assert compiled(compiled_venv(tmp_path / "venv", FILES)) == COMPILED


def test_kept_code_serves_only_the_same_source_and_only_while_it_is_whole(tmp_path, cache):
    def output(name, word):
        source = f"def f(): return '{word}'\nprint(f(), f.__code__.co_filename == __file__)"
        assert compiled(compiled_venv(tmp_path / name, {"lib.py": source})) == {"lib"}
        command = [tmp_path / name / "bin/python", "-I", "-c", "import lib"]
        return subprocess.check_output(command, text=True)

    assert output("first", "old") == "old True\n"
    (entry,) = cache.iterdir()
    written = entry.stat().st_mtime_ns
    assert output("again", "old") == "old True\n"
    assert entry.stat().st_mtime_ns == written
    assert output("changed", "new") == "new True\n"
    entry.write_bytes(entry.read_bytes().replace(b"old", b"bad"))
    assert output("damaged", "old") == "old True\n"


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
