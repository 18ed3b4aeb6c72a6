"""Point-in-time counts of a user's own events: overall, and on a row's item and its levels."""

from collections.abc import Iterator

import numpy as np

from ugl.data.log import EventLog, Rows
from ugl.features.timelines import Timelines
from ugl.runtime.kernels import kernel
from ugl.schema.time import DAY, MINUTE

Columns = Iterator[tuple[str, np.ndarray]]
SESSION_GAP = 30 * MINUTE
FIRST_USE, RETURN, REPEAT = range(3)
MAX_ACTIONS = 12


def common_actions(log: EventLog) -> dict[str, int]:
    """The names and codes of the actions that are counted one by one; none in a log of one action."""
    counts = np.bincount(log.action)
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_ACTIONS)]
    return dict(zip(log.actions.take(common).to_pylist(), common.tolist(), strict=True)) if len(common) > 1 else {}


def novelty(log: EventLog) -> np.ndarray:
    """Per event: the user's first on its item, their first on it that day, or neither."""
    return _novelty(log.offsets, log.ts, log.item, len(log.items))


@kernel
def _novelty(offsets: np.ndarray, ts: np.ndarray, item: np.ndarray, items: int) -> np.ndarray:
    kinds = np.full(len(ts), FIRST_USE, np.int8)
    after_latest = np.zeros(items, np.int32)
    for user in range(len(offsets) - 1):
        for event in range(offsets[user], offsets[user + 1]):
            previous = after_latest[item[event]] - 1
            if previous >= offsets[user]:
                kinds[event] = RETURN if ts[event] // DAY > ts[previous] // DAY else REPEAT
            after_latest[item[event]] = event + 1
    return kinds


