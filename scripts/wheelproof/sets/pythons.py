"""Find the interpreter that a set names."""

import os
import re
from pathlib import Path

from wheelproof.errors import CannotJudge
from wheelproof.sets.uv import run_uv
from wheelproof.workspace import home


def _folder(variable: str, below_home: str) -> Path | None:
    """Return the folder that a variable names, or else its usual place, if there is a home."""
    if given := os.environ.get(variable):
        return Path(given)
    base = home()
    return base / below_home if base else None


def uv_pythons() -> list[str]:
    """The names of the CPythons that uv has downloaded."""
    root = _folder("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python")
    return [path.name for path in root.glob("cpython-*")] if root else []


def pyenv_pythons() -> dict[str, Path]:
    """CPythons that pyenv has installed, newest first. uv sees only the active ones."""
    root = _folder("PYENV_ROOT", ".pyenv")
    if root is None:
        return {}
    found = {
        python.parts[-3]: python
        for python in root.glob("versions/3.*/bin/python")
        if re.fullmatch(r"3\.\d+\.\d+t?", python.parts[-3]) and os.access(python, os.X_OK)
    }
    order = sorted(found, key=lambda version: list(map(int, re.findall(r"\d+", version))))
    return {version: found[version] for version in reversed(order)}


def _path_without_shims() -> str:
    """Return PATH with the folders of pyenv's active versions in place of its shims.

    uv finds the same Pythons there. But it must start each shim to learn what that stands for,
    which can take a second in all.
    """
    path = os.environ.get("PATH", os.defpath)
    root = _folder("PYENV_ROOT", ".pyenv")
    if root is None:
        return path
    try:
        chosen = os.environ.get("PYENV_VERSION") or (root / "version").read_text(errors="replace")
    except OSError:
        chosen = "system"
    names = [name for name in chosen.replace(":", " ").split() if name != "system"]
    active = [root / "versions" / name / "bin" for name in names]
    if not all(folder.is_dir() for folder in active):  # Such as "3.12", which pyenv completes.
        return path
    folders: list[str] = []
    for folder in path.split(os.pathsep):
        folders += map(str, active) if Path(folder) == root / "shims" else [folder]
    return os.pathsep.join(folders)


def _known_to_uv(version: str) -> Path | None:
    arguments = ["python", "find", "--system", "--no-project", version]
    outcome = run_uv(*arguments, env={"PATH": _path_without_shims()}, timeout=60)
    return Path(outcome.log.splitlines()[-1]) if outcome.exit_code == 0 else None


def _known_to_pyenv(version: str) -> Path | None:
    pattern = re.escape(version.removesuffix("t")) + r"(\.\d+)?" + "t" * version.endswith("t")
    return next((path for v, path in pyenv_pythons().items() if re.fullmatch(pattern, v)), None)


def find_python(version: str) -> Path:
    """Look where uv does, then in pyenv, and only then let uv download one."""
    python = _known_to_uv(version) or _known_to_pyenv(version)
    if python is None:
        run_uv("python", "install", "--no-bin", version, timeout=600)
        python = _known_to_uv(version)
    if python is None:
        raise CannotJudge(
            f"Python {version} is not installed, and uv could not download it",
            f"Install it (`uv python install {version}`, `pyenv install {version}` or your "
            "system's packages), or test with one that you have: --python VERSION.",
        )
    return python
