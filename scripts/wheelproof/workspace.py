"""Where session files and records live, in a checkout or beside an installed package.

tasks.py and the noxfile import this, so importing it takes the standard library alone.
"""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from wheelproof.errors import BadInput, CannotJudge

_PACKAGE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workspace:
    """The folder that holds sessions/ and results/."""

    root: Path
    published: Path | None = None
    """The read-only sessions and results that ship inside an installed package."""

    @classmethod
    def find(cls) -> "Workspace":
        if chosen := os.environ.get("WHEELPROOF_ROOT"):
            return cls(Path(chosen).absolute())
        if (_PACKAGE / "published").is_dir():
            return cls(Path.cwd(), _PACKAGE / "published")
        return cls(_PACKAGE.parent.parent)

    @property
    def results(self) -> Path:
        return self.root / "results"

    def folders(self, name: str) -> list[Path]:
        """The `sessions` or `results` folders to read. Later ones override earlier ones."""
        return [base / name for base in (self.published, self.root) if base]

    @property
    def is_checkout(self) -> bool:
        """Whether this is a clone. An installed wheelproof keeps sessions/ in any folder."""
        mark = "scripts/wheelproof" if self.published else "sessions"
        return (self.root / mark).is_dir()

    def require_checkout(self, task: str) -> None:
        if not self.is_checkout:
            raise BadInput(
                f"{task} works on a clone of wheelproof, and {self.root} is not one",
                "Clone the repository, copy your results/ into it, and run the task there.",
            )


def shipped(name: str) -> Path:
    """Return a file of the repository, from the installed package or else from the checkout."""
    published = _PACKAGE / "published"
    return (published if published.is_dir() else _PACKAGE.parent.parent) / name


def home() -> Path | None:
    """Return the user's home, or None if neither HOME nor the user database names one."""
    try:
        folder = Path.home()
    except RuntimeError:
        return None
    # An empty HOME, and a container's user without a name, give the root of the file system.
    if not folder.is_absolute() or folder == folder.parent:
        return None
    return folder


def expand_home(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise BadInput(f"{path}: no such home folder", "Give the whole path.") from None


def cache_path() -> Path:
    """For large, disposable things. It lies beside uv's cache, so venvs are only hard links."""
    import platformdirs

    return _user_folder(platformdirs.user_cache_path, "XDG_CACHE_HOME")


def cache_folder(name: str) -> Path:
    folder = cache_path() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def state_path() -> Path:
    """For small things that outlast a run."""
    import platformdirs

    return _user_folder(platformdirs.user_state_path, "XDG_STATE_HOME")


def _user_folder(locate: Callable[[str], Path], variable: str) -> Path:
    """A shared temporary folder is no fallback: other users could put programs into it."""
    with contextlib.suppress(RuntimeError):  # Older versions of platformdirs return "~/...".
        if (folder := locate("wheelproof")).is_absolute():
            return folder
    raise CannotJudge(
        "this user has no home folder", f"Set HOME or {variable} to a folder that you can write."
    )


def working_directory() -> Path | None:
    """Return the working directory, or None if it has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


def require_working_directory() -> None:
    """Refuse to start in a deleted folder. uv would fail there, and look like a broken set."""
    if working_directory() is None:
        raise BadInput("the working directory has been deleted", "Change to a folder that exists.")


def shown(path: Path) -> str:
    """Return the shorter way to type `path` from the working directory."""
    here = working_directory()
    if here is None:
        return str(path)
    path = here / path
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
