"""The few things that `submit` asks of git. It never pushes."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.errors import BadInput

BRANCH_PREFIX = "results/"
_SECONDS = 300


@dataclass(frozen=True)
class Repository:
    root: Path

    def _git(self, *arguments: str | Path) -> str:
        argv = ["git", "--literal-pathspecs", "-C", self.root, *arguments]
        try:
            done = subprocess.run(argv, capture_output=True, errors="replace", timeout=_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BadInput(
                f"git {arguments[0]} failed: {error}", "Check that git works here."
            ) from None
        if done.returncode != 0:
            problem = f"git {arguments[0]} failed: {done.stderr.strip()}"
            raise BadInput(
                problem, "Put that right, and run this again. Your files are as they were."
            )
        return done.stdout

    def uncommitted(self, *folders: str) -> set[Path]:
        changed = self._git("diff", "HEAD", "--name-only", "--relative", "-z", "--", *folders)
        new = self._git("ls-files", "--others", "--exclude-standard", "-z", "--", *folders)
        return {self.root / name for name in (changed + new).split("\0") if name}

    def commit_on_branch(self, name: str, paths: Sequence[Path], message: str) -> str:
        """Commit only `paths`, on a new branch unless an earlier submission's is checked out."""
        self._git("var", "GIT_AUTHOR_IDENT")  # Fail before anything has changed.
        branch = self._git("branch", "--show-current").strip()
        if not branch.startswith(BRANCH_PREFIX):
            branch = BRANCH_PREFIX + name
            self._git("switch", "--create", branch)
        self._git("add", "--force", "--", *paths)
        self._git("commit", "--only", "--message", message, "--", *paths)
        return branch
