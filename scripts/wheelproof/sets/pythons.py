"""Have uv find the Python that a set names."""

import os
import re
from pathlib import Path

from wheelproof.errors import CannotJudge
from wheelproof.sets.uv import run_uv
from wheelproof.text import natural
from wheelproof.workspace import home


def find_python(version: str) -> Path:
    """Return a CPython such as "3.12" or "3.13t", which uv downloads if the machine has none."""
    # Asked for a bare version, uv would also take PyPy, and from 3.14 on a free-threaded build.
    request = f"cpython@{version}" if version.endswith("t") else f"cpython@{version}+gil"
    find = ["python", "find", "--system", "--no-project", request]
    env = {"PATH": os.pathsep.join(map(str, _search_path()))}
    outcome = run_uv(*find, env=env, timeout=60)
    if outcome.exit_code != 0:
        run_uv("python", "install", "--no-bin", version, timeout=600)
        outcome = run_uv(*find, env=env, timeout=60)
    if outcome.exit_code != 0:
        raise CannotJudge(
            f"Python {version} is not installed, and uv could not download it",
            f"Install it (`uv python install {version}`, `pyenv install {version}` or your "
            "system's packages), or test with one that you have: --python VERSION.",
        )
    return Path(outcome.log.splitlines()[-1])


def installed_minor_versions() -> set[int]:
    """Return the 12 of each Python 3.12, by file names: starting each one would take too long."""
    downloads = Path(run_uv("python", "dir", timeout=60).log.strip())
    minors = set()
    for folder in [*_search_path(), *downloads.glob("cpython-*/bin")]:
        for python in folder.glob("python3.*"):
            if match := re.match(r"python3\.(\d+)", python.name):
                minors.add(int(match[1]))
    return minors


def _search_path() -> list[Path]:
    """Return PATH without pyenv's shims, and then the folder of each of pyenv's versions.

    Through the shims uv would see only the active versions, and take a second to start them all.
    """
    pyenv = Path(os.environ.get("PYENV_ROOT") or (home() or Path("/")) / ".pyenv")
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder) != pyenv / "shims"]
    versions = sorted(pyenv.glob("versions/*/bin"), key=lambda folder: natural(str(folder)))
    return [*folders, *reversed(versions)]
