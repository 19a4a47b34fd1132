"""Notice that a `--venv` has changed under a run, and mark the run's record."""

import contextlib
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from wheelproof.records import store
from wheelproof.records.model import Record
from wheelproof.records.store import Stored
from wheelproof.running.observer import Observer
from wheelproof.running.prebuilt import PrebuiltVenv
from wheelproof.running.request import VenvSource


@dataclass(frozen=True)
class VenvWatch:
    source: VenvSource
    blank: Record
    """All that the record says but its stages. `look` changes it."""
    earlier: Stored | None
    """The record as it was before this run resumed it."""
    observer: Observer

    def look(self) -> None:
        """Call this before each result is written, so that not even a kill leaves one unmarked."""
        blank = self.blank
        if blank.venv_changed or not isinstance(self.source, PrebuiltVenv):
            return
        if not (changes := self.source.changes_since_opened()):
            return
        blank.mark_venv_changed()
        blank.existing_environment = True
        self.observer.note(f"warning: {self.source.folder} changed during the run: {changes}")
        if self.earlier:
            blank.started = datetime.now(UTC)  # So that it stays the newest.
            with contextlib.suppress(OSError):
                copy = _copy_as_another_run(self.earlier)
                self.observer.note(f"The results from before --resume still count: {copy.path}")


def _copy_as_another_run(stored: Stored) -> Stored:
    old, new = stored.record.run_id, store.new_run_id(stored.record.started)
    text = msgspec.json.encode(stored.record).decode()
    record = msgspec.json.decode(text.replace(old, new), type=Record)  # Logs' names hold the id.
    path, logs = stored.path.with_stem(new), stored.path.with_suffix("")
    if logs.is_dir():
        shutil.copytree(logs, path.with_suffix(""))
    store.write(path, record)
    return Stored(path, record)
