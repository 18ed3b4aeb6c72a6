"""Negatives for clicks that come without their impressions."""

import pyarrow as pa

from ugl.runtime.database import open_database
from ugl.schema.errors import InputError

# Negatives are drawn from so many of the latest clicks: popular then, and never an item that did not exist yet.
RECENT_CLICKS = 20_000
SPARE_DRAWS = 3

SAMPLE = f"""
WITH pool AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY ts, hash(user_id, item_id), user_id, item_id, line) AS place,
        count(*) OVER (ORDER BY ts) AS reach
    FROM clicks
), kept AS MATERIALIZED (
    SELECT * FROM pool ORDER BY hash(hash(user_id, item_id, ts)), place LIMIT $most
), draws AS (
    SELECT line, user_id, ts, draw,
        hash(hash(user_id, item_id, ts, draw, $seed)) % least(reach, {RECENT_CLICKS})::UBIGINT AS back,
        reach - back::BIGINT AS place
    FROM kept, range({SPARE_DRAWS} * $negatives) AS numbers(draw)
), negatives AS (
    SELECT draws.line, pool.item_id, min(draw) AS first_draw FROM draws JOIN pool USING (place)
    ANTI JOIN clicks ON (clicks.user_id, clicks.item_id, clicks.ts) = (draws.user_id, pool.item_id, draws.ts)
    GROUP BY ALL
)
SELECT line, item_id, 1::TINYINT AS label FROM kept
UNION ALL
SELECT line, item_id, 0 FROM negatives QUALIFY row_number() OVER (PARTITION BY line ORDER BY first_draw) <= $negatives
"""


def with_negatives(clicks: pa.Table, negatives: int, max_rows: int, seed: int) -> pa.Table:
    """Each click beside up to `negatives` other items, which share its user, time, split and context."""
    if len(clicks["item_id"].unique()) < 2:
        raise InputError("Every click is on one item, so there is no other to draw as a negative. Give impressions.")
    numbered = clicks.select(["user_id", "item_id", "ts"]).append_column("line", pa.arange(0, len(clicks)))
    with open_database(clicks=numbered) as database:
        values = {"negatives": negatives, "seed": seed, "most": max(max_rows // (negatives + 1), 1)}
        drawn = database.execute(SAMPLE, values).to_arrow_table()
    rows = clicks.take(drawn["line"])
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    return pa.table(columns | {"item_id": drawn["item_id"], "label": drawn["label"].cast(pa.int8())})
