"""A table as its file has it, before any value is interpreted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

# Events are read about so many bytes at a time: 16M rows of Parquet, or 4M of text.
CHUNK_BYTES = 3 * 2**27


@dataclass(frozen=True)
class Cells:
    name: str
    table: pa.Table
    is_text: bool = False
    first_row: int = 1
    """The number of the first data row, as a spreadsheet shows it."""
    malformed: np.ndarray | None = None
    """Marks the rows whose cells could not be told apart."""
    is_last: bool = True
    """Whether the file ends here."""


def in_chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema, whole: bool) -> Iterator[tuple[pa.Table, bool]]:
    """At least one table, each with whether it is the last."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if size >= CHUNK_BYTES and not whole:
            yield pa.Table.from_batches(held), False
            held = []
            size = 0
        held.append(batch)
        size += batch.nbytes
    yield pa.Table.from_batches(held) if held else schema.empty_table(), True


def text_table(rows: Sequence[Sequence[str]], columns: dict[str, int]) -> pa.Table:
    """Short rows are filled with blanks."""
    return pa.table(
        {
            name: pa.array([row[at] if at < len(row) else "" for row in rows], pa.string())
            for name, at in columns.items()
        }
    )
