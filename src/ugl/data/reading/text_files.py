"""Delimited text, through DuckDB. Every cell is text, so no ID becomes a number."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import FileFormat
from ugl.data.reading import limits
from ugl.data.reading.cells import SAMPLE_ROWS, Cells, Opened, in_chunks, text_table
from ugl.data.reading.columns import Layout, check_width
from ugl.data.reading.files import File
from ugl.data.reading.json_files import open_json
from ugl.data.reading.local_text import BLANK_LINE, blocks, local_copy, results
from ugl.schema.errors import InputError

DELIMITERS = (",", ";", "\t", "|", "::")
# What a delimiter of several characters is replaced by.
UNIT_SEPARATOR = "\x1f"
# A cell that `ugl.data.output` protected from being run as a formula.
PROTECTED = r"^'('*[-+=@])"
# Cells read beyond the header's last. Anything in them means that the row has slipped.
SPARE_CELLS = 3
READ_CSV = """
SELECT {cells} FROM read_csv($path, columns = $columns, delim = $delimiter, skip = $skip, quote = $quote,
    escape = $quote, header = false, auto_detect = false, null_padding = true, strict_mode = false, parallel = false)
"""


@contextmanager
def open_text(file: File, layout: Layout, form: FileFormat) -> Iterator[Opened]:
    import duckdb

    try:
        start = next(blocks(file, form.encoding, in_lines=False), "")
        if not start.strip():
            raise InputError(f"{file.name} is empty. It needs a header and at least one row.")
        if "\0" in start.partition("\n")[0]:
            raise UnicodeError
        if json := re.match(r'(?:\s*(?:#|//).*\n)*\s*(\[\s*)?\{\s*"(.*)', start):
            is_document = bool(json[1] or "\n" in json[0].strip().rpartition("{")[2] or json[0].rstrip()[-1] in "[{")
            with open_json(file, layout, form.encoding, is_document) as opened:
                yield opened
        else:
            yield _open_delimited(file, layout, form)
    except UnicodeError:
        raise InputError(
            f"{file.name} is not Parquet, xlsx or {form.encoding or 'utf-8'} text. Save it as CSV in UTF-8, "
            "or name its encoding in the config, such as input: {encoding: cp1252} or utf-16."
        ) from None
    except (duckdb.InvalidInputException, duckdb.BinderException) as error:
        cause = re.sub(r' in file "[^"]*"', "", str(error).partition("\n")[0])[:300]
        raise InputError(
            f"Cannot read {file.name}. Look for a quote or a bracket that is never closed. {cause}"
        ) from None


@dataclass
class _Dialect:
    delimiter: str
    header: list[str]
    skip: int
    quoting: bool | None

    @property
    def character(self) -> str:
        return _character(self.delimiter)

    def copied(self, text: Iterable[str]) -> Iterator[str]:
        """A TSV is often written with no quoting. It has some only if a line with a quote is not one whole row."""
        for block in text:
            if self.quoting is None and '"' in block:
                widths = {line.count("\t") + 1 for line in block.split("\n") if '"' in line}
                self.quoting = (self.delimiter != "\t" or widths != {len(self.header)}) or None
            yield re.sub(BLANK_LINE, "\n ", "\n" + block.replace(self.delimiter, self.character))[1:]


def _character(delimiter: str) -> str:
    return delimiter if len(delimiter.encode()) == 1 else UNIT_SEPARATOR


def _open_delimited(file: File, layout: Layout, form: FileFormat) -> Opened:
    lines = next(blocks(file, form.encoding)).split("\n")[: limits.HEADER_ROWS + SAMPLE_ROWS]
    dialect = _find_header(lines, layout, form)
    check_width(dialect.header, file.name)
    rows = [row for _, row in _rows(lines[dialect.skip :], dialect.delimiter, form) if any(row)]
    sample = Cells(file.name, _unwrapped(text_table(rows[:SAMPLE_ROWS], dialect.header)), True, dialect.skip + 1)
    return Opened(sample, partial(_read_delimited, file, dialect, layout, form))


def _rows(lines: list[str], delimiter: str, form: FileFormat) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its last line."""
    character = _character(delimiter)
    quoting: Any = csv.QUOTE_NONE if form.quoting is False else csv.QUOTE_MINIMAL
    rows = csv.reader(
        (line.replace(delimiter, character) + "\n" for line in lines), delimiter=character, quoting=quoting
    )
    with suppress(csv.Error):
        yield from ((rows.line_num, row) for row in rows)


