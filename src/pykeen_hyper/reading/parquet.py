"""Parquet."""

from typing import IO, Any

import numpy as np

from .objects import column_rows
from .rows import Rows
from .text import LineError


def read_parquet(file: IO[bytes]) -> tuple[list[str], Rows]:
    """The columns' names, and the rows."""
    import pyarrow
    import pyarrow.parquet

    def factors(column: Any) -> tuple[np.ndarray, list[Any]]:
        if not (
            pyarrow.types.is_primitive(column.type) or column.type in ("string", "large_string")
        ) or column.null_count == len(column):
            return np.arange(len(column)), column.to_pylist()
        encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
        return np.from_dlpack(encoded.indices), encoded.dictionary.to_pylist()

    try:
        parquet = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.read()))
        # pandas stores an index that has no name as a column.
        table = parquet.read([name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")])
        return table.column_names, column_rows(map(factors, table.columns), len(table))
    except pyarrow.ArrowException as error:
        raise LineError(0, f"cannot be read as Parquet: {str(error).rstrip('.')}") from error
