"""CSV with any usual separator, and JSON Lines, through DuckDB. Every cell is text, so no ID becomes a number."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from tempfile import NamedTemporaryFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.reading import limits
from ugl.data.reading.cells import Cells, in_chunks, text_table
from ugl.data.reading.columns import NAMES, Layout
from ugl.data.reading.files import File
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError

SEPARATORS = ",;\t|"
# A cell that `ugl.data.output` protected from being run as a formula.
PROTECTED = r"^'('*[-+=@])"
# Cells read beyond the header's last. Anything in them means that the row has slipped.
SPARE_CELLS = 3
BATCH_ROWS = 50_000
# DuckDB skips an empty line, and the rows after it would lose their numbers.
BLANK_LINE = re.compile(r"\n[ \t]*(?=\n)")
READ_CSV = """
SELECT {cells} FROM read_csv($path, columns = $columns, delim = $separator, skip = $skip, quote = '"', escape = '"',
    header = false, auto_detect = false, null_padding = true, strict_mode = false, parallel = false)
"""
READ_JSON = (
    "(SELECT if(starts_with(json, '{'), json, NULL) AS record FROM read_ndjson_objects($path, ignore_errors = true))"
)


def read_text(file: File, layout: Layout, encoding: str, header_only: bool) -> Iterator[Cells]:
    import duckdb

    try:
        with io.TextIOWrapper(file.stream(), encoding) as text:
            lines = list(islice(iter(lambda: _line(file, text), ""), limits.HEADER_ROWS))
        lines = [line.removeprefix("\ufeff") for line in lines]
        if not "".join(lines).strip():
            raise InputError(f"{file.name} is empty. It needs a header and at least one row.")
        if "\0" in lines[0]:
            raise UnicodeError
        content = [line for line in lines if line.strip() and not line.startswith(("#", "//"))]
        is_json = re.match(r'(\[ ?)?\{ ?"', " ".join("".join(content[:3])[:200].split()))
        yield from (_read_json_lines if is_json else _read_delimited)(file, lines, layout, encoding, header_only)
    except UnicodeError:
        raise InputError(
            f"{file.name} is not Parquet, xlsx or {encoding} text. Save it as CSV in UTF-8, "
            "or name its encoding in the config, such as input: {encoding: cp1252} or utf-16."
        ) from None
    except duckdb.InvalidInputException as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {file.name}. Look for a quote that is never closed. {cause}") from None


def _line(file: File, text: io.TextIOWrapper) -> str:
    if len(line := text.readline(limits.ROW_BYTES)) == limits.ROW_BYTES:
        raise _row_too_long(file)
    return line


def _row_too_long(file: File) -> InputError:
    return InputError(
        f"{file.name} has a row over the limit of {limits.ROW_BYTES // 2**20} MB. "
        "Look for a quote that is never closed, and write one record a line."
    )


@contextmanager
def _local_copy(file: File, encoding: str, blank: str, lines: int | None = None) -> Iterator[str]:
    """The file, or its first `lines`, as DuckDB needs it: on this disk, unpacked, in UTF-8, and with no empty line."""
    with NamedTemporaryFile(prefix="ugl-text-") as copy, io.TextIOWrapper(file.stream(), encoding) as text:
        size = 0 if lines else limits.ROW_BYTES // 2
        for block in islice(iter(lambda: text.read(size) + _line(file, text), ""), lines):
            copy.write(BLANK_LINE.sub(f"\n{blank}", "\n" + block.removeprefix("\ufeff"))[1:].encode())
            file.check_growth(copy.tell())
        copy.flush()
        yield copy.name


def _chunks(file: File, query: str, values: dict[str, object], whole: bool, first_row: int) -> Iterator[Cells]:
    with open_database() as database:
        batches = database.execute(query, values).to_arrow_reader(BATCH_ROWS)
        for table, is_last in in_chunks(batches, batches.schema, whole):
            yield Cells(file.name, table, True, first_row, is_last=is_last)
            first_row += len(table)


def _read_delimited(file: File, lines: list[str], layout: Layout, encoding: str, header_only: bool) -> Iterator[Cells]:
    separator, header, skip = _find_header(file, lines, layout)
    columns = layout.resolve(header, file.name)
    if header_only:
        yield Cells(file.name, text_table([], columns))
        return
    named = max(at for at, name in enumerate(header) if name.strip()) + 1
    names = [f"c{at}" for at in range(named + SPARE_CELLS)]
    cells = [f"coalesce({names[at]}, '')" for at in columns.values()]
    ignored = [
        f"if(contains({names[at]}, chr(10)), {names[at]}, '')" for at in range(named) if at not in columns.values()
    ]
    cells.append(f"concat({', '.join(ignored or ['NULL'])})")
    slipped = f"trim(concat({', '.join(names[named:])})) <> ''"
    with _local_copy(file, encoding, blank=" ") as path:
        values = {"path": path, "columns": dict.fromkeys(names, "VARCHAR"), "separator": separator, "skip": skip}
        query = READ_CSV.format(cells=", ".join([*cells, slipped]))
        for chunk in _chunks(file, query, values, layout.keeps_others, skip + 1):
            *found, ignored_text, malformed = chunk.table.columns
            _check_quotes(chunk, [*zip(columns, found, strict=True), ("", ignored_text)], separator, named)
            table = pa.table(list(map(_unwrapped, found)), list(columns))
            yield replace(chunk, table=table, malformed=np.asarray(malformed))


def _find_header(file: File, lines: list[str], layout: Layout) -> tuple[str, list[str], int]:
    """The row that names most of the columns, with its separator and its line. DuckDB's sniffer knows no names."""
    candidates: dict[tuple[int, ...], tuple[str, list[str], int]] = {}
    for separator in SEPARATORS:
        rows = csv.reader(lines, delimiter=separator)
        with suppress(csv.Error):
            for row in rows:
                known, width = layout.likeness(row)
                candidates.setdefault((known, width > 1, -rows.line_num, width), (separator, row, rows.line_num))
    if not candidates:
        raise _row_too_long(file)
    return candidates[max(candidates)]


