"""The source behind `run --venv`: a venv that `install` built, tested as a fresh one would be."""

import contextlib
import dataclasses
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import replace

from wheelproof.errors import BadInput, CannotJudge
from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.redaction import Redactor
from wheelproof.records.store import Stored
from wheelproof.running.observer import Observer
from wheelproof.running.request import Request, Subject
from wheelproof.running.resume import cannot_resume
from wheelproof.running.sources.fresh import FreshVenv
from wheelproof.running.sources.inspection import DEFAULTS_SWITCH
from wheelproof.sets.definition import is_same_definition
from wheelproof.sets.installing import contents
from wheelproof.sets.installing.contents import Manifest, read_manifest
from wheelproof.sets.model import Changes, WheelSet, without_credentials
from wheelproof.sets.moving import date_of
from wheelproof.stages import INSTALL
from wheelproof.text import first_few

_AS_IF_FRESH = {DEFAULTS_SWITCH: "off", "PYTHONDONTWRITEBYTECODE": "1"}
"""A fresh venv has no defaults, and this one must stay as it is. Neither goes into the record."""
_MAX_NAMED = 4


@dataclass(frozen=True, kw_only=True)
class PrebuiltVenv(FreshVenv):
    folder: Path
    manifest: Manifest
    stamps: dict[str, str]
    """Its files' stamps from before they were hashed, to show a change during the run."""
    resumed: Stored | None = None
    """The record as it was before this run resumed it."""

    @classmethod
    def open(cls, folder: Path, session: WheelSet, changes: Changes) -> Self:
        manifest = read_manifest(folder, _how_to_build(session.name))
        if problem := _mismatch_with_set(folder, manifest, session):
            raise BadInput(f"{folder}: {problem}", _how_to_build(session.name))
        _require_compatible(folder, manifest, changes)
        wheel_set = replace(
            manifest.resolved,
            name=session.name,
            description=session.description,
            preferred=session.preferred,
        )
        words = [*_describe_pinning(session, wheel_set), *manifest.changes.in_words(session)]
        with _must_be_readable(folder):
            stamps = contents.stamps(folder)
        return cls(
            wheel_set,
            changes,
            variant=", ".join(words) or None,
            folder=folder,
            manifest=manifest,
            stamps=stamps,
        )

    def continuing(self, stored: Stored) -> Self:
        source = super().continuing(stored)
        held = Redactor().record(replace(stored.record, set=self.wheel_set)).set
        is_same_set = is_same_definition(replace(held, env={}), replace(stored.record.set, env={}))
        if not (is_same_set and self.wheel_set.env.keys() <= source.wheel_set.env.keys()):
            raise cannot_resume(stored, f"that run was of another set than {self.folder} holds")
        _require_compatible(self.folder, self.manifest, Changes(env=source.wheel_set.env))
        return dataclasses.replace(source, resumed=stored)

    def mark_if_changed(self, record: Record, observer: Observer) -> None:
        """This runs before each result is written, so that not even a kill leaves one unmarked."""
        if record.venv_changed:
            return
        try:
            stamps = contents.stamps(self.folder)
            changes = _name_changes(contents.changed_paths(self.stamps, stamps))
        except OSError as error:
            changes = f"{error.filename}: {error.strerror}"
        if not changes:
            return
        record.mark_venv_changed()
        record.existing_environment = True
        observer.note(f"warning: {self.folder} changed during the run: {changes}")
        if self.resumed:
            record.started = datetime.now(UTC)  # So that it stays the newest.
            with contextlib.suppress(OSError):
                copy = _copy_as_another_run(self.resumed)
                observer.note(f"The results from before --resume still count: {copy}")

    def _location(self, scratch: Path) -> Path:
        return self.folder

    def _build(self, request: Request, record: Record, venv: Path, observer: Observer) -> None:
        """In place of building, check that each file is as `install` left it."""
        if self.manifest.unlike_their_wheels:
            raise BadInput(
                f"{self.folder}: `install` got files that differ from their wheels' RECORD: "
                + first_few(self.manifest.unlike_their_wheels, _MAX_NAMED, width=300),
                "An edit in another venv reaches uv's cache through hard links. Run `uv cache "
                f"clean`. {_how_to_build(self.name)} If that does not help, leave out --venv.",
            )
        with observer.activity(INSTALL) as tick, _must_be_readable(self.folder):
            now = contents.digests(self.folder, lambda: tick("checking the venv's files"))
        if changed := contents.changed_paths(self.manifest.files, now):
            raise BadInput(
                f"{self.folder} has changed since `install` built it: {_name_changes(changed)}",
                f"{_how_to_build(self.name)} `jaxcheck` tests it as it is, but counts for no set.",
            )
        record.packages = self.manifest.packages

    def _activate(self, wheel_set: WheelSet, venv: Path, env: dict[str, str]) -> Subject:
        python = self.folder / "bin/python"
        remedy = "Build the venv on a Python that every machine has at the same path."
        if not python.exists():
            problem = f"{python} leads to {python.resolve()}, which this machine does not have"
            raise CannotJudge(problem, remedy)
        subject = super()._activate(wheel_set, self.folder, env | _AS_IF_FRESH)
        built_on, version = self.manifest.python, subject.venv.version
        if version.split(".")[:2] != built_on.split(".")[:2]:
            raise CannotJudge(f"{python} is Python {version} here, and was {built_on}", remedy)
        return subject


