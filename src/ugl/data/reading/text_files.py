"""CSV with any usual separator, and JSON Lines. Every cell is read as text, so no ID becomes a number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ugl.data.reading import limits
from ugl.data.reading.cells import Cells, in_chunks, text_table
from ugl.data.reading.columns import NAMES, Layout
from ugl.data.reading.files import File
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError

SEPARATORS = ",;\t|"
# A cell that `ugl.data.output` protected from being run as a formula.
PROTECTED = r"^'('*[-+=@])"
QUOTED_AFTER_SPACE = r'^ +"(.*)" *$'
RECORDS = """
SELECT line, CASE WHEN starts_with(line, '{') AND json_valid(line) THEN line END AS record
FROM (SELECT trim(line, ' \t\r\n') AS line FROM lines)
"""


def read_text(file: File, layout: Layout, encoding: str, header_only: bool) -> Iterator[Cells]:
    try:
        lines = _first_lines(file, encoding)
        content = [line for line in lines if line.strip() and not line.startswith(("#", "//"))]
        if not "".join(lines).strip():
            raise InputError(f"{file.name} is empty. It needs a header and at least one row.")
        if re.match(r'(\[ ?)?\{ ?"', " ".join("".join(content[:3])[:200].split())):
            yield from _read_json_lines(file, lines, layout, encoding, header_only)
        else:
            yield from _read_delimited(file, lines, layout, encoding, header_only)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if "straddl" in str(error):
            raise _row_too_long(file) from None
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise _wrong_encoding(file, encoding) from None
        raise


def _first_lines(file: File, encoding: str) -> list[str]:
    with io.TextIOWrapper(file.stream(), encoding, newline="") as text:
        lines = list(islice(iter(lambda: text.readline(limits.ROW_BYTES), ""), limits.HEADER_ROWS))
    if any(len(line) == limits.ROW_BYTES for line in lines):
        raise _row_too_long(file)
    if any("\0" in line for line in lines[:1]):
        raise _wrong_encoding(file, encoding)
    return [line.removeprefix("\ufeff") for line in lines]


def _row_too_long(file: File) -> InputError:
    return InputError(
        f"{file.name} has a row over the limit of {limits.ROW_BYTES // 2**20} MB. "
        "Look for a quote that is never closed, and write one record a line."
    )


def _wrong_encoding(file: File, encoding: str) -> InputError:
    return InputError(
        f"{file.name} is not Parquet, xlsx or {encoding} text. Save it as CSV in UTF-8, "
        "or name its encoding in the config, such as input: {encoding: cp1252} or utf-16."
    )


def _rows(lines: list[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row, and the number of its last line."""
    reader = csv.reader(lines, delimiter=separator)
    with suppress(csv.Error):
        for row in reader:
            yield row, reader.line_num


def _read_delimited(file: File, lines: list[str], layout: Layout, encoding: str, header_only: bool) -> Iterator[Cells]:
    # The header is the row that names most of the columns, which also settles the separator and skips a title.
    candidates = [(separator, *row) for separator in SEPARATORS for row in _rows(lines, separator)]
    if not candidates:
        raise _row_too_long(file)
    separator, header, skip = max(candidates, key=lambda each: _rank(layout, each[1], each[2]))
    columns = layout.resolve(header, file.name)
    if header_only:
        yield Cells(file.name, text_table([], columns))
        return
    widths = Counter(len(row) for row, _ in _rows(lines[skip:], separator) if row)
    width = max(*(width for width, _ in widths.most_common(1)), max(columns.values()) + 1, 1)
    ragged: dict[int, list[str]] = {}

    def keep_ragged(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - skip - 1] = next(_rows([row.text], separator), ([row.text], 0))[0]
        return "skip" if len(ragged) <= limits.RAGGED_ROWS else "error"

    # Cells beyond the header are read too: anything in them means that the row has slipped.
    named = max(at for at, name in enumerate(header) if name.strip()) + 1
    beyond = {f"\0{at}": at for at in range(named, width)}
    last = {"\0last": min(named, width) - 1}
    wanted = columns | beyond | last
    chunks = iter([(text_table([], wanted), True)])
    start = 0
    if len(lines) > skip:
        chunks = _parse(file, encoding, skip, width, wanted, separator, layout.keeps_others, keep_ragged)
    for table, is_last in chunks:
        # The parser may have run ahead of this chunk.
        own = [place for count, place in enumerate(sorted(ragged)) if is_last or place - start - count < len(table)]
        malformed = np.zeros(len(table) + len(own), bool)
        if own:
            places = np.array(own) - start
            rows = [ragged.pop(place) for place in own]
            order = np.argsort(np.concatenate([np.delete(np.arange(len(malformed)), places), places]))
            table = pa.concat_tables([table, text_table(rows, wanted)]).take(order)
            malformed[places] = [any(cell.strip() for cell in row[named:]) for row in rows]
        for name in beyond:
            malformed |= np.asarray(pc.not_equal(pc.utf8_trim_whitespace(table[name]), ""))
        _check_quotes(file, table, separator, named, start + skip + 1)
        cells = pa.table({name: _unwrapped(table[name]) for name in columns})
        yield Cells(file.name, cells, True, start + skip + 1, malformed, is_last)
        start += len(table)