def _check_quotes(chunk: Cells, columns: list[tuple[str, pa.ChunkedArray]], separator: str, width: int) -> None:
    """A stray quote swallows the rows after it into one cell. Free text may hold line breaks, but not whole rows."""
    whole_row = rf"\n([^\n\{separator}]*\{separator}){{{min(width - 1, 100)}}}[^\n]*\n"
    for name, column in columns:
        pattern = r"\S\s*\n\s*\S" if name in NAMES else whole_row
        if (at := pc.index(pc.match_substring_regex(column, pattern), True).as_py()) >= 0:
            raise InputError(
                f"{chunk.name}, row {chunk.first_row + at}: a quote opens a cell that runs over several lines "
                f"({column[at].as_py()[:40]!r}...). Close the quote or remove it."
            )


def _unwrapped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    for start, pattern in ((' "', r'^ +"(.*)" *$'), ("'", PROTECTED)):
        # ugl protects every formula that it writes, so beside a bare one an apostrophe is the user's own.
        if pc.any(pc.starts_with(column, start)).as_py() and not (
            start == "'" and pc.any(pc.starts_with(column, "=")).as_py()
        ):
            column = pc.replace_substring_regex(column, pattern, r"\1")
    return column


def _read_json_lines(file: File, lines: list[str], layout: Layout, encoding: str, header_only: bool) -> Iterator[Cells]:
    if header_only and len(lines) == limits.HEADER_ROWS:
        layout = replace(layout, optional=())  # An optional key may first appear on a later line.
    with _local_copy(file, encoding, blank="{}", lines=len(lines) if header_only else None) as path:
        with open_database() as database:
            found = database.execute(f"SELECT DISTINCT unnest(json_keys(record)) FROM {READ_JSON}", {"path": path})
            keys = sorted(key for (key,) in found.fetchmany(limits.COLUMNS + 1))
        if not keys:
            raise InputError(f"{file.name} is not JSON Lines. Write one object a line, as `jq -c '.[]'` does.")
        columns = layout.resolve(keys, file.name)
        pointers = ["/" + keys[at].replace("~", "~0").replace("/", "~1") for at in columns.values()]
        cells = ", ".join(f"coalesce(cells[{place + 1}], '')" for place in range(len(columns)))
        query = f"""SELECT {cells}, record IS NULL
            FROM (SELECT record, json_extract_string(record, $pointers) AS cells FROM {READ_JSON})"""
        for chunk in _chunks(file, query, {"path": path, "pointers": pointers}, layout.keeps_others, 1):
            *found_cells, malformed = chunk.table.columns
            yield replace(chunk, table=pa.table(found_cells, list(columns)), malformed=np.asarray(malformed))
