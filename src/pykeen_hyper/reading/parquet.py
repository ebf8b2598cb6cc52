"""Parquet."""

from typing import IO

from .objects import value_rows
from .rows import Rows
from .text import LineError


def read_parquet(file: IO[bytes]) -> tuple[list[str], Rows]:
    """The columns' names, and the rows."""
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.read()))
        # pandas stores an index that has no name as a column.
        names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
        batches = ([column.to_pylist() for column in batch.columns] for batch in table.iter_batches(columns=names))
        return names, Rows.of(value_rows(row for batch in batches for row in zip(*batch, strict=True))).stripped()
    except pyarrow.ArrowException as error:
        raise LineError(0, f"cannot be read as Parquet: {str(error).rstrip('.')}") from error
