"""Events that were delivered more than once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.schema.errors import InputError

KEY = ("event_id", "user_id", "action", "item_id")


def _rank(column: pa.DictionaryArray) -> np.ndarray:
    return np.asarray(pc.rank(column.dictionary).take(column.indices).fill_null(2**62))


def without_redeliveries(events: pa.Table) -> pa.Table:
    """Keep the earliest of the rows that share an event_id, user, action and item.

    The ID alone is not enough, because each source may number its events from 1.
    """
    ids = events["event_id"].combine_chunks()
    codes = np.asarray(ids.indices.fill_null(len(ids.dictionary)))
    named = np.append(np.asarray(pc.not_equal(ids.dictionary, "")), False)
    suspects = np.flatnonzero((named & (np.bincount(codes, minlength=len(named)) > 1))[codes])
    if not len(suspects):
        return events
    rows = events.take(suspects).unify_dictionaries().combine_chunks()
    keys = np.stack([rows[name].chunk(0).indices for name in KEY])
    ts = np.asarray(rows["ts"].cast(pa.int64()))
    # Which copy stays depends on what it holds, and not on the order of the files.
    others = [rows[name].chunk(0) for name in sorted(rows.column_names) if name not in (*KEY, "ts")]
    order = np.lexsort((*map(_rank, others), ts, *keys))
    repeated = (np.diff(keys[:, order]) == 0).all(axis=0)
    at_other_times = (repeated & (np.diff(ts[order]) != 0)).sum()
    if at_other_times > max(10, len(events) // 2):
        raise InputError(
            f"event_id repeats at different times in {at_other_times:,} of {len(events):,} rows, so it names a kind "
            "of event and not one event. Ignore it in the config: input: {columns: {event_id: null}}"
        )
    keep = np.ones(len(events), bool)
    keep[suspects[order[1:][repeated]]] = False
    return events.filter(keep)
