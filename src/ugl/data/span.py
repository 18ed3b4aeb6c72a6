"""Where a log really starts and ends, whatever a few wrong clocks say."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.times import EPOCH
from ugl.schema.errors import InputError
from ugl.schema.tables import DAY

MIN_GAP_DAYS = 30


def default_as_of(events: pa.Table) -> datetime:
    """The first whole second after the last plausible event."""
    days, counts = events_per_day(events)
    ts = events["ts"].cast(pa.int64())
    last_day = _last_plausible(days, counts)
    if last_day < days[-1]:
        ts = ts.filter(pc.less(ts, (last_day + 1) * DAY))
    return EPOCH + timedelta(seconds=pc.max(ts).as_py() // 1_000_000 + 1)


def log_start(events: pa.Table) -> datetime:
    """Midnight before the first event that is no stray."""
    return EPOCH + timedelta(days=first_plausible(*events_per_day(events)))


def first_plausible(days: np.ndarray, counts: np.ndarray) -> int:
    return -_last_plausible(-days[::-1], counts[::-1])


def events_per_day(events: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The days (since 1970) that have events, in order, and how many each has."""
    if not len(events):
        raise InputError("The log has no events, so it has no as-of time. Give one.")
    counted = (
        pa.table({"day": pc.divide(events["ts"].cast(pa.int64()), DAY)}).group_by("day").aggregate([([], "count_all")])
    )
    counted = counted.sort_by("day")
    return np.asarray(counted["day"]), np.asarray(counted["count_all"])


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
