"""The table of `ugl tokens`, with its default thresholds of 7 days, as DuckDB window queries.

python sql_tokens.py EVENTS.parquet AS_OF OUT.parquet
"""

import sys
from datetime import datetime

import duckdb

TOKENS = """
WITH past AS MATERIALIZED (
    -- Arithmetic on zoned times would go through the calendar library, which is far slower.
    SELECT user_id, action, item_id, epoch_us(ts) AS ts FROM read_parquet($events) WHERE epoch_us(ts) < $as_of
), neighboured AS (
    SELECT *, lag(ts) OVER behaviour AS previous, lead(ts) OVER behaviour AS following,
           row_number() OVER behaviour AS nth
    FROM past WINDOW behaviour AS (PARTITION BY user_id, action, item_id ORDER BY ts)
), edges AS (
    -- Only a run's first and last events go on, which spares a second window over the whole log.
    SELECT *, previous IS NULL OR ts - previous > $week AS is_first,
           following IS NULL OR following - ts > $week AS is_last
    FROM neighboured WHERE is_first OR is_last
), runs AS MATERIALIZED (
    SELECT user_id, action, item_id, if(is_first, ts, lag(ts) OVER behaviour) AS start, ts AS "end",
           if(is_first, 1, 1 + nth - lag(nth) OVER behaviour) AS freq,
           coalesce(following, $as_of) AS resumed
    FROM edges WINDOW behaviour AS (PARTITION BY user_id, action, item_id ORDER BY nth) QUALIFY is_last
), tokens AS (
    SELECT user_id, 'action' AS kind, action, item_id, start, "end", freq FROM runs
    UNION ALL
    SELECT user_id, 'lost', action, item_id, "end" + $week, resumed, 0 FROM runs WHERE resumed - "end" > $week
    UNION ALL
    SELECT user_id, 'silence', NULL, NULL, ts + $week,
           coalesce(lead(ts) OVER (PARTITION BY user_id ORDER BY ts), $as_of) AS resumed, 0
    FROM past QUALIFY resumed - ts > $week
)
SELECT * REPLACE (make_timestamptz(start) AS start, make_timestamptz("end") AS "end") FROM tokens
ORDER BY user_id, start, kind, action, item_id
"""
SECOND = 1_000_000


def main(events: str, as_of: str, out: str) -> None:
    times = {"as_of": round(datetime.fromisoformat(as_of).timestamp() * SECOND), "week": 7 * 86_400 * SECOND}
    duckdb.execute(f"COPY ({TOKENS}) TO $out (FORMAT parquet)", {"events": events, "out": out, **times})


if __name__ == "__main__":
    main(*sys.argv[1:])
