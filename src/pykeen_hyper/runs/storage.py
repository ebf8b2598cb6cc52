"""A folder whose files are written and read together.

New files are committed all at once, by renaming their folder to ``.incoming``. Readers prefer what they find there,
until it has been moved into place. So a reader, or a crash at any moment, meets the old files or the new ones.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from os import fstat
from pathlib import Path
from typing import IO

import filelock

from ..errors import InputError
from ..files import remove_partial_files, writing

_INCOMING, _LOCK = ".incoming", ".pykeen-hyper.lock"


def places(folder: Path, name: str) -> list[Path]:
    """Where a file may be, in the order in which to look."""
    return [folder / _INCOMING / name, folder / name]


def exists(folder: Path, name: str) -> bool:
    return any(path.exists() for path in places(folder, name))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer, or be refused. The lock is re-entrant, and ends with its process.

    The folder is created if need be, and removed again if nothing is written.
    """
    path = folder.resolve() / _LOCK
    created = [parent for parent in path.parents if not parent.exists()]
    lock = filelock.FileLock(path, blocking=False, is_singleton=True)
    with ExitStack() as stack:
        if not lock.is_locked:
            for parent in reversed(created):
                stack.callback(_remove, parent)
            with suppress(filelock.Timeout):
                stack.enter_context(lock)
            # A missing file was removed by a holder that ended just now, and locking it keeps nobody out.
            if not (lock.is_locked and path.exists()):
                raise InputError(f"Another process is writing to {folder}. Wait for it, or choose another folder.")
            stack.callback(_remove, path)
            remove_partial_files(folder)
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


@contextmanager
def transaction(folder: Path) -> Iterator[Path]:
    """A place for files, which replace those in ``folder`` if the block succeeds."""
    with locked(folder):
        _settle(folder)
        with writing(folder / _INCOMING) as stage:
            stage.mkdir()
            yield stage
        _settle(folder)


def _settle(folder: Path) -> None:
    if (folder / _INCOMING).exists():
        for path in list((folder / _INCOMING).iterdir()):
            path.replace(folder / path.name)
        (folder / _INCOMING).rmdir()


def read_together(folder: Path, names: Sequence[str]) -> dict[str, bytes]:
    """The content of those files that exist, all from one transaction. Every transaction must write the first.

    It takes no lock, so that it works in a read-only folder and during training.
    """
    while True:
        with ExitStack() as stack:
            *files, again = [_open(folder, name, stack) for name in (*names, names[0])]
            # An open file keeps its content. If the first is still the same, nothing was committed in between.
            if _identity(files[0]) == _identity(again):
                return {name: file.read() for name, file in zip(names, files, strict=True) if file}


def _open(folder: Path, name: str, stack: ExitStack) -> IO[bytes] | None:
    for path in places(folder, name):
        with suppress(FileNotFoundError, NotADirectoryError):
            return stack.enter_context(path.open("rb"))
    return None


def _identity(file: IO[bytes] | None) -> int | None:
    return fstat(file.fileno()).st_ino if file else None
