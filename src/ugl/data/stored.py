"""Optional tables that ugl keeps as Parquet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def save_table(table: pa.Table | None, path: Path) -> None:
    if table is not None:
        pq.write_table(table, path)


def load_table(path: Path) -> pa.Table | None:
    return pq.ParquetFile(path).read() if path.exists() else None


def stored_schema(path: Path) -> pa.Schema | None:
    return pq.read_schema(path) if path.exists() else None