def _rank(layout: Layout, row: list[str], line: int) -> tuple[int, bool, int, int]:
    known, width = layout.likeness(row)
    return known, width > 1, -line, width


def _parse(
    file: File,
    encoding: str,
    skip: int,
    width: int,
    columns: dict[str, int],
    separator: str,
    whole: bool,
    on_ragged: Callable[[pyarrow.csv.InvalidRow], str] | None = None,
) -> Iterator[tuple[pa.Table, bool]]:
    """One thread and no line skipped, so that every row has its number."""
    names = [str(at) for at in range(width)]
    wanted = sorted({str(at) for at in columns.values()})
    with file.stream() as stream:
        reader = pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=limits.ROW_BYTES, skip_rows=skip, column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if on_ragged else False,
                newlines_in_values=bool(on_ragged),
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
        )
        for table, is_last in in_chunks(_within_limit(file, reader), reader.schema, whole):
            yield pa.table({name: table[str(at)] for name, at in columns.items()}), is_last


def _within_limit(file: File, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    size = 0
    for batch in batches:
        file.check_growth(size := size + batch.nbytes)
        yield batch


def _check_quotes(file: File, table: pa.Table, separator: str, width: int, first_row: int) -> None:
    """A stray quote swallows the rows after it into one cell. Free text may hold line breaks, but not whole rows."""
    whole_row = rf"[\r\n]([^\r\n\{separator}]*\{separator}){{{min(width - 1, 100)}}}[^\r\n]*[\r\n]"
    for name in table.column_names:
        pattern = r"\S\s*[\r\n]\s*\S" if name in NAMES else whole_row
        if (at := pc.index(pc.match_substring_regex(table[name], pattern), True).as_py()) >= 0:
            raise InputError(
                f"{file.name}, row {first_row + at}: a quote opens a cell that runs over several lines "
                f"({table[name][at].as_py()[:40]!r}...). Close the quote or remove it."
            )


def _unwrapped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    for start, pattern in ((' "', QUOTED_AFTER_SPACE), ("'", PROTECTED)):
        if pc.any(pc.starts_with(column, start)).as_py():
            column = pc.replace_substring_regex(column, pattern, r"\1")
    return column


def _read_json_lines(
    file: File, sample: list[str], layout: Layout, encoding: str, header_only: bool
) -> Iterator[Cells]:
    lines = text_table([[line] for line in sample], {"line": 0})
    first_row = 1
    keys: set[str] = set()
    if len(sample) < limits.HEADER_ROWS:
        yield _json_cells(file, lines, layout, keys)
        return
    # An optional key may first appear on a later line.
    start = _json_cells(file, lines, replace(layout, optional=()), keys)
    if header_only:
        yield start
        return
    # JSON never holds this control character unescaped, so each line arrives as one cell.
    for lines, is_last in _parse(file, encoding, 0, 1, {"line": 0}, "\x1f", layout.keeps_others):
        yield replace(_json_cells(file, lines, layout, keys), first_row=first_row, is_last=is_last)
        first_row += len(lines)


def _json_cells(file: File, lines: pa.Table, layout: Layout, seen: set[str]) -> Cells:
    """`seen` gathers the keys of the file's lines so far."""
    with open_database(lines=lines) as database:
        found = database.sql(f"SELECT DISTINCT unnest(json_keys(record)) FROM ({RECORDS}) ORDER BY 1")
        seen.update(key for (key,) in found.fetchmany(limits.COLUMNS + 1))
        keys = sorted(seen)
        if not keys:
            raise InputError(f"{file.name} is not JSON Lines. Write one object a line, as `jq -c '.[]'` does.")
        columns = layout.resolve(keys, file.name)
        pointers = ["/" + keys[at].replace("~", "~0").replace("/", "~1") for at in columns.values()]
        cells = ", ".join(f"coalesce(cells[{place + 1}], '')" for place in range(len(columns)))
        query = f"""SELECT {cells}, record IS NULL AND line <> ''
            FROM (SELECT *, json_extract_string(record, $pointers) AS cells FROM ({RECORDS}))"""
        *values, malformed = database.execute(query, {"pointers": pointers}).to_arrow_table().columns
    return Cells(file.name, pa.table(values, list(columns)), is_text=True, malformed=np.asarray(malformed))