def active_days(events: Timelines) -> Timelines:
    return events.where(events.steps(events.clock // DAY) > 0)


def _rhythm(days: Timelines) -> Columns:
    """How regular the active days are, and how overdue the next one is."""
    gaps = days.gaps / DAY
    intervals = np.where(days.count > 1, days.count - 1, np.nan)
    mean = days.decayed(values=gaps) / intervals
    yield "gap_mean", mean
    yield "gap_spread", np.sqrt(np.maximum(days.decayed(values=gaps**2) / intervals - mean**2, 0)) / (mean + 0.5)
    yield "last_gap", (days.age(2) - days.age(1)) / DAY
    yield "overdue", days.age() / DAY / (mean + 0.5)
    yield "density", days.count / (days.age(days.count) / DAY + 7)


def horizon_counts(log: EventLog, events: Timelines, actions: dict[str, int], horizon: int) -> Columns:
    """With half-lives that follow the log's own length, be it days or years."""
    days = active_days(events)
    for horizons in (0.1, 0.25, 0.5, 1, 2, 4):
        yield f"events_decayed_{horizons}", events.decayed(horizons * horizon)
        yield f"days_decayed_{horizons}", days.decayed(horizons * horizon)
    action = log.action[events.event]
    for name, code in actions.items():
        for horizons in (1, 4):
            yield f"{name}/decayed_{horizons}", events.decayed(horizons * horizon, action == code)


def user_counts(log: EventLog, events: Timelines, actions: dict[str, int]) -> Columns:
    """`events` are the users' own."""
    yield "events", events.count
    yield "tenure", events.age(events.count) / DAY
    for places in (1, 2, 5):
        yield f"age_{places}", events.age(places) / MINUTE
    for window in (5 / 1440, 1 / 24, 1, 3, 7, 14, 28):
        yield f"events_{window:.3g}d", events.within(window * DAY)

    days = active_days(events)
    yield "days", days.count
    yield "events_a_day", events.count / (days.count + 1)
    yield from _rhythm(days)
    for places in (2, 3, 5):
        yield f"day_age_{places}", days.age(places) / DAY
    for window in (3, 7, 14, 28, 90):
        yield f"days_{window}d", days.within(window * DAY)
    weeks = events.where(events.steps(events.clock // (7 * DAY)) > 0)
    yield "weeks_decayed", weeks.decayed(28 * DAY)
    yield "weeks_share", weeks.count / (events.age(events.count) / (7 * DAY) + 1)

    gaps = events.steps(events.clock)
    sessions = events.where(gaps > SESSION_GAP)
    engaged = np.where(gaps > SESSION_GAP, 0, gaps / MINUTE)
    yield "session_age", sessions.age() / MINUTE
    yield "session_events", events.end - sessions.back(np.flatnonzero(gaps > SESSION_GAP))
    yield "session_minutes", (sessions.age() - events.age()) / MINUTE
    yield "minutes_a_session", events.decayed(values=engaged) / (sessions.count + 1)
    for half_life in (2, 7, 30):
        yield f"events_decayed_{half_life}d", events.decayed(half_life * DAY)
        yield f"days_decayed_{half_life}d", days.decayed(half_life * DAY)
        yield f"sessions_decayed_{half_life}d", sessions.decayed(half_life * DAY)
    yield "trend", sessions.decayed(7 * DAY) / (sessions.decayed(30 * DAY) + 0.1)
    for name, period in (("day", DAY), ("week", 7 * DAY)):
        angle, now = (2 * np.pi * (clock % period) / period for clock in (sessions.clock, events.now))
        cos, sin = (sessions.decayed(values=wave(angle)) / (sessions.count + 1) for wave in (np.cos, np.sin))
        yield from (
            (f"{name}_cos", cos),
            (f"{name}_sin", sin),
            (f"{name}_match", cos * np.cos(now) + sin * np.sin(now)),
        )

    kinds = novelty(log)[events.event]
    items = events.decayed(values=kinds == FIRST_USE)
    yield "items", items
    yield "return_rate", events.decayed(values=kinds == RETURN) / (items + 1)
    yield "new_item_share", events.decayed(30 * DAY, kinds == FIRST_USE) / (events.decayed(30 * DAY) + 1)

    totals = {memory: events.decayed(memory * DAY) + 1 for memory in (0.1, 7, 60)}
    action = log.action[events.event]
    for name, code in actions.items():
        done = events.where(is_done := action == code)
        yield f"{name}/count", done.count
        yield f"{name}/age", done.age() / MINUTE
        yield f"{name}/events_since", events.end - done.back(np.flatnonzero(is_done))
        yield f"{name}/per_item", done.count / (items + 3)
        for memory, total in totals.items():
            yield f"{name}/share_{memory}d", done.decayed(memory * DAY) / total


def target_counts(log: EventLog, rows: Rows, targets: dict[str, np.ndarray], actions: dict[str, int]) -> Columns:
    """The user's past with the row's item. `targets` maps items to groups, once for each level."""
    user = log.user.astype(np.int64)
    everything = Timelines.of(user, log.ts, rows.user, rows.ts)
    # A second clock that ticks once per active day of the user: rare visitors are not always overdue.
    visit = np.zeros(len(log), np.int64)
    visit[everything.event] = (everything.steps(everything.clock // DAY) > 0).cumsum()
    next_visit = np.fmax(everything.back(visit[everything.event]), 0).astype(np.int64) + 1
    visits = active_days(everything)
    for level, group in targets.items():
        own = group[log.item]
        key = np.where(own < 0, -1, user * len(group) + own)
        row_key = np.where(group[rows.item] < 0, -1, rows.user.astype(np.int64) * len(group) + group[rows.item])
        events = Timelines.of(key, log.ts, row_key, rows.ts)
        days = active_days(events)
        columns = {
            "events": events.count,
            "share": events.count / (everything.count + 1),
            "age": events.age() / MINUTE,
            "events_since": log.offsets[rows.user] + everything.count - events.back(events.event),
            "tenure": events.age(events.count) / DAY,
            "days": days.count,
            "day_share": days.count / (visits.count + 1),
            **dict(_rhythm(days)),
        }
        for half_life in (0.02, 7, 30, 120):
            decayed = events.decayed(half_life * DAY)
            columns[f"decayed_{half_life}d"] = decayed
            columns[f"share_{half_life}d"] = decayed / (everything.decayed(half_life * DAY) + 1)
        by_visit = days.on_clock(visit, next_visit)
        columns["visits_since"] = by_visit.age()
        columns["visit_density"] = days.count / (by_visit.age(days.count) + 1)
        for half_life in (3, 15):
            columns[f"decayed_{half_life}_visits"] = by_visit.decayed(half_life)
        for name, code in actions.items():
            done = events.decayed(values=log.action[events.event] == code)
            columns |= {f"{name}/count": done, f"{name}/rate": done / (events.count + 2)}
        yield from ((f"{level}/{name}", column) for name, column in columns.items())
