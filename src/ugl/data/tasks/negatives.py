"""Negatives for clicks that come without their impressions."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.log import Rows, times
from ugl.data.sampling import in_sampling_order, sampling_hash
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError

# Negatives are drawn from so many of the latest clicks: popular then, and never an item that did not exist yet.
RECENT_CLICKS = 20_000
SPARE_DRAWS = 3
# What an item with no recent click counts for.
UNSEEN_CLICKS = 0.1
KEYS = ["user_id", "item_id", "ts"]

# For each click, the first different items drawn that the user did not click at that time.
NEGATIVES = """
SELECT line, item_id FROM draws ANTI JOIN clicks USING (user_id, item_id, ts) GROUP BY line, item_id
QUALIFY row_number() OVER (PARTITION BY line ORDER BY min(draw)) <= $negatives
"""


def with_negatives(
    clicks: pa.Table, negatives: int, max_rows: int, seed: int, since: datetime | None = None
) -> pa.Table:
    """Each click beside up to `negatives` other items, which share its user, time, split and context."""
    if len(clicks["item_id"].unique()) < 2:
        raise InputError("Every click is on one item, so there is no other to draw as a negative. Give impressions.")
    shuffled = in_sampling_order(clicks, KEYS)
    kept = (shuffled.filter(pc.field("ts") >= since) if since else shuffled)[: max(max_rows // (negatives + 1), 1)]
    draws = _draws(kept.select(KEYS), shuffled.select(KEYS).sort_by("ts"), SPARE_DRAWS * negatives, seed)
    with open_database(clicks=clicks.select(KEYS), draws=draws) as database:
        drawn = database.execute(NEGATIVES, {"negatives": negatives}).to_arrow_table()
    others = _with_column(kept.take(drawn["line"]), "item_id", drawn["item_id"])
    return pa.concat_tables(
        _with_column(rows, "label", pa.repeat(pa.scalar(label, pa.int8()), len(rows)))
        for rows, label in ((kept, 1), (others, 0))
    )


def log_sampling_rate(clicked: np.ndarray, clicked_at: np.ndarray, rows: Rows, negatives: int) -> np.ndarray:
    """How likely each row's item was to be drawn as a negative then. The clicks' items are in time order.

    Added to a logit that was learned against such negatives, it gives one against all items.
    """
    assert rows.item is not None
    size = len(clicked) + 1
    places = np.sort(clicked.astype(np.int64) * size + np.arange(len(clicked)))
    own = rows.item.astype(np.int64) * size
    end = clicked_at.searchsorted(rows.ts)
    start = (end - RECENT_CLICKS).clip(0)
    share = (places.searchsorted(own + end) - places.searchsorted(own + start) + UNSEEN_CLICKS) / (end - start + 1)
    return np.log1p(-((1 - share) ** negatives))


def _draws(clicks: pa.Table, pool: pa.Table, count: int, seed: int) -> pa.Table:
    """Each of `clicks`, `count` times, with the item of a recent click of `pool`, which is in time order."""
    line, draw = np.divmod(np.arange(len(clicks) * count), count)
    draws = clicks.take(line).append_column("draw", [draw])
    place = sampling_hash(draws.append_column("seed", pa.repeat(seed, len(draws))))
    end = times(pool["ts"]).searchsorted(times(draws["ts"]), "right")
    back = (place * np.minimum(end, RECENT_CLICKS)).astype(np.int64)
    return _with_column(draws, "item_id", pool["item_id"].take(end - 1 - back)).append_column("line", [line])


def _with_column(table: pa.Table, name: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | {name: values})
