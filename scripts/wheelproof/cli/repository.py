"""The few things that `submit` asks of git. It never pushes."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelproof.errors import BadInput

BRANCH_PREFIX = "results/"
_MAIN_BRANCHES = [
    f"{remote}/{name}" for remote in ("upstream", "origin") for name in ("HEAD", "main", "master")
]
RELEASE = "7421b04a34b3d7092819a4e556c6ad6a3c79eb75"
"""A released commit. Its history is public, wherever a clone got it."""
TITLE_PREFIX = "Add a result of "


@dataclass(frozen=True)
class Base:
    """The commit on which a submission goes. A push sends all of its history."""

    commit: str
    pushed: str
    """The commit whose records need no submitting: the remote's, with any earlier submissions."""
    is_checked_out: bool
    upstream: str | None
    """The project's main branch, if the clone has fetched one. `origin` may be a private copy."""
    commits: list[str]
    """Each commit of that history that is not known to be public, oldest first."""
    files: list[str]
    """All that those commits add, change or delete."""


@dataclass(frozen=True)
class Repository:
    root: Path

    def _git(self, *arguments: str | Path, **variables: str) -> str:
        argv = ["git", "--literal-pathspecs", "-C", self.root, *arguments]
        env = os.environ | variables
        try:
            done = subprocess.run(argv, capture_output=True, errors="replace", timeout=300, env=env)
        except (OSError, subprocess.TimeoutExpired) as error:
            problem = f"git {arguments[0]} failed: {error}"
            raise BadInput(problem, "Check that git works here.") from None
        if done.returncode != 0:
            problem = f"git {arguments[0]} failed: {done.stderr.strip()}"
            raise BadInput(problem, "Put that right, and run this again. Your files are unchanged.")
        return done.stdout

    def changed_since(self, commit: str, *folders: str) -> set[Path]:
        """Return the files in these folders that a commit lacks, or has otherwise."""
        changed = self._git("diff", commit, "--name-only", "-z", "--", *folders)
        new = self._git("ls-files", "--others", "-z", "--", *folders)
        return self._paths(changed + new)

    def files_submitted_on(self, commit: str) -> set[Path]:
        form, branches = "--format=%(objectname) %(parent)", f"refs/heads/{BRANCH_PREFIX}"
        files = ""
        for line in self._git("for-each-ref", form, branches).splitlines():
            if line.endswith(f" {commit}"):
                files += self._git("diff", "--name-only", "-z", commit, line.split()[0])
        return self._paths(files)

    def _paths(self, names: str) -> set[Path]:
        return {self.root / name for name in names.split("\0") if name}

    def _refs(self, prefix: str) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname:lstrip=2)", prefix).split()

    def find_base(self) -> Base:
        """Return HEAD, unless a push would then take commits with it that may be private."""
        if self._git("rev-parse", "--show-prefix").strip():
            problem = f"{self.root} is a folder of another repository, which a push would send"
            raise BadInput(problem, "Clone wheelproof by itself, and submit the record there.")
        head = self._git("rev-parse", "HEAD").strip()
        remote = self._refs("refs/remotes")
        main = next((name for name in _MAIN_BRANCHES if name in remote), None)
        tip = self._git("rev-parse", f"refs/remotes/{main}").strip() if main else head
        upstream = main if main and main.startswith("upstream/") else None
        commit = pushed = head if self._has_only_submissions_since(tip) else tip
        has_release = RELEASE in self._log("--format=%H", commit)
        if has_release and not upstream and not self._has_only_submissions_since(RELEASE):
            commit = RELEASE
        history = ["--ignore-missing", commit, "--not", RELEASE, *([tip] if upstream else [])]
        commits = self._log("--reverse", "--format=%h %an: %s", *history).splitlines()
        only_names = ["--format=", "--name-only", "--no-renames", "--root", "-c", "-z"]
        touched = self._log(*only_names, *history)
        files = {name.strip() for name in touched.split("\0")} - {""}
        return Base(commit, pushed, commit == head, upstream, commits, sorted(files))

    def _has_only_submissions_since(self, commit: str) -> bool:
        titles = self._log("--format=%s", f"{commit}..HEAD").splitlines()
        if titles and not self._submission_branch():
            return False
        return all(title.startswith(TITLE_PREFIX) for title in titles)

    def _log(self, *arguments: str) -> str:
        # A push sends the real commits, not their replacements.
        return self._git("log", "--no-show-signature", *arguments, GIT_NO_REPLACE_OBJECTS="1")

    def _submission_branch(self) -> str | None:
        branch = self._git("branch", "--show-current").strip()
        return branch if branch.startswith(BRANCH_PREFIX) else None

    def commit_on_branch(self, base: Base, name: str, paths: Sequence[Path], message: str) -> str:
        """Commit only `paths`, on a new branch unless an earlier submission's is checked out."""
        commit = self._commit(base.commit, paths, message)
        branch = self._free_branch(BRANCH_PREFIX + name)
        if not base.is_checked_out:  # Checking it out would take the user's work away.
            self._git("branch", "--no-track", branch, commit)
            self._exclude_from_git(paths)
            return branch
        if earlier := self._submission_branch():
            branch = earlier
        else:
            self._git("switch", "--create", branch)
        self._git("reset", "--soft", commit)
        self._git("reset", "--quiet", "--", *paths)
        return branch

    def _exclude_from_git(self, paths: Sequence[Path]) -> None:
        """Once these are merged, `git pull` would refuse to replace them if they were untracked."""
        file = self.root / self._git("rev-parse", "--git-path", "info/exclude").strip()
        file.parent.mkdir(exist_ok=True)
        with file.open("a", encoding="utf-8") as lines:
            lines.writelines(f"\n/{path.relative_to(self.root)}" for path in paths)
            lines.write("\n")

    def _free_branch(self, name: str) -> str:
        taken = self._refs("refs/heads")
        branch, number = name, 1
        while branch in taken:
            number += 1
            branch = f"{name}-{number}"
        return branch

    def _commit(self, parent: str, paths: Sequence[Path], message: str) -> str:
        """Make the commit in an index of its own, where no hook or staged file can add to it."""
        with tempfile.TemporaryDirectory(prefix="wheelproof-") as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self._git("read-tree", parent, **index)
            self._git("add", "--force", "--", *paths, **index)
            tree = self._git("write-tree", **index).strip()
        return self._git("commit-tree", tree, "-p", parent, "-m", message).strip()
