"""How far a comparison has got, kept on disk so that a reboot loses no set."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from wheelproof.errors import BadInput
from wheelproof.files import read_text, try_lock, write_atomically
from wheelproof.workspace import state_path

_MAX_BYTES = 10_000_000


class SetProgress(msgspec.Struct):
    """How far one set has got."""

    fingerprint: str
    """Of the set's definition. If its session file changes, the set starts again."""
    older_records: list[str] | None = None
    """The set's records before its run began. After a crash, the run's is the one that is new."""
    record: str | None = None
    """The file name of the run's record, once that is known."""
    is_finished: bool = False


class State(msgspec.Struct):
    """One comparison. Its sets and baseline are kept, since its own records would change them."""

    started: datetime
    baseline: str
    baseline_reason: str
    entries: dict[str, SetProgress]
    """By set, in the order in which they are tested."""
    left_out: dict[str, str] = {}
    """By set, why it is not tested."""
    stuck_in_boot: str | None = None
    """The id of the boot in which a set left the GPU not answering."""
    has_ended: bool = False
    """Every set has had its turn, so the same command starts a new comparison."""


@dataclass(frozen=True)
class StateFile:
    """Where the state of one comparison is kept."""

    path: Path

    @classmethod
    def of(cls, question: object) -> "StateFile":
        """Return the file for `question`, which holds all that makes two commands the same."""
        digest = hashlib.sha256(msgspec.json.encode(question, enc_hook=str, order="sorted"))
        return cls(state_path() / "comparisons" / f"{digest.hexdigest()[:16]}.json")

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes from this comparison. Raises BadInput if one has it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_suffix(".lock").open("ab") as lock:
            if not try_lock(lock.fileno()):
                remedy = "Wait for it to end, or stop it with Ctrl-C."
                raise BadInput("the same comparison is under way already", remedy)
            yield

    def read(self) -> State | None:
        """Return the state, or None if this comparison has never started."""
        if not self.path.exists():
            return None
        try:
            return msgspec.json.decode(read_text(self.path, _MAX_BYTES), type=State)
        except (msgspec.DecodeError, BadInput):
            problem = f"{self.path}: the state of this comparison is damaged"
            raise BadInput(problem, "Add --restart to start a new one.") from None

    def write(self, state: State) -> None:
        """Write the state, so that it survives the machine freezing next."""
        write_atomically(self.path, msgspec.json.encode(state))
