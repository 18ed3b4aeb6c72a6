"""One file or data frame, whatever its format, as cells. The format is told by content, not by name."""

import codecs
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time
from itertools import compress, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config.inputs import FileFormat
from ugl.data.reading import limits
from ugl.data.reading.cells import SAMPLE_ROWS, Cells, Opened, in_chunks, text_table
from ugl.data.reading.columns import Layout, check_width
from ugl.data.reading.files import ZIP, File, reading
from ugl.data.reading.nesting import flattened, root_of, selected
from ugl.data.reading.text_files import open_text
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError

QUICK_BYTES = 2**20


@contextmanager
def open_file(file: File, layout: Layout, form: FileFormat) -> Iterator[Opened]:
    """Events come in chunks. Other tables come whole, since a further column's type depends on all its cells."""
    with reading(file.name):
        with file.stream() as stream:
            magic = stream.read(4)
        if magic not in (b"PAR1", ZIP):
            with open_text(file, layout, form) as opened:
                yield opened
            return
        with _seekable(file) as source:
            yield (_open_workbook if magic == ZIP else _open_parquet)(file, source, layout)


def is_slow_to_open(file: File) -> bool:
    """Large JSON and workbooks, all of which must be read first."""
    with reading(file.name), file.stream() as stream:
        start = stream.read(QUICK_BYTES)
    return len(start) == QUICK_BYTES and start.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"[", ZIP))


def open_frame(frame: Any, layout: Layout) -> Opened:
    table = frame_table(frame)
    return _in_memory(Cells("The data frame", flattened(table) if layout.is_flattened else table))


def _in_memory(cells: Cells) -> Opened:
    table = cells.table
    return Opened(replace(cells, table=table[:SAMPLE_ROWS]), lambda at: iter([replace(cells, table=table.select(at))]))


def frame_table(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow table as Arrow. A pandas index counts as columns if it has a name."""
    if hasattr(frame, "iloc") and frame.ndim == 2:
        if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
            frame = frame.reset_index()
        return pa.table([_from_pandas(series) for _, series in frame.items()], [str(name) for name in frame.columns])
    frame = frame.collect() if hasattr(frame, "collect") else frame
    try:
        return pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    except TypeError, ValueError:
        raise InputError(f"Expected a path or a pandas, Polars or Arrow table, not {type(frame).__name__}.") from None


def _from_pandas(series: Any) -> pa.Array:
    try:
        return pa.array(series)
    except pa.ArrowException, OverflowError:  # numbers and text in one column
        return pa.array(series.astype("string"))


def _seekable(file: File) -> pa.NativeFile:
    if file.codec is None and not file.is_zipped:
        return file.open()
    with file.stream() as stream:
        content = bytearray()
        while block := stream.read(2**24):
            content += block
            file.check_growth(len(content))
    return pa.BufferReader(content)


def _open_parquet(file: File, source: pa.NativeFile, layout: Layout) -> Opened:
    parquet = pq.ParquetFile(source, pre_buffer=False, buffer_size=2**20)
    _check_size(file, parquet.metadata)
    flatten = flattened if layout.is_flattened else pa.table
    first = next(parquet.iter_batches(SAMPLE_ROWS), None)
    sample = flatten(parquet.schema_arrow.empty_table() if first is None else pa.table(first))

    def read(positions: list[int]) -> Iterator[Cells]:
        empty = sample.select(positions)[:0]
        roots = list(dict.fromkeys(map(root_of, empty.schema)))
        is_text = [pa.types.is_string(field.type) or pa.types.is_large_string(field.type) for field in empty.schema]
        encoded = [field.name for field in compress(empty.schema, is_text) if field.name == root_of(field)]
        options = {"read_dictionary": [] if layout.keeps_others else encoded, "pre_buffer": False, "buffer_size": 2**20}
        reader = pq.ParquetFile(source, metadata=parquet.metadata, **options)
        batches = (
            each for group in range(reader.num_row_groups) for each in reader.iter_batches(2**21, [group], roots)
        )
        parts = (selected(flatten(pa.table(batch)), empty.schema) for batch in batches)
        for table, before, is_last in in_chunks(parts, empty, layout.keeps_others):
            yield Cells(file.name, table, first_row=before + 1, is_last=is_last)

    return Opened(Cells(file.name, sample), read)


def _check_size(file: File, metadata: pq.FileMetaData) -> None:
    if metadata.num_rows > limits.ROWS:
        raise InputError(f"{file.name} has {metadata.num_rows:,} rows; the limit is {limits.ROWS:,}.")
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    file.check_growth(max(unpacked, metadata.num_rows * 8))


def _open_workbook(file: File, source: pa.NativeFile, layout: Layout) -> Opened:
    import openpyxl

    try:
        file.check_growth(sum(part.file_size for part in zipfile.ZipFile(source).infolist()))
        workbook = openpyxl.load_workbook(source, read_only=True, data_only=True)
        headers = {sheet: _header(sheet, layout) for sheet in workbook.worksheets}
        fitting = [sheet for sheet, (_, header) in headers.items() if layout.fits(header)]
        if len(fitting) > 1:
            titles = listing([sheet.title for sheet in fitting])
            raise InputError(f"{file.name}: the sheets {titles} could each be meant. Save each as its own file.")
        sheet = fitting[0] if fitting else max(headers, key=lambda each: layout.likeness(headers[each][1]))
        number, header = headers[sheet]
        check_width(header, file.name)
        rows = list(islice(_sheet_rows(sheet, len(header)), number, None))
    except InputError, OSError:
        raise
    except Exception:  # A damaged workbook raises almost anything, from zip, zlib and the XML parser.
        raise InputError(f"{file.name} is a damaged workbook or a zip in a zip. Save it again, or unpack it.") from None
    return _in_memory(Cells(file.name, text_table(rows, header), is_text=True, first_row=number + 1))


def _header(sheet: Any, layout: Layout) -> tuple[int, list[str]]:
    rows = enumerate(islice(_sheet_rows(sheet), limits.HEADER_ROWS), 1)
    return max(rows, key=lambda row: layout.likeness(row[1]), default=(1, []))


def _sheet_rows(sheet: Any, width: int | None = None) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a wrong size.
    return ([_cell_text(cell) for cell in row] for row in sheet.iter_rows(max_col=width))


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bool | str) or not isinstance(value, int | float):
        return str(value)
    if abs(value) >= 1e15:  # A spreadsheet keeps 15 digits; written this way, the number cannot pass as an ID.
        return f"{value:.14E}"
    if value != int(value):
        return str(value)
    shown_digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
    return str(int(value)).zfill(shown_digits)
