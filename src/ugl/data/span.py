"""Where a log really starts and ends, whatever a few wrong clocks say."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.schema.errors import InputError
from ugl.schema.time import DAY, EPOCH

MIN_GAP_DAYS = 30
RECENT_DAYS = 14
MAX_STRAGGLERS = 1_000
MIN_EXPECTED_EVENTS = 30  # in a gap, for its being empty to be no chance


def default_as_of(events: Events) -> datetime:
    """The first whole second after the last plausible event."""
    days, counts, latest = _by_day(events)
    kept = days <= _last_plausible(days, counts)
    last = latest[_before_stragglers(days[kept], counts[kept])]
    return EPOCH + timedelta(seconds=int(last) // 1_000_000 + 1)


def longest_recent_gap(events: Events) -> timedelta:
    """Between days with events, near the log's end."""
    days, counts, _ = _by_day(events)
    return timedelta(days=int(np.diff(days[days <= _last_plausible(days, counts)][-RECENT_DAYS:]).max(initial=0)))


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


def _before_stragglers(days: np.ndarray, counts: np.ndarray) -> int:
    """The place of a busy log's last day, where a few events follow it after days with none."""
    later = counts.sum() - counts.cumsum()
    empty = np.diff(days) - 1
    for place in np.flatnonzero((empty > 0) & (later[:-1] <= MAX_STRAGGLERS)).tolist():
        lately = slice(max(place - RECENT_DAYS, 0), place)
        usual = np.median(counts[lately]) if place else 0
        is_unusual = empty[place] > 3 * empty[lately].max(initial=0) and empty[place] * usual >= MIN_EXPECTED_EVENTS
        if is_unusual and later[place] <= max(usual / 10, 2):
            return place
    return len(days) - 1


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
