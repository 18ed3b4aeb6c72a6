"""Users who have been erased are known only by the SHA-256 of their IDs."""

import re
from collections.abc import Collection, Iterable
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.data.stored import load_table
from ugl.runtime.home import create_home, home
from ugl.runtime.storage import atomic_write

ERASED_FILE = "erased.parquet"
SEPARATORS = (r"[,;\t|]|::", r"\s")


def id_hashes(users: Iterable[str]) -> list[bytes]:
    return [sha256(user.encode()).digest() for user in users]


def without_erased(table: pa.Table, erased: Collection[bytes]) -> pa.Table:
    if not (erased and len(table) and "user_id" in table.column_names):
        return table
    users = table["user_id"].cast(pa.string())
    names = users.unique().drop_null()
    is_erased = np.array([each in erased for each in id_hashes(names.to_pylist())], bool)
    kept = table.filter(~np.asarray(pc.is_in(users, names.filter(is_erased))))
    if not pa.types.is_dictionary((column := kept["user_id"]).type):
        return kept
    # A dictionary would go on naming them, and be written with the rows.
    renamed = column.cast(pa.string()).combine_chunks().dictionary_encode().cast(column.type)
    return kept.set_column(kept.column_names.index("user_id"), "user_id", renamed)


def without_traces(bad_rows: pa.Table, erased: Collection[bytes]) -> pa.Table:
    """In a row that has slipped, the ID may be in any cell, or be part of one."""

    def has_trace(row: dict) -> bool:
        cells = [cell for name, cell in row.items() if isinstance(cell, str) and name not in ("file", "reason")]
        parts = [part.strip(" \"'") for cell in cells for pattern in SEPARATORS for part in re.split(pattern, cell)]
        return any(each in erased for each in id_hashes(cells + parts))

    return bad_rows.filter(~np.fromiter(map(has_trace, bad_rows.to_pylist()), bool)) if erased else bad_rows


def erased_in_home() -> frozenset[bytes]:
    """A copy of the list that Feast's snapshots keep, for commands that ask no store."""
    table = load_table(home() / ERASED_FILE)
    return frozenset(table["sha256"].to_pylist() if table else ())


def keep_in_home(erased: Collection[bytes]) -> None:
    with atomic_write(create_home() / ERASED_FILE) as draft:
        pq.write_table(pa.table({"sha256": sorted(erased)}), Path(draft))
