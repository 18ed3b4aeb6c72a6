"""One file or data frame, whatever its format, as cells. The format is told by content, not by name."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, time
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ugl.data.reading import limits
from ugl.data.reading.cells import Cells, in_chunks, text_table
from ugl.data.reading.columns import Layout
from ugl.data.reading.files import File, reading
from ugl.data.reading.text_files import read_text
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError
from ugl.schema.tables import EVENT_TEXT


def read_file(file: File, layout: Layout, encoding: str, header_only: bool = False) -> Iterator[Cells]:
    """Events come in chunks. Other tables come whole, since a further column's type depends on all its cells."""
    layout, from_folders = layout.split_off(file.partition)
    with reading(file.name):
        with file.stream() as stream:
            magic = stream.read(4)
        if magic == b"PAR1":
            chunks = _read_parquet(file, layout, header_only)
        elif magic == b"PK\x03\x04":
            chunks = iter([_read_workbook(file, layout, header_only)])
        else:
            chunks = read_text(file, layout, encoding, header_only)
        for cells in chunks:
            table = cells.table
            for name, value in from_folders.items():
                if name not in table.column_names:
                    table = table.append_column(name, pa.repeat(value, len(table)))
            yield replace(cells, table=table)


def read_frame(frame: Any, layout: Layout) -> Cells:
    name = "The data frame"
    table = frame_table(frame)
    return Cells(name, pa.table({column: table[at] for column, at in layout.resolve(table.column_names, name).items()}))


def frame_table(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow table as Arrow. A pandas index counts as columns if it has a name."""
    if hasattr(frame, "iloc") and frame.ndim == 2:
        if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
            frame = frame.reset_index()
        return pa.table([_from_pandas(series) for _, series in frame.items()], [str(name) for name in frame.columns])
    frame = frame.collect() if hasattr(frame, "collect") else frame
    try:
        return pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    except (TypeError, ValueError):
        raise InputError(f"Expected a path or a pandas, Polars or Arrow table, not {type(frame).__name__}.") from None


def _from_pandas(series: Any) -> pa.Array:
    try:
        return pa.array(series)
    except (pa.ArrowException, OverflowError):  # numbers and text in one column
        return pa.array(series.astype("string"))


def _seekable(file: File) -> pa.NativeFile:
    if file.codec is None:
        return file.filesystem.open_input_file(file.info.path)
    with file.stream() as stream:
        content = bytearray()
        while block := stream.read(2**24):
            content += block
            file.check_growth(len(content))
    return pa.BufferReader(content)


def _read_parquet(file: File, layout: Layout, header_only: bool) -> Iterator[Cells]:
    with _seekable(file) as source:
        parquet = pq.ParquetFile(source)
        _check_size(file, parquet.metadata)
        names = parquet.schema_arrow.names
        columns = {column: names[at] for column, at in layout.resolve(names, file.name).items()}
        flat = set(parquet.schema.names)
        first_row = 1
        encoded = [name for column, name in columns.items() if column in EVENT_TEXT and name in flat]
        options = {"read_dictionary": encoded, "pre_buffer": False, "buffer_size": 2**20}
        parquet = pq.ParquetFile(source, metadata=parquet.metadata, **options)
        batches = () if header_only else _batches(parquet, list(dict.fromkeys(columns.values())))
        for table, is_last in in_chunks(batches, parquet.schema_arrow, layout.keeps_others):
            named = pa.table({column: table[name] for column, name in columns.items()})
            yield Cells(file.name, named, first_row=first_row, is_last=is_last)
            first_row += len(table)


def _batches(parquet: pq.ParquetFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
    for group in range(parquet.num_row_groups):
        yield from parquet.iter_batches(2**21, [group], columns)


def _check_size(file: File, metadata: pq.FileMetaData) -> None:
    if metadata.num_rows > limits.ROWS:
        raise InputError(f"{file.name} has {metadata.num_rows:,} rows; the limit is {limits.ROWS:,}.")
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    file.check_growth(max(unpacked, metadata.num_rows * 8))


def _read_workbook(file: File, layout: Layout, header_only: bool) -> Cells:
    import openpyxl

    with _seekable(file) as source:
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
            columns = layout.resolve(header, file.name)
            rows = [] if header_only else list(islice(_sheet_rows(sheet, max(columns.values()) + 1), number, None))
        except (InputError, OSError):
            raise
        except Exception:  # A damaged workbook raises almost anything, from zip, zlib and the XML parser.
            raise InputError(
                f"{file.name} is a zip archive or a damaged workbook. Unpack it, or save it again."
            ) from None
    return Cells(file.name, text_table(rows, columns), is_text=True, first_row=number + 1)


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
