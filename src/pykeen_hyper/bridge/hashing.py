"""The hash of the filter triples that PyKEEN's pipeline logs. Its own takes minutes for ten million, and gigabytes."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
import torch
from pyarrow import compute
from pykeen.pipeline import api
from torch import Tensor

#: Triples that are held as text at once
_CHUNK = 2**16


def triple_hash(*triples: Tensor) -> Mapping[str, str]:
    """Equal to PyKEEN's: the SHA-512 of the sorted triples, written as a Python list of lists."""
    columns = torch.cat([torch.as_tensor(part).cpu() for part in triples]).numpy().T
    table = pa.table(list(columns), list("hrt")).sort_by([(name, "ascending") for name in "hrt"])
    digest = hashlib.sha512(b"[")
    for number, batch in enumerate(table.to_batches(_CHUNK) if len(table) else []):
        rows = compute.binary_join_element_wise(*(ids.cast("string") for ids in batch.columns), ", ")
        digest.update(f"{', ' if number else ''}[{'], ['.join(rows.to_pylist())}]".encode())
    digest.update(b"]")
    return {"sha512": digest.hexdigest()}


@contextmanager
def fast_triple_hash() -> Iterator[None]:
    usual, api.triple_hash = api.triple_hash, triple_hash
    try:
        yield
    finally:
        api.triple_hash = usual
