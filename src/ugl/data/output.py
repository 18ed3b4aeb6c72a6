"""Tables out: whole or not at all."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.runtime.redaction import redact
from ugl.runtime.storage import locate
from ugl.schema.errors import InputError, UglError

CODECS = {".gz": "gzip", ".zst": "zstd"}
SEPARATORS = {".csv": ",", ".tsv": "\t"}
# What a spreadsheet would run. Negative numbers, @handles and base64url IDs call nothing and are left alone.
FORMULA = r"^'*(=|[-+@].*[^\w.\-]|[-+][\d.]+-\d)"


def check_destination(out: str | Path | None) -> None:
    """Refuse a name that `write_table` would, before the work is done."""
    if out is not None and _suffixes(out)[0] not in (".parquet", ".jsonl", *SEPARATORS):
        raise InputError(f"Cannot tell a format from {redact(str(out))}. End it in .parquet, .csv, .tsv or .jsonl.")


def write_table(table: pa.Table, out: str | Path | None) -> None:
    write_tables([table], out)


def write_tables(parts: Iterable[pa.Table], out: str | Path | None) -> None:
    """One table, from at least one part. The format follows the suffix; None is CSV on stdout."""
    if out is None:
        for text in _delimited(parts, ","):
            sys.stdout.write(text)
        return
    check_destination(out)
    suffix, codec = _suffixes(out)
    parts = chain([next(rest := iter(parts))], rest)  # bad input must leave nothing behind, not even a folder
    with _replacing(str(out), codec) as file:
        if suffix == ".parquet":
            _write_parquet(parts, file)
        else:
            for text in _json_lines(parts) if suffix == ".jsonl" else _delimited(parts, SEPARATORS[suffix]):
                file.write(text.encode())


def _suffixes(out: str | Path) -> tuple[str, str | None]:
    path = Path(str(out).split("?")[0].lower() if "://" in str(out) else str(out).lower())
    return (path.with_suffix("").suffix, CODECS[path.suffix]) if path.suffix in CODECS else (path.suffix, None)


@contextmanager
def _replacing(out: str, codec: str | None) -> Iterator[BinaryIO]:
    try:
        filesystem, path = locate(out)
        folder, _, name = path.rpartition("/")
        partial = f"{folder}/.{name}.{os.getpid()}.partial"
        if filesystem.type_name == "local":
            Path(folder).mkdir(parents=True, exist_ok=True)
        file = filesystem.open_output_stream(partial, compression=codec)
        try:
            with file:
                yield file
            filesystem.move(partial, path)
        finally:
            if filesystem.get_file_info(partial).is_file:
                filesystem.delete_file(partial)
    except (OSError, pa.ArrowInvalid) as error:
        wrong_place = isinstance(error, PermissionError | FileExistsError | NotADirectoryError | IsADirectoryError)
        raise (InputError if wrong_place else UglError)(redact(f"Cannot write {out}: {error}")) from None


def _write_parquet(parts: Iterator[pa.Table], file: BinaryIO) -> None:
    table = next(parts)
    encoded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    times = {field.name: "DELTA_BINARY_PACKED" for field in table.schema if pa.types.is_timestamp(field.type)}
    # Without Arrow's schema, encoded text reads back as plain text.
    options = {"use_dictionary": encoded + text, "column_encoding": times, "store_schema": not encoded}
    with pq.ParquetWriter(file, table.schema, write_statistics=False, **options) as writer:
        writer.write_table(table)
        for table in parts:
            writer.write_table(table)


def _iso(column: pa.Array) -> pa.Array:
    text = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
    zone = "Z" if column.type.tz else ""
    return pc.replace_substring_regex(text, r"^(\S+) ([\d:]+)(?:\.0+|(\.\d+))?$", rf"\1T\2\3{zone}")


def _cells(column: pa.Array, separator: str) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        return _iso(column).fill_null("")
    if pa.types.is_nested(column.type):
        column = pa.array([None if value is None else json.dumps(value, default=str) for value in column.to_pylist()])
    text = column.cast(pa.string()).fill_null("")
    if pa.types.is_primitive(column.type):
        return text
    text = _rewritten(text, FORMULA, lambda cells: ("'", cells))
    return _rewritten(text, f'["\r\n;\t{separator}]', lambda cells: ('"', pc.replace_substring(cells, '"', '""'), '"'))


def _rewritten(text: pa.Array, pattern: str, pieces: Callable[[pa.Array], tuple]) -> pa.Array:
    marked = pc.match_substring_regex(text, pattern)
    return pc.if_else(marked, pc.binary_join_element_wise(*pieces(text), ""), text) if marked.true_count else text


def _delimited(parts: Iterable[pa.Table], separator: str) -> Iterator[str]:
    for number, table in enumerate(parts):
        if not number:
            yield separator.join(_cells(pa.array(table.column_names), separator).to_pylist()) + "\n"
        for batch in table.to_batches(50_000):
            lines = pc.binary_join_element_wise(*(_cells(column, separator) for column in batch.columns), separator)
            yield "\n".join([*lines.to_pylist(), ""])


def _json_lines(parts: Iterable[pa.Table]) -> Iterator[str]:
    for batch in (batch for table in parts for batch in table.to_batches(50_000)):
        columns = [_iso(column) if pa.types.is_timestamp(column.type) else column for column in batch.columns]
        rows = pa.record_batch(columns, batch.column_names).to_pylist()
        yield "".join(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows)
