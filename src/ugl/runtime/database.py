"""DuckDB, set up so that the machine's zone never matters and nothing is fetched or left behind."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def open_database(zone: str | None = None, **tables: pa.Table) -> Iterator[DuckDBPyConnection]:
    import duckdb  # A clean Parquet file is read without it.

    # DuckDB makes the folder only if it spills, and removes it afterwards.
    spill = tempfile.mktemp(prefix="ugl-spill-")
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": spill}) as database:
        database.execute("SET memory_limit = '2GB'")
        database.execute("SET enable_progress_bar = false")
        database.execute("SET TimeZone = ?", [zone or "UTC"])
        for name, table in tables.items():
            database.register(name, table)
        yield database
