"""Columns that were filled in afterwards, such as a user's total sessions on the day of the export."""

from collections.abc import Callable
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.attribute_history import is_dated
from ugl.data.catalog import look_up
from ugl.data.log import EventLog, Rows, times
from ugl.features.extras import Extra, TableName
from ugl.features.timelines import Timelines

EARLIER_SHARE = 0.7
MAX_KEYS = 20_000
BINS = 10
MAX_CODES = 30
# What an attribute may explain: late in the log, and at the labels' times, where there is less history to go by.
LIMITS = (0.1, 0.2)
MIN_F_STATISTIC = 8
MIN_KEYS = 50
MIN_TRADE_OFF = 0.1
KEYS: dict[TableName, str] = {"users": "user_id", "items": "item_id"}


class Hindsight:
    """Users or items, each at one time, with what their earlier events leave unexplained of their later ones."""

    def __init__(self, key: np.ndarray, ts: np.ndarray, asked: np.ndarray, now: np.ndarray) -> None:
        stride = len(asked) // MAX_KEYS + 1
        self.asked = asked[::stride]
        self.events = events = Timelines.of(key, ts, self.asked, now[::stride])
        left = int(ts.max(initial=0)) + 1 - events.now
        span = float(np.median(left)) if len(left) else 0
        self.later = np.log1p(events.ahead(int(left.max(initial=0))))
        earlier = [left, events.count, events.age(), events.age(events.count), *map(events.within, (span, span / 4))]
        self.known = np.hstack([np.ones((len(left), 1)), *(_expanded(column.astype(float)) for column in earlier)])
        self.before = _residual(self.known, self.later)

    @classmethod
    def late_in(cls, key: np.ndarray, ts: np.ndarray) -> Self:
        """Everyone, at one time. Each key's events must come in order."""
        moment = int(np.quantile(ts, EARLIER_SHARE)) if len(ts) else 0
        asked = np.unique(key[ts < moment])
        return cls(key, ts, asked, np.full(len(asked), moment))

    def explained(self, values: np.ndarray) -> float:
        """The share of it that a value for each of `asked` explains: numbers with NaN, or codes. 0 if unclear."""
        before, free_before = self.before
        after, free_after = _residual(np.hstack([self.known, _expanded(values)]), self.later)
        if free_after < 1 or free_before == free_after or before < 1e-6:
            return 0
        is_clear = (before - after) / (free_before - free_after) > MIN_F_STATISTIC * after / free_after
        return 1 - (after / free_after) / (before / free_before) if is_clear else 0


def filled_in_afterwards(
    past: EventLog, labelled: Rows, extras: list[Extra], items: pa.Table | None, users: pa.Table | None
) -> list[Extra]:
    """Those of undated tables that follow later events more closely than earlier ones explain."""

    @cache
    def of_users() -> list[Hindsight]:
        # Short visits show only at the labels' own times.
        first = np.unique(labelled.user, return_index=True)[1]
        at_labels = Hindsight(past.user, past.ts, labelled.user[first], labelled.ts[first])
        return [Hindsight.late_in(past.user, past.ts), at_labels]

    @cache
    def of_items() -> list[Hindsight]:
        order = np.argsort(past.ts, kind="stable")
        return [Hindsight.late_in(past.item[order], past.ts[order])]

    undated: dict[TableName, tuple[pa.Table, str, pa.Array, Callable[[], list[Hindsight]]]] = {}
    if users is not None and not is_dated(users):
        undated["users"] = users, "user_id", past.users, of_users
    if items is not None and not is_dated(items):
        undated["items"] = items, "item_id", past.items, of_items

    def knows_the_future(extra: Extra) -> bool:
        table, key, ids, tests = undated[extra.table]
        values = extra.read({extra.table: look_up(table.select([key, extra.name]), key, ids)})
        return any(test.explained(values[test.asked]) > limit for test, limit in zip(tests(), LIMITS, strict=False))

    # An item's category may well tell that it is in season.
    suspects = [each for each in extras if each.table in undated and (each.table == "users" or each.values is None)]
    return list(filter(knows_the_future, suspects))


def totals_of_labels(extras: list[Extra], tables: dict[TableName, pa.Table], y: np.ndarray) -> list[Extra]:
    """Those of undated tables that were added up from the labels, such as a user's lifetime clicks or an item's CTR.

    Among those with the same total, more early means less late. An honest trait leaves no such trade-off.
    """
    rows = tables["labels"]
    ts = times(rows["ts"])
    found = []
    for table, key in KEYS.items():
        if table not in tables or is_dated(tables[table]):
            continue
        ids = np.unique(pc.rank(rows[key], tiebreaker="dense").to_numpy(), return_inverse=True)[1]
        middle = np.bincount(ids, ts - ts.min()) / np.bincount(ids)
        is_late = ts - ts.min() > middle[ids]
        counts = np.array([np.bincount(ids, half) for half in (~is_late, is_late)])
        sums = np.array([np.bincount(ids, half * y) for half in (~is_late, is_late)])
        kept = np.flatnonzero(counts.all(0))[:MAX_KEYS]
        if len(kept) < MIN_KEYS:
            continue
        total = counts.sum(0)[kept]
        halves = ((sums - y.mean() * counts)[:, kept] / np.sqrt(counts[:, kept])).T
        known = _expanded(total)
        error = len(kept) ** -0.5
        if _trade_off(known, halves) > 2 * error:  # as where each converts only once
            continue
        first_row = np.unique(ids, return_index=True)[1][kept]
        for extra in [each for each in extras if each.table == table and each.values is None]:
            values = np.nan_to_num(extra.read(tables)[first_row]).astype(float)
            root = np.sqrt(total)[:, None]
            forms = np.column_stack([known, root, values[:, None] / root, values[:, None] * root, values])
            found += [extra] * bool(_trade_off(forms, halves) > max(4 * error, MIN_TRADE_OFF))
    return found


def _trade_off(x: np.ndarray, halves: np.ndarray) -> float:
    """Minus the correlation of what a linear fit leaves of the two columns."""
    early, late = (halves - x @ np.linalg.lstsq(x, halves)[0]).T
    return float(-early @ late / (np.linalg.norm(early) * np.linalg.norm(late) + 1e-9))


def _expanded(column: np.ndarray) -> np.ndarray:
    """A column for each code; or for each tenth of the numbers, and their logarithm."""
    if column.dtype.kind != "f":
        codes = column.clip(max=MAX_CODES)
        return codes[:, None] == np.unique(codes)
    numbers = np.nan_to_num(column)
    tenth = np.sort(numbers).searchsorted(numbers) * BINS // max(len(numbers), 1)
    return np.column_stack([_expanded(np.where(np.isnan(column), -1, tenth)), np.arcsinh(numbers)])


def _residual(x: np.ndarray, y: np.ndarray) -> tuple[float, int]:
    """The sum of squares that a linear fit leaves, and its degrees of freedom."""
    weights, _, rank, _ = np.linalg.lstsq(x, y)
    return float(np.square(y - x @ weights).sum()), len(y) - int(rank)
