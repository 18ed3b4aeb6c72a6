"""A table as its file has it, before any value is interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Cells:
    name: str
    table: pa.Table
    is_text: bool = False
    first_row: int = 1
    """The number of the first data row, as a spreadsheet shows it."""
    malformed: np.ndarray | None = None
    """Marks the rows whose cells could not be told apart."""


def text_table(rows: Sequence[Sequence[str]], columns: dict[str, int]) -> pa.Table:
    """Short rows are filled with blanks."""
    return pa.table(
        {
            name: pa.array([row[at] if at < len(row) else "" for row in rows], pa.string())
            for name, at in columns.items()
        }
    )
