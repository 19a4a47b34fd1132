"""The few things that `submit` asks of git. It never pushes."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelproof.errors import BadInput

BRANCH_PREFIX = "results/"
_SECONDS = 300
_PUBLIC_BRANCHES = ("upstream/HEAD", "upstream/main", "origin/HEAD", "origin/main")
TITLE_PREFIX = "Add a result of "


@dataclass(frozen=True)
class Base:
    """The commit on which a submission goes. A push sends all of its history."""

    commit: str
    is_checked_out: bool
    public_branch: str | None
    """The remote branch that has that history already; None if the clone has none."""
    earlier_files: list[str] = field(default_factory=list)
    """What earlier submissions on the same branch add to it."""


@dataclass(frozen=True)
class Repository:
    """The clone."""

    root: Path

    def _git(self, *arguments: str | Path, **variables: str) -> str:
        argv = ["git", "--literal-pathspecs", "-C", self.root, *arguments]
        env = os.environ | variables
        try:
            done = subprocess.run(
                argv, capture_output=True, errors="replace", timeout=_SECONDS, env=env
            )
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

    def changed_since(self, commit: str, *folders: str) -> set[Path]:
        """Return the files in these folders that a commit lacks, or has otherwise."""
        changed = self._git("diff", commit, "--name-only", "--relative", "-z", "--", *folders)
        new = self._git("ls-files", "--others", "--exclude-standard", "-z", "--", *folders)
        return {self.root / name for name in (changed + new).split("\0") if name}

    def base(self) -> Base:
        """Return HEAD, unless a push would then take commits of the user's own with it."""
        head = self._git("rev-parse", "HEAD").strip()
        remote = self._git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/remotes").split()
        public = next((name for name in _PUBLIC_BRANCHES if name in remote), None)
        if public is None:
            return Base(head, True, None)
        tip = self._git("rev-parse", f"refs/remotes/{public}").strip()
        own = f"{tip}..HEAD"
        titles = self._git("log", "--format=%s", own).splitlines()
        if not titles:
            return Base(head, True, public)
        if self._submission_branch() and all(title.startswith(TITLE_PREFIX) for title in titles):
            touched = self._git("log", "--format=", "--name-only", "-z", own)
            files = {name.strip() for name in touched.split("\0")} - {""}
            return Base(head, True, public, sorted(files))
        return Base(tip, False, public)

    def _submission_branch(self) -> str | None:
        branch = self._git("branch", "--show-current").strip()
        return branch if branch.startswith(BRANCH_PREFIX) else None

    def commit_on_branch(self, base: Base, name: str, paths: Sequence[Path], message: str) -> str:
        """Commit only `paths`, on a new branch unless an earlier submission's is checked out."""
        self._git("var", "GIT_AUTHOR_IDENT")  # Fail before anything has changed.
        branch = BRANCH_PREFIX + name
        if not base.is_checked_out:
            self._commit_aside(base.commit, branch, paths, message)
            return branch
        if earlier := self._submission_branch():
            branch = earlier
        else:
            self._git("switch", "--create", branch)
        self._git("add", "--force", "--", *paths)
        self._git("commit", "--only", "--message", message, "--", *paths)
        return branch

    def _commit_aside(self, parent: str, branch: str, paths: Sequence[Path], message: str) -> None:
        """Make the branch without checking it out, which would take the user's work away."""
        with tempfile.TemporaryDirectory(prefix="wheelproof-") as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self._git("read-tree", parent, **index)
            self._git("add", "--force", "--", *paths, **index)
            tree = self._git("write-tree", **index).strip()
        commit = self._git("commit-tree", tree, "-p", parent, "-m", message).strip()
        self._git("branch", "--no-track", branch, commit)