def _find_header(lines: list[str], layout: Layout, form: FileFormat) -> _Dialect:
    """The row that names most of the columns. DuckDB's sniffer knows no names, and takes a title for the header."""
    candidates = {(-1, False, 0, 0): _Dialect(",", [""], 0, None)}
    for delimiter in [form.delimiter] if form.delimiter else DELIMITERS:
        for line, row in _rows(lines[: limits.HEADER_ROWS], delimiter, form):
            known, width = layout.likeness(row)
            candidates.setdefault((known, width > 1, -line, width), _Dialect(delimiter, row, line, form.quoting))
    best = candidates[max(candidates)]
    if form.header and not (layout.fits(best.header) and len(best.header) != len(form.header)):
        best.skip *= layout.fits(best.header)
        best.header = list(form.header)
    return best


def _read_delimited(
    file: File, dialect: _Dialect, layout: Layout, form: FileFormat, wanted: list[int]
) -> Iterator[Cells]:
    named = max(at for at, name in enumerate(dialect.header) if name.strip() or at in wanted) + 1
    names = [f"c{at}" for at in range(named + SPARE_CELLS)]
    cells = [f"coalesce({names[at]}, '')" for at in wanted]
    cells.append(f"concat({', '.join(f'if(contains({name}, chr(10)), {name}, NULL)' for name in names[:named])})")
    cells.append(f"trim(concat({', '.join(names[named:])})) <> ''")
    # Free text may hold line breaks, but not whole rows.
    character = f"\\x{ord(dialect.character):02x}"
    whole_row = rf"\n([^\n{character}]*{character}){{{min(named - 1, 100)}}}[^\n]*\n"
    with local_copy(dialect.copied(blocks(file, form.encoding))) as path:
        values: dict[str, object] = {"path": path, "columns": dict.fromkeys(names, "VARCHAR"), "skip": dialect.skip}
        values |= {"delimiter": dialect.character, "quote": '"' if dialect.quoting else ""}
        parts = results(READ_CSV.format(cells=", ".join(cells)), values)
        for chunk, before, is_last in in_chunks(parts, next(parts), layout.keeps_others):
            *found, on_several_lines, malformed = chunk.columns
            first_row = dialect.skip + 1 + before
            if pc.max(on_several_lines).as_py():
                _check_quotes(file.name, first_row, on_several_lines, whole_row)
                for column in compress(found, (layout.knows(dialect.header[at]) for at in wanted)):
                    _check_quotes(file.name, first_row, column, r"\S\s*\n\s*\S")
            table = pa.table(found, [dialect.header[at] for at in wanted])
            table = _unwrapped(table, is_unquoted=dialect.quoting is None)
            yield Cells(file.name, table, True, first_row, np.asarray(malformed), is_last)


def _check_quotes(file: str, first_row: int, cells: pa.ChunkedArray, pattern: str) -> None:
    """A stray quote swallows the rows after it into one cell."""
    if (at := pc.index(pc.match_substring_regex(cells, pattern), True).as_py()) >= 0:
        raise InputError(
            f"{file}, row {first_row + at}: a quote opens a cell that runs over several lines "
            f"({cells[at].as_py()[:40]!r}...). Close the quote or, if the file quotes nothing, "
            "say so in the config: input: {quoting: false}"
        )


def _unwrapped(table: pa.Table, is_unquoted: bool = False) -> pa.Table:
    def unwrapped(column: pa.ChunkedArray) -> pa.ChunkedArray:
        def has(start: str) -> bool:
            return bool(pc.any(pc.starts_with(column, start)).as_py())

        if has(' "') or (is_unquoted and has('"')):
            is_quoted = pc.match_substring_regex(column, r'^ *"([^"]|"")*" *$')
            inside = pc.replace_substring(pc.replace_substring_regex(column, r'^ *"|" *$', ""), '""', '"')
            column = pc.if_else(is_quoted, inside, column)
        # ugl protects every formula that it writes, so beside a bare one an apostrophe is the user's own.
        return pc.replace_substring_regex(column, PROTECTED, r"\1") if has("'") and not has("=") else column

    return pa.table(list(map(unwrapped, table.columns)), table.column_names)
