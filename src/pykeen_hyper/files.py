"""Writing files without losing any."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from safetensors import SafetensorError

from .errors import InputError

_PARTIAL = ".pykeen-hyper-partial-"


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A place to write a file or folder. If the block succeeds, that is flushed to disk and renamed to ``path``."""
    target = path.resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file, so it cannot be replaced.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=_PARTIAL, dir=target.parent) as scratch:
            partial = Path(scratch, target.name)
            yield partial
            # safetensors writes for the owner alone, so take the mode from the old file or else from the umask.
            (fresh := Path(scratch, _PARTIAL)).touch()
            for file in list(partial.iterdir()) if partial.is_dir() else [partial]:
                with file.open("rb+") as opened:
                    os.fsync(opened.fileno())
                shutil.copymode(target if target.exists() else fresh, file)
            partial.replace(target)
    except (OSError, SafetensorError) as error:
        reported = re.search(r"os error (\d+)", str(error))  # safetensors has the number only in its message
        number = int(reported[1]) if reported else getattr(error, "errno", None)
        if number is None or error.__cause__:
            raise
        where = path.parent if path.name.startswith(".") else path
        raise OSError(number, f"Could not write {where}: {os.strerror(number)}.") from error


@contextmanager
def replacing(path: Path, *, binary: bool = False) -> Iterator[IO[Any]]:
    """`writing`, as an open file. Text is UTF-8."""
    with (
        writing(path) as partial,
        partial.open("wb") if binary else partial.open("w", encoding="utf-8", newline="") as file,
    ):
        yield file


def remove_partial_files(folder: Path) -> None:
    """Remove what killed processes were `writing`. The caller must be the only one that writes to the folder."""
    for path in folder.glob(f"{_PARTIAL}*"):
        shutil.rmtree(path, ignore_errors=True)


def require_not_input(outputs: Iterable[Path], inputs: Iterable[Any]) -> None:
    """Refuse to write over an input, under any of its names. Inputs that are not paths are skipped."""
    sources = [source for source in inputs if isinstance(source, str | os.PathLike)]
    for output in outputs:
        for source in sources:
            with suppress(OSError):
                if output.resolve().samefile(source):
                    raise InputError(f"Writing {output} would replace the input {source}. Choose another place.")


def require_absent(path: Path, *, overwrite: bool) -> None:
    if path.resolve().exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another place, or pass --overwrite (overwrite=True).")
