"""Tables out: whole or not at all."""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.runtime.database import open_database
from ugl.runtime.redaction import redact
from ugl.runtime.storage import atomic_write, locate
from ugl.schema.errors import InputError, UglError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

CODECS = {".gz": "gzip", ".zst": "zstd"}
SEPARATORS = {".csv": ",", ".tsv": "\t"}
# What a spreadsheet would run. Negative numbers, @handles and base64url IDs call nothing and are left alone.
FORMULA = r"^'*(=|[-+@].*[^\w.\-]|[-+][\d.]+-\d)"
# Where a spreadsheet that expects another separator would start a cell.
CELL_BREAK = "[;\t]"
BLOCK_ROWS = 500_000


def check_destination(out: str | Path | None) -> None:
    """Refuse a name that `write_table` would, before the work is done."""
    if out is not None and _suffixes(out)[0] not in (".parquet", ".jsonl", *SEPARATORS):
        raise InputError(f"Cannot tell a format from {redact(str(out))}. End it in .parquet, .csv, .tsv or .jsonl.")


def write_table(table: pa.Table, out: str | Path | None) -> None:
    write_tables([table], out)


def write_tables(parts: Iterable[pa.Table], out: str | Path | None) -> None:
    """One table, from at least one part. The format follows the suffix; None is CSV on stdout."""
    if out is None:
        for text in _text_blocks(parts, ".csv"):
            sys.stdout.write(text.decode())
        return
    check_destination(out)
    suffix, codec = _suffixes(out)
    parts = iter(parts)
    parts = chain([next(parts)], parts)  # bad input must leave nothing behind, not even a folder
    try:
        files, path = locate(str(out))
        with atomic_write(path, files) as draft, files.open_output_stream(draft, compression=codec) as file:
            if suffix == ".parquet":
                _write_parquet(parts, file)
            else:
                for text in _text_blocks(parts, suffix):
                    file.write(text)
    except (OSError, pa.ArrowInvalid) as error:
        wrong_place = isinstance(error, PermissionError | FileExistsError | NotADirectoryError | IsADirectoryError)
        raise (InputError if wrong_place else UglError)(redact(f"Cannot write {out}: {error}")) from None


def _suffixes(out: str | Path) -> tuple[str, str | None]:
    path = Path(str(out).split("?")[0].lower() if "://" in str(out) else str(out).lower())
    return (path.with_suffix("").suffix, CODECS[path.suffix]) if path.suffix in CODECS else (path.suffix, None)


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


def _text_blocks(parts: Iterable[pa.Table], suffix: str) -> Iterator[bytes]:
    """DuckDB writes only to a path, so each block passes through a temporary file."""
    blocks = (table.slice(first, BLOCK_ROWS) for table in parts for first in range(0, len(table) or 1, BLOCK_ROWS))
    with open_database() as database, TemporaryDirectory(prefix="ugl-out-") as scratch:
        path = Path(scratch, "block")
        for number, block in enumerate(blocks):
            block = pa.table(list(map(_plain, block.columns)), block.column_names)
            if suffix == ".jsonl":
                database.register("block", block)
                database.execute("COPY block TO ? (FORMAT json)", [str(path)])
                yield path.read_bytes()
                continue
            header = pa.table([[name] for name in block.column_names], block.column_names)
            for rows in (block,) if number else (header, block):
                _write_delimited(database, rows, SEPARATORS[suffix], path)
                yield path.read_bytes()


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times as ISO 8601, and anything else that is no number, list or record as text."""
    if pa.types.is_timestamp(column.type):
        text = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        zone = "Z" if column.type.tz else ""
        return pc.replace_substring_regex(text, r"^(\S+) ([\d:]+)(?:\.0+|(\.\d+))?$", rf"\1T\2\3{zone}")
    return column if pa.types.is_primitive(column.type) or pa.types.is_nested(column.type) else column.cast(pa.string())


def _write_delimited(database: DuckDBPyConnection, rows: pa.Table, separator: str, path: Path) -> None:
    """Columns go by number, so that no user's text becomes SQL."""
    rows = rows.rename_columns([f"c{place}" for place in range(rows.num_columns)])
    cells = []
    quoted = []
    for name, kind in zip(rows.column_names, rows.schema.types, strict=True):
        if pa.types.is_string(kind):
            cells.append(f"if(regexp_matches({name}, $${FORMULA}$$), chr(39) || {name}, nullif({name}, '')) AS {name}")
            quoted += [name] if pc.any(pc.match_substring_regex(rows[name], CELL_BREAK)).as_py() else []
        elif pa.types.is_nested(kind) and not pa.types.is_floating(getattr(kind, "value_type", kind)):
            cells.append(f"to_json({name}) AS {name}")
            quoted.append(name)
        else:
            cells.append(name)
    options = f"FORMAT csv, HEADER false, DELIMITER '{separator}'"
    options += f", FORCE_QUOTE ({', '.join(quoted)})" if quoted else ""
    database.register("block", rows)
    database.execute(f"COPY (SELECT {', '.join(cells)} FROM block) TO ? ({options})", [str(path)])