def _copy_as_another_run(stored: Stored) -> Path:
    old, new = stored.record.run_id, store.new_run_id(stored.record.started)
    text = msgspec.json.encode(stored.record).decode()
    record = msgspec.json.decode(text.replace(old, new), type=Record)  # Logs' names hold the id.
    path, logs = stored.path.with_stem(new), stored.path.with_suffix("")
    if logs.is_dir():
        shutil.copytree(logs, path.with_suffix(""))
    store.write(path, record)
    return path


@contextlib.contextmanager
def _must_be_readable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"{error.filename or folder}: {error.strerror}, so the venv cannot be checked"
        raise BadInput(problem, "Make all of the venv readable, and run again.") from None


def _how_to_build(name: str) -> str:
    return f"Build one in a new folder with `wheelproof install {shlex.quote(name)} --venv DIR`."


def _mismatch_with_set(folder: Path, manifest: Manifest, session: WheelSet) -> str | None:
    if manifest.session is None:
        return "it was built from a record, whose packages need not be the set's"
    if not is_same_definition(without_credentials(session), manifest.session):
        if manifest.session.name == session.name:
            return f"the session file of {session.name} has changed since it was built"
        return f"it holds {manifest.session.name}, not {session.name}"
    if not (Path(manifest.folder).is_dir() and folder.samefile(manifest.folder)):
        # The scripts of a copy would start the Python of the original.
        return f"it was built as {manifest.folder}, and a venv cannot be moved"
    return None


def _require_compatible(folder: Path, manifest: Manifest, changes: Changes) -> None:
    if changes.python not in (None, manifest.resolved.python):
        problem = f"{folder}: it was built with Python {manifest.resolved.python}"
        raise BadInput(problem, "Leave out --python, or give it to `install`.")
    for name, value in manifest.changes.env.items():
        if changes.env.get(name, value) != value:
            problem = f"{folder}: it was built with another value of {name}"
            raise BadInput(problem, "Run with that value, or build another venv.")
    if DEFAULTS_SWITCH in manifest.resolved.env | changes.env:
        problem = f"--venv tests the plain packages, so {DEFAULTS_SWITCH} cannot be given"
        raise BadInput(problem, "Leave it out. `jaxcheck` tests a venv with its defaults.")


def _describe_pinning(session: WheelSet, pinned: WheelSet) -> list[str]:
    """Say what a moving set was pinned to, in the words of a fresh run."""
    if session.nightly:
        for version in pinned.pins.values():
            if day := date_of(version):
                return [f"nightly of {day}"]
    if session.latest:
        return [f"{pinned.framework.title} {pinned.pins.get(pinned.framework.name)}"]
    return []


def _name_changes(changed: Mapping[str, str]) -> str:
    packages, files = [], []
    for path, how in changed.items():
        package = re.search(r"site-packages/([^/-]+)-([^/]+)\.dist-info/METADATA$", path)
        if package and how != "edited":
            packages.append(f"{package[1]} {package[2]} was {how}")
        else:
            files.append(f"{path} was {how}")
    return first_few(packages or files, _MAX_NAMED, width=300)
