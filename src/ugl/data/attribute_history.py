"""Tables of item and user attributes, in which a `ts` says from when a row holds. Rows are in order of ID and time."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.catalog import look_up
from ugl.data.log import positions, times
from ugl.data.segments import search_segments
from ugl.data.shards.shard import decoded
from ugl.schema.errors import InputError
from ugl.schema.tables import TIME
from ugl.schema.time import DAY, SECOND

ALWAYS = pa.scalar(-(2**62), TIME)


def is_dated(table: pa.Table | None) -> bool:
    return table is not None and "ts" in table.column_names and table["ts"].type == TIME


class Attributes:
    """A table's rows for some IDs, each of which is then asked for by its place among them."""

    def __init__(self, table: pa.Table, key: str, asked: pa.Array | pa.ChunkedArray) -> None:
        self.table = table.combine_chunks()
        self.since = times(table["ts"]) if is_dated(table) else None
        own = table[key].cast(pa.string()).combine_chunks()
        self.first = positions(asked, own)
        counts = np.bincount(positions(own, own), minlength=len(own) + 1)
        self.end = self.first + counts[self.first]

    def at(self, which: np.ndarray, ts: np.ndarray) -> pa.Table:
        """Those that held at each time, or nulls."""
        first = self.first[which].astype(np.int64)
        row = first if self.since is None else search_segments(self.since, first, self.end[which], ts + 1) - 1
        return self.table.take(pa.array(row, mask=(first < 0) | (row < first)))


def attributes_of(table: pa.Table, key: str, rows: pa.Table) -> pa.Table:
    """For each of the `rows`, the attributes that held at its time, or nulls."""
    if not is_dated(table):
        return look_up(table, key, rows[key])
    return Attributes(table, key, rows[key]).at(np.arange(len(rows)), times(rows["ts"]))


def as_first_used(items: pa.Table, uses: Iterable[pa.Table]) -> pa.Table:
    """Each item's row at its earliest time in `uses`, which is thus no later than any of them; else its first."""
    if not is_dated(items):
        return items
    parts = [part.select(["item_id", "ts"]).unify_dictionaries() for part in uses if "item_id" in part.column_names]
    used = _earliest(pa.concat_tables(decoded(_earliest(part)) for part in parts))
    listed = _earliest(items)
    first_use = pc.coalesce(look_up(used, "item_id", listed["item_id"])["ts"], listed["ts"])
    # An item is often used on the day that it is listed, and a bare date stands for that day's end.
    since = times(listed["ts"])
    is_that_day = (since % SECOND == SECOND - 1) & (times(first_use) < since) & (since - DAY < times(first_use))
    first_use = pc.if_else(is_that_day, listed["ts"], first_use)
    found = attributes_of(items, "item_id", pa.table({"item_id": listed["item_id"], "ts": first_use}))
    return found.filter(found["item_id"].is_valid()).drop_columns("ts").sort_by("item_id")


def _earliest(table: pa.Table) -> pa.Table:
    return table.group_by("item_id").aggregate([("ts", "min")]).rename_columns({"ts_min": "ts"})


def updated(stored: pa.Table | None, given: pa.Table | None, key: str) -> pa.Table | None:
    """Undated rows replace the `stored` ones of their IDs, and dated rows join them."""
    if stored is None or given is None:
        return stored
    if is_dated(given) and not is_dated(stored):
        stored = _from_always(stored)
    kept = stored
    if not is_dated(given):
        kept = stored.filter(positions(stored[key], given[key].cast(pa.string()).combine_chunks()) < 0)
        given = _from_always(given) if is_dated(stored) else given
    if missing := [name for name in stored.column_names if name not in given.column_names]:
        raise InputError(
            f"The model was trained with the attributes {', '.join(missing)}, which are missing. Add them."
        )
    try:
        given = given.select(stored.column_names).cast(stored.schema)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"An attribute no longer holds what it did in training. {error}") from None
    if not is_dated(stored):
        return pa.concat_tables([given, kept])
    return pa.concat_tables([kept, given]).sort_by([(key, "ascending"), ("ts", "ascending")])


def _from_always(table: pa.Table) -> pa.Table:
    others = [name for name in table.column_names if name != "ts"]
    return table.select(others).append_column("ts", pa.repeat(ALWAYS, len(table)))
