"""An event that is known only to the day, hour or minute counts from that period's end.

Where the whole log is timed so, a row's time goes back to the start of its period. Where only some kinds of event
are, those move to the end of theirs, and the others keep their precision.
"""

from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.log import times
from ugl.data.shards.shard import decoded
from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.data.span import default_as_of
from ugl.schema.resolution import CoarseEvents, Grid, Resolution
from ugl.schema.tables import TIME
from ugl.schema.time import DAY, HOUR, MINUTE, SECOND, instant, micros

PERIODS = {
    7 * DAY: "week",
    DAY: "day",
    HOUR: "hour",
    15 * MINUTE: "quarter of an hour",
    5 * MINUTE: "five minutes",
    MINUTE: "minute",
    SECOND: "second",
}
SAMPLED_EVENTS = 100_000
NEARLY_ALL = 0.98
# Of one kind of event, such as one whose export began to have times halfway.
MIN_SHARE = 0.2
TIMES_CHANCE = 10
MIN_EVENTS = 20
MIN_TIMES = 4


def find_resolution(events: Events) -> Resolution:
    log = ShardedLog.of(events)
    stride = len(log) // SAMPLED_EVENTS + 1
    shards = log.read("source", "action", "ts")
    sample = pa.concat_tables(decoded(shard.take(np.arange(0, len(shard), stride))) for shard in shards)
    ts = times(sample["ts"])
    whole = next(filter(None, (_grid(ts, period, NEARLY_ALL) for period in PERIODS)), Grid())
    kinds = sample.group_by(["source", "action"]).aggregate([("ts", "list")])
    kinds = kinds.filter(pc.greater_equal(pc.list_value_length(kinds["ts_list"]), MIN_EVENTS))
    kinds = kinds.sort_by([("source", "ascending"), ("action", "ascending")])
    coarser = []
    for source, action, own in zip(*kinds.select(["source", "action", "ts_list"]).columns, strict=True):
        grids = (
            _grid(np.asarray(own.values.cast(pa.int64())), period, _least_share(whole.period / period))
            for period in PERIODS
            if period > whole.period
        )
        if grid := next(filter(None, grids), None):
            coarser.append(CoarseEvents(source=source.as_py(), action=action.as_py(), grid=grid))
    return Resolution(grid=whole, coarser=coarser)


def _least_share(by_chance: float) -> float:
    return float(np.clip(TIMES_CHANCE * by_chance, MIN_SHARE, NEARLY_ALL))


def _grid(ts: np.ndarray, period: int, least_share: float) -> Grid | None:
    """Days and hours start where most events say, since the log may be in any zone."""
    if not len(ts):
        return None
    offsets, counts = np.unique(ts % period, return_counts=True)
    usual = int(offsets[counts.argmax()]) if period >= HOUR else 0
    grids = [Grid(period=period, offset=usual)]
    if period >= DAY:
        grids += [Grid(period=period, offset=start % period, summer_time=HOUR) for start in (usual, usual - HOUR)]
    shares = [_is_on(ts, grid).mean() for grid in grids]
    # Chance puts a few events an hour from midnight, so summer time must add more than that.
    grid = grids[int(np.argmax(shares))] if max(shares) > 1.01 * shares[0] else grids[0]
    on_grid = ts[_is_on(ts, grid)]
    if period > DAY:
        least_share = NEARLY_ALL  # or a busy weekday would pass for a week
    return grid if len(on_grid) >= least_share * len(ts) and len(np.unique(on_grid)) >= MIN_TIMES else None


def _is_on(ts: np.ndarray, grid: Grid) -> np.ndarray:
    past = (ts - grid.offset) % grid.period
    return (past == 0) | (past == grid.summer_time)


def period_start(ts: np.ndarray, grid: Grid) -> np.ndarray:
    """In the hour that summer time leaves in doubt, that of the period before."""
    sure = ts - grid.summer_time
    return np.where(_is_on(ts, grid), ts, sure - (sure - grid.offset) % grid.period)


def describe(resolution: Resolution) -> list[str]:
    notes = []
    if (period := resolution.grid.period) >= HOUR:
        notes.append(f"Events are timed to the {PERIODS[period]}, so a row sees none from its own {PERIODS[period]}.")
    kinds = [
        f"{each.action} (to the {PERIODS[each.grid.period]})" for each in resolution.coarser if each.grid.period >= HOUR
    ]
    if kinds:
        notes.append(f"These are timed coarsely, and count from the end of their period: {', '.join(kinds[:10])}.")
    return notes


def retimed_rows(rows: pa.Table, resolution: Resolution | None) -> pa.Table:
    return _with_times(rows, period_start(times(rows["ts"]), resolution.grid)) if resolution else rows


def retimed_log(events: Events, resolution: Resolution | None, end: datetime | None = None) -> ShardedLog:
    """With an `end`, all of the log's events are known to have happened before it."""
    return ShardedLog.of(events).adjusted(partial(_retimed, resolution=resolution, end=end) if resolution else None)


def log_end(last_second: datetime, resolution: Resolution | None) -> datetime:
    """The default as-of time, which for dates and hours is the end of the last one."""
    period = resolution.grid.period if resolution else 0
    return last_second + timedelta(microseconds=period - SECOND if period >= HOUR else 0)


def known_as_of(events: Events, resolution: Resolution | None, as_of: datetime) -> ShardedLog:
    """For one time that holds for all users."""
    log = ShardedLog.of(events)
    if not (resolution and len(log)):
        return log
    if as_of < (end := default_as_of(log)):
        return log.adjusted(partial(_ended_by, resolution=resolution, as_of=as_of))
    return retimed_log(log, resolution, end)


def start_of(moment: datetime, resolution: Resolution) -> datetime:
    return instant(int(period_start(np.array(micros(moment)), resolution.grid)))


def _ended_by(events: pa.Table, resolution: Resolution, as_of: datetime) -> pa.Table:
    events = _retimed(events, resolution, None)
    return events.filter(pc.less(events["ts"], start_of(as_of, resolution)))


def _retimed(events: pa.Table, resolution: Resolution, end: datetime | None) -> pa.Table:
    grid = resolution.grid
    if grid.period < MINUTE and not resolution.coarser:
        return events
    given = times(events["ts"])
    # A log that has become finer is read as in training.
    ts = period_start(given, grid) if grid.period >= MINUTE and not grid.summer_time else given.copy()
    for kind in resolution.coarser:
        is_kind = pc.and_(pc.equal(events["action"], kind.action), pc.equal(events["source"], kind.source))
        coarse = np.asarray(is_kind) & _is_on(given, kind.grid)
        moved = given[coarse] + kind.grid.period - grid.period
        ts[coarse] = moved if end is None else np.maximum(given[coarse], moved.clip(max=micros(end) - SECOND))
    return _with_times(events, ts)


def _with_times(table: pa.Table, ts: np.ndarray) -> pa.Table:
    return table.set_column(table.column_names.index("ts"), "ts", pa.array(ts, TIME))
