"""Where session files and records live, in a checkout or beside an installed package."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from wheelproof.errors import BadInput

_PACKAGE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workspace:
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

    def require_checkout(self, task: str) -> None:
        if not (self.root / "sessions").is_dir():
            raise BadInput(
                f"{task} works on a clone of wheelproof, and {self.root} is not one",
                "Clone the repository, copy your results/ into it, and run the task there.",
            )


def cache_folder(name: str) -> Path:
    """A folder for large, disposable things. Beside uv's cache, so venvs are only hard links."""
    folder = platformdirs.user_cache_path("wheelproof") / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def shown(path: Path) -> str:
    """The shorter way to type `path` from the working directory."""
    path = path.absolute()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
