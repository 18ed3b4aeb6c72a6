"""Columns that were filled in afterwards, such as a user's total sessions on the day of the export."""

import numpy as np

from ugl.data.log import EventLog
from ugl.features.timelines import own_events

EARLIER_SHARE = 0.7
MAX_USERS = 50_000
BINS = 10
MAX_EXPLAINED = 0.05
MIN_F_STATISTIC = 8


def knows_the_future(log: EventLog, of_user: np.ndarray) -> bool:
    """Whether a value for each user tells much about their later activity that their earlier events do not.

    The values are numbers with NaN, or a few codes.
    """
    moment = int(np.quantile(log.ts, EARLIER_SHARE))
    rows = log.everyone(moment)
    rows = rows[:: len(rows) // MAX_USERS + 1]
    events = own_events(log, rows)
    span = int(log.ts.max()) - moment + 1
    later = np.log1p(events.ahead(span))
    earlier = [events.count, events.age(), events.age(events.count), events.within(span), events.within(span / 4)]
    known = np.hstack([np.ones((len(rows), 1)), *(_expanded(column.astype(float)) for column in earlier)])
    before, free_before = _residual(known, later)
    after, free_after = _residual(np.hstack([known, _expanded(of_user[rows.user])]), later)
    if free_after < 1 or free_before == free_after or before < 1e-6:
        return False
    is_clear = (before - after) / (free_before - free_after) > MIN_F_STATISTIC * after / free_after
    return bool(is_clear and after / free_after < (1 - MAX_EXPLAINED) * before / free_before)


def _expanded(column: np.ndarray) -> np.ndarray:
    """A column for each code; or for each tenth of the numbers, and their logarithm."""
    if column.dtype.kind != "f":
        return column[:, None] == np.unique(column)
    numbers = np.nan_to_num(column)
    tenth = np.sort(numbers).searchsorted(numbers) * BINS // max(len(numbers), 1)
    return np.column_stack([_expanded(np.where(np.isnan(column), -1, tenth)), np.arcsinh(numbers)])


def _residual(x: np.ndarray, y: np.ndarray) -> tuple[float, int]:
    """The sum of squares that a linear fit leaves, and its degrees of freedom."""
    weights, _, rank, _ = np.linalg.lstsq(x, y)
    return float(np.square(y - x @ weights).sum()), len(y) - int(rank)
