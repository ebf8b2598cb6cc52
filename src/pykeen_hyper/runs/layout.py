"""The files of a run folder, and the checks that keep them and a user's files from replacing each other."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import remove_partial_files, require_not_input
from ..ops import processes
from .storage import exists, locked, places

MANIFEST = "run.json"
FILES = (MANIFEST, "weights.safetensors", "vocabulary.json", "facts.tsv", "qualifiers.tsv", "metrics.json")
CHECKPOINT = Path("checkpoint", "state.safetensors")


def is_finished(folder: Path) -> bool:
    return exists(folder, MANIFEST)


def _paths(folder: Path) -> list[Path]:
    return [folder / CHECKPOINT, *(path for name in FILES for path in places(folder, name))]


def require_room(folder: Path, *, overwrite: bool, inputs: Iterable[Any] = ()) -> None:
    """A run may be written to the folder. ``inputs`` are what it is made from: any paths among them stay."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. A run needs a folder.")
    require_not_input(_paths(folder), inputs)
    taken = [name for name in FILES if exists(folder, name)]
    if folders := [name for name in taken if (folder / name).is_dir()]:
        raise InputError(f"{folder} has a folder {folders[0]}, where the run needs a file. Choose another folder.")
    if taken and not overwrite:
        what = "holds a finished run" if is_finished(folder) else f"has a file {taken[0]}, which the run would replace"
        raise InputError(f"{folder} {what}. Choose another folder, or pass --overwrite (overwrite=True).")


@contextmanager
def training_in(folder: Path, *, resume: bool, overwrite: bool, inputs: Iterable[Any]) -> Iterator[None]:
    """Hold the folder while a run is trained and saved. The checkpoint is removed if the block succeeds."""
    require_room(folder, overwrite=True, inputs=inputs)
    if not processes.is_first():
        yield
        return
    checkpoint = folder / CHECKPOINT
    with locked(folder):
        if checkpoint.exists() and not (resume or overwrite):
            raise InputError(
                f"{folder} holds an interrupted run. Pass --resume to continue it, or --overwrite to start again."
            )
        require_room(folder, overwrite=overwrite or (checkpoint.exists() and is_finished(folder)))
        remove_partial_files(checkpoint.parent)
        yield
        checkpoint.unlink(missing_ok=True)
        with suppress(OSError):  # unless the user has put something there
            checkpoint.parent.rmdir()


def require_outside_runs(path: Path) -> None:
    """The path is not that of a run's own file."""
    target = path.resolve()
    for folder in target.parents[:2]:
        is_run = is_finished(folder) or (folder / CHECKPOINT).exists()
        if is_run and any(str(target).casefold() == str(own).casefold() for own in _paths(folder)):
            raise InputError(f"{path} belongs to the run in {folder}. Choose another name.")
