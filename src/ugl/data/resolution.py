"""An event that is known only to the month, day, hour or minute counts from that period's end.

Where the whole log is timed so, a row's time goes back to the start of its period. Where only some kinds of event
are, those move to the end of theirs, and the others keep their precision.
"""

from collections.abc import Callable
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

WEEK = 7 * DAY
MONTH = 31 * DAY  # A grid of this period follows the calendar.
PERIODS = {
    SECOND: "second",
    **{count * SECOND: f"{count} seconds" for count in (5, 10, 15, 30)},
    MINUTE: "minute",
    **{count * MINUTE: f"{count} minutes" for count in (2, 5, 10, 15, 20, 30)},
    HOUR: "hour",
    **{count * HOUR: f"{count} hours" for count in (2, 3, 4, 6, 8, 12)},
    DAY: "day",
    WEEK: "week",
    MONTH: "month",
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
    whole = next(filter(None, (_grid(ts, period, NEARLY_ALL) for period in reversed(PERIODS))), Grid())
    kinds = sample.group_by(["source", "action"]).aggregate([("ts", "list")])
    kinds = kinds.filter(pc.greater_equal(pc.list_value_length(kinds["ts_list"]), MIN_EVENTS))
    kinds = kinds.sort_by([("source", "ascending"), ("action", "ascending")])
    coarser = []
    for source, action, own in zip(*kinds.select(["source", "action", "ts_list"]).columns, strict=True):
        grids = _coarser_grids(np.asarray(own.values.cast(pa.int64())), whole)
        coarser += [CoarseEvents(source=source.as_py(), action=action.as_py(), grid=grid) for grid in grids]
    return Resolution(grid=whole, coarser=coarser)


def _coarser_grids(ts: np.ndarray, whole: Grid) -> list[Grid]:
    """The finest first. A quarter of the times in 6-hour buckets are midnight, which makes them no dates."""
    grids: list[Grid] = []
    for period in PERIODS:
        finer = grids[-1] if grids else whole
        if period <= finer.period:
            continue
        on_finer = _is_on(ts, finer).mean()
        by_chance = on_finer * finer.period / period
        least_share = min(max(TIMES_CHANCE * by_chance, MIN_SHARE), NEARLY_ALL * on_finer)
        if least_share and (grid := _grid(ts, period, least_share)):
            is_same_events = _is_on(ts, grid).mean() >= NEARLY_ALL * on_finer
            grids = [*grids[: len(grids) - is_same_events], grid]
    return grids


def _grid(ts: np.ndarray, period: int, least_share: float) -> Grid | None:
    """Days and hours start where most events say, since the log may be in any zone."""
    if not len(ts):
        return None
    offsets, counts = np.unique(ts % (DAY if period == MONTH else period), return_counts=True)
    usual = int(offsets[counts.argmax()]) if period >= HOUR else 0
    grids = [Grid(period=period, offset=usual)]
    if period >= DAY:
        grids += [
            Grid(period=period, offset=start % (DAY if period == MONTH else period), summer_time=HOUR)
            for start in (usual, usual - HOUR)
        ]
    shares = [_is_on(ts, grid).mean() for grid in grids]
    # Chance puts a few events an hour from midnight, so summer time must add more than that.
    grid = grids[int(np.argmax(shares))] if max(shares) > 1.01 * shares[0] else grids[0]
    on_grid = ts[_is_on(ts, grid)]
    if period > DAY:
        least_share = NEARLY_ALL  # or a busy weekday would pass for a week
    return (
        grid
        if len(on_grid) >= least_share * len(ts) and len(np.unique(on_grid)) >= MIN_TIMES - (period == MONTH)
        else None
    )


def _floor(ts: np.ndarray, grid: Grid) -> np.ndarray:
    if grid.period != MONTH:
        return ts - (ts - grid.offset) % grid.period
    zone = grid.offset - DAY * (grid.offset > DAY // 2)
    return np.asarray(ts - zone).astype("M8[us]").astype("M8[M]").astype("M8[us]").astype(np.int64) + zone


def _is_on(ts: np.ndarray, grid: Grid) -> np.ndarray:
    past = ts - _floor(ts, grid)
    return (past == 0) | (past == grid.summer_time)


def period_start(ts: np.ndarray, grid: Grid) -> np.ndarray:
    """In the hour that summer time leaves in doubt, that of the period before."""
    return np.where(_is_on(ts, grid), ts, _floor(ts - grid.summer_time, grid))


def describe(resolution: Resolution) -> list[str]:
    notes = []
    if (period := resolution.grid.period) >= HOUR:
        notes.append(f"Events are timed to the {PERIODS[period]}, so a row sees none from its own {PERIODS[period]}.")
    kinds = [
        f"{each.action} (to the {PERIODS[each.grid.period]})"
        for each in resolution.coarser
        if each.grid.period > MINUTE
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


def moves_events(resolution: Resolution | None) -> bool:
    return resolution is not None and (resolution.grid.period >= MINUTE or bool(resolution.coarser))


def counted_from(
    given: np.ndarray,
    is_kind: Callable[[CoarseEvents], np.ndarray],
    resolution: Resolution,
    end: datetime | None = None,
) -> np.ndarray:
    """The time from which each event counts."""
    grid = resolution.grid
    # A log that has become finer is read as in training.
    ts = period_start(given, grid) if grid.period >= MINUTE and not grid.summer_time else given.copy()
    for kind in resolution.coarser:
        coarse = is_kind(kind) & _is_on(given, kind.grid)
        moved = given[coarse] + kind.grid.period - grid.period
        ts[coarse] = moved if end is None else np.maximum(given[coarse], moved.clip(max=micros(end) - SECOND))
    return ts


def _retimed(events: pa.Table, resolution: Resolution, end: datetime | None) -> pa.Table:
    def is_kind(kind: CoarseEvents) -> np.ndarray:
        return np.asarray(pc.and_(pc.equal(events["action"], kind.action), pc.equal(events["source"], kind.source)))

    if not moves_events(resolution):
        return events
    return _with_times(events, counted_from(times(events["ts"]), is_kind, resolution, end))


def _with_times(table: pa.Table, ts: np.ndarray) -> pa.Table:
    return table.set_column(table.column_names.index("ts"), "ts", pa.array(ts, TIME))
