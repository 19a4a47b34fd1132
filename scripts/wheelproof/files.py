"""Read files as people save them, and write files so that a crash loses nothing."""

import fcntl
import os
import stat
from pathlib import Path

from wheelproof.errors import BadInput


def read_text(path: Path, limit: int) -> str:
    """Read UTF-8, with or without a BOM, with any line ends. Raises BadInput over `limit` bytes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a named pipe would wait for ever.
            raise BadInput(f"{path}: not a regular file", "Give the path of a file.")
        with path.open(encoding="utf-8-sig") as file:
            # Python allocates all that it is asked for. Files in /proc claim to be empty.
            text = file.read(min(status.st_size or limit, limit) + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}", "Check the path and its permissions.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path}: it is not UTF-8", "Save the file as UTF-8.") from None
    if max(status.st_size, len(text)) > limit:
        raise BadInput(f"{path}: over the limit of {limit:,} bytes", "Shorten it or remove it.")
    return text


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, synced so that it survives the machine freezing next."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    for entry in (path, *new_folders):
        descriptor = os.open(entry.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def try_lock(descriptor: int) -> bool:
    """Lock an open file unless someone else has. The lock ends with the file or the process."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
