"""Shell commands that change one venv, with an installer that its owner has."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.sets.index import public_url
from wheelproof.sets.model import Index
from wheelproof.sets.uv import uv_command
from wheelproof.sets.venv import Venv


@dataclass(frozen=True)
class Repair:
    """What to do, and the commands that do it, in order."""

    reason: str
    commands: list[str] = field(default_factory=list)
    needs_rocm_run: bool = False
    """Nothing is to be installed: programs only have to be started through rocm-run."""
    new_venv: Path | None = None
    """Where the commands build another venv, if this one cannot be mended."""


@dataclass(frozen=True)
class VenvCommands:
    """Writes commands for the venv's own pip, or else for uv."""

    venv: Venv

    def install(self, arguments: Iterable[str]) -> str:
        """Return the command that installs these."""
        return f"{self._installer('install')} {shlex.join(arguments)}"

    def reinstall(self, requirement: str, index: Index | None = None) -> str:
        """Return the command that installs this one package again, from `index` or from PyPI."""
        has_pip = "pip" in self.venv.packages
        options = ["--force-reinstall", "--no-deps"]
        if not has_pip:
            options.append("--no-cache")  # A venv's files are hard links into uv's cache.
        if index and index.find_links:
            options += ["--no-index", "--find-links", public_url(index.url)]
        elif index:
            options += ["--index-url" if has_pip else "--default-index", public_url(index.url)]
        return self.install([*options, requirement])

    def uninstall(self, packages: Iterable[str]) -> str:
        """Return the command that removes these, without asking."""
        yes = ["--yes"] if "pip" in self.venv.packages else []
        return f"{self._installer('uninstall')} {shlex.join([*yes, *packages])}"

    def _installer(self, action: str) -> str:
        python = shlex.quote(str(self.venv.python))
        if "pip" in self.venv.packages:
            return f"{python} -m pip {action}"
        return f"{uv_command()} pip {action} --python {python}"
