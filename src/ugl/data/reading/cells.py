"""A table as its file has it, before any value is interpreted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

# Events are read about so many bytes at a time: 16M rows of Parquet, or 4M of text.
CHUNK_BYTES = 3 * 2**27
SAMPLE_ROWS = 1_000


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
    record: np.ndarray | None = None
    """Where a record holds several rows, the place of each row's record."""


@dataclass(frozen=True)
class Opened:
    """A file or frame, of which the first rows have been read in all its columns."""

    sample: Cells
    read: Callable[[list[int]], Iterator[Cells]]
    """The columns at some positions."""


def in_chunks(parts: Iterable[pa.Table], empty: pa.Table, whole: bool) -> Iterator[tuple[pa.Table, int, bool]]:
    """At least one table, each with the number of rows before it and whether it is the last."""
    held: list[pa.Table] = []
    size = before = 0
    for part in parts:
        if size >= CHUNK_BYTES and not whole:
            yield pa.concat_tables(held), before, False
            before += sum(map(len, held))
            held = []
            size = 0
        held.append(part)
        size += part.nbytes
    yield pa.concat_tables(held) if held else empty, before, True


def text_table(rows: Sequence[Sequence[str]], header: Sequence[str]) -> pa.Table:
    """Short rows are filled with blanks."""
    columns = [pa.array([row[at] if at < len(row) else "" for row in rows], pa.string()) for at in range(len(header))]
    return pa.table(columns, list(header))
