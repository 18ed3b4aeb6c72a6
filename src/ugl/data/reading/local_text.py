"""A text file as DuckDB needs it: on this disk, unpacked, and in UTF-8."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import pyarrow as pa

from ugl.data.reading import limits
from ugl.data.reading.files import File
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError

BATCH_ROWS = 50_000
# DuckDB skips an empty line, and the rows after it would lose their numbers.
BLANK_LINE = r"\n[ \t]*(?=\n)"


def blocks(file: File, encoding: str | None, in_lines: bool = True) -> Iterator[str]:
    """Of half a megabyte, and then up to the end of the line."""
    size = 0
    with io.TextIOWrapper(file.stream(), encoding or "utf-8") as text:
        while block := text.read(limits.ROW_BYTES // 2):
            if len(rest := text.readline(limits.ROW_BYTES) if in_lines else "") == limits.ROW_BYTES:
                raise InputError(
                    f"{file.name} has a row over the limit of {limits.ROW_BYTES // 2**20} MB. "
                    "Look for a quote that is never closed, and write one record a line."
                )
            file.check_growth(size := size + len(block) + len(rest))
            yield block.removeprefix("\ufeff") + rest


@contextmanager
def local_copy(parts: Iterable[str]) -> Iterator[str]:
    with NamedTemporaryFile("w", encoding="utf-8", prefix="ugl-text-") as copy:
        copy.writelines(parts)
        copy.flush()
        yield copy.name


def results(query: str, values: dict[str, object]) -> Iterator[pa.Table]:
    """In batches, after an empty one that has the columns."""
    with open_database() as database:
        batches = database.execute(query, values).to_arrow_reader(BATCH_ROWS)
        yield batches.schema.empty_table()
        yield from map(pa.table, batches)
