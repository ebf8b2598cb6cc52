"""Replacing the files of a folder together, and noticing when one is damaged.

Files are written to ``.writing``. Renaming that to ``.incoming`` commits them all at once: readers prefer what they
find there, until it has been moved into place. So a crash at any moment leaves the old run or the new one, whole.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_WRITING, _INCOMING = ".writing", ".incoming"


def locate(folder: Path, name: str) -> Path:
    incoming = folder / _INCOMING / name
    return incoming if incoming.exists() else folder / name


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _settle(folder: Path) -> None:
    if (folder / _INCOMING).exists():
        for path in list((folder / _INCOMING).iterdir()):
            path.replace(folder / path.name)
        (folder / _INCOMING).rmdir()


@contextmanager
def transaction(folder: Path) -> Iterator[Path]:
    """A place for files, which replace those in ``folder`` if the block succeeds."""
    stage = folder / _WRITING
    _settle(folder)
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
        for path in stage.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        stage.rename(folder / _INCOMING)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    _settle(folder)
