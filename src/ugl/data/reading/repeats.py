"""Events that were delivered more than once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.schema.time import DAY

KEY = ("event_id", "user_id", "action", "item_id")
LONGEST_RETRY = DAY
MAX_SHARED = 0.01
MAX_RETRIED = 0.25


def _rank(column: pa.DictionaryArray) -> np.ndarray:
    return np.asarray(pc.rank(column.dictionary).take(column.indices).fill_null(2**62))


def without_redeliveries(events: pa.Table) -> pa.Table:
    """Keep the earliest of the rows that share an event_id, user, action, item and time.

    A retry may carry a later time. That is believed only of IDs that each name one event, as a counter's do not.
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
    delay = np.diff(ts[order])
    shared = np.count_nonzero(~repeated) + 1 - len(np.unique(keys[0]))
    retried = np.count_nonzero(repeated & (delay > 0))
    is_unique = shared <= MAX_SHARED * len(events) and retried <= max(MAX_RETRIED * len(events), 1)
    keep = np.ones(len(events), bool)
    keep[suspects[order[1:][repeated & (delay <= LONGEST_RETRY * is_unique)]]] = False
    return events.filter(keep)
