"""Where a log really starts and ends, whatever a few wrong clocks say."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.schema.errors import InputError
from ugl.schema.time import DAY, EPOCH

MIN_GAP_DAYS = 30


def default_as_of(events: Events) -> datetime:
    """The first whole second after the last plausible event."""
    days, counts, latest = _by_day(events)
    last = latest[days.searchsorted(_last_plausible(days, counts))]
    return EPOCH + timedelta(seconds=int(last) // 1_000_000 + 1)


def log_start(events: Events) -> datetime:
    """Midnight before the first event that is no stray."""
    return EPOCH + timedelta(days=first_plausible(*_by_day(events)[:2]))


def first_plausible(days: np.ndarray, counts: np.ndarray) -> int:
    return -_last_plausible(-days[::-1], counts[::-1])


def _by_day(events: Events) -> list[np.ndarray]:
    """The days (since 1970) that have events, in order; how many each has; and the time of its last."""

    def summed(table: pa.Table, how: str) -> pa.Table:
        totals = table.group_by("day").aggregate([("events", how), ("ts", "max")])
        return totals.rename_columns({f"events_{how}": "events", "ts_max": "ts"})

    if not len(events):
        raise InputError("The log has no events, so it has no as-of time. Give one.")
    times = (shard["ts"].cast(pa.int64()) for shard in ShardedLog.of(events).read("ts"))
    parts = [summed(pa.table({"day": pc.divide(ts, DAY), "events": ts, "ts": ts}), "count") for ts in times]
    days = summed(pa.concat_tables(parts), "sum").sort_by("day")
    return [np.asarray(days[name]) for name in ("day", "events", "ts")]


def _last_plausible(days: np.ndarray, counts: np.ndarray) -> int:
    """The day before a gap far longer than the log's usual ones, with only a few events beyond it."""
    total = counts.sum()
    later = total - counts.cumsum()
    bulk_end = int(np.argmax(later <= max(total // 100, min(5, total // 4))))
    middle = int(np.argmax(later <= total // 2))
    gaps = np.diff(days)
    mean_gap = (days[bulk_end] - days[0]) / total
    longest = max(MIN_GAP_DAYS, 3 * gaps[max(middle - 1, 0) : bulk_end].max(initial=0), 100 * mean_gap)
    breaks = np.flatnonzero(gaps[bulk_end:] > longest)
    return int(days[bulk_end + breaks[0]] if len(breaks) else days[-1])
