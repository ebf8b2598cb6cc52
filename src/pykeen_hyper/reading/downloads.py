"""Fetching benchmark files, and checking them."""

import hashlib
import logging
import shutil
import urllib.request
from collections import Counter
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError
from .sources import read_rows

logger = logging.getLogger(__name__)


def _checksum(path: Path, converted: bool) -> str:
    """SHA-256. For a file that is converted on download, that of its sorted rows with sorted qualifiers."""
    content = path.read_bytes()
    if converted:
        rows = (line.split(b",") for line in content.splitlines())
        pairs = ((row[:3], sorted(zip(row[3::2], row[4::2], strict=False))) for row in rows)
        content = b"\n".join(sorted(b",".join([*main, *map(b",".join, rest)]) for main, rest in pairs))
    return hashlib.sha256(content).hexdigest()


def ensure_file(path: Path, url: str, checksum: str) -> Path:
    """Download the file unless it is there. WikiPeople's JSON becomes rows, without its literals."""
    converted = url.endswith(".json")
    if path.exists():
        if _checksum(path, converted) != checksum:
            raise InputError(
                f"{path} is not the published file (its checksum differs). Delete it to download it again."
            )
        return path
    logger.warning("Downloading %s", url)
    with TemporaryDirectory(dir=path.parent) as scratch:
        fetched = Path(scratch, url.rpartition("/")[2])
        try:
            with urllib.request.urlopen(url, timeout=60) as response, fetched.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise InputError(f"Could not download {url} ({error}). It belongs at {path}.") from error
        if converted:
            fetched.write_text("".join(",".join(row) + "\n" for row in read_rows(fetched, Counter(), literals="drop")))
        if _checksum(fetched, converted) != checksum:
            raise InputError(f"The download of {url} is incomplete or was changed (its checksum differs). Try again.")
        fetched.replace(path)
    return path
