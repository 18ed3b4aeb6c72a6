"""What each user has had: one entry for each of their items."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sparse

from ugl.data.log import EventLog, Rows
from ugl.runtime.kernels import kernel
from ugl.schema.time import DAY

HALF_LIVES = np.array([0.05, 0.25, 1, 4])  # in horizons
COLUMNS = (
    "events",
    "days",
    "age",
    "tenure",
    "visits_since",
    "by_visits",
    "events_since",
    *map("days_{}".format, HALF_LIVES),
)
EVENTS, DAYS, AGE, TENURE, VISITS_SINCE, BY_VISITS, EVENTS_SINCE, FIRST_DECAYED = range(8)
VISIT_HALF_LIFE = 8


@kernel
def _entries(
    ts: np.ndarray, item: np.ndarray, items: int, first: np.ndarray, end: np.ndarray, now: int, horizon: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each history is walked from its latest event. An item counts once a day, and a visit is a day with events."""
    most = np.minimum(end - first, items).sum()
    values = np.zeros((most, FIRST_DECAYED + len(HALF_LIVES)), np.float32)
    columns = np.empty(most, np.int32)
    offsets = np.zeros(len(first) + 1, np.int64)
    visits = np.zeros(len(first), np.float32)
    place = np.full(items, -1)
    counted_day = np.zeros(items, np.int64)
    filled = 0
    for row in range(len(first)):
        visit = day = -1
        for event in range(end[row] - 1, first[row] - 1, -1):
            code = item[event]
            age = (now - ts[event]) / horizon
            visit += ts[event] // DAY != day
            day = ts[event] // DAY
            if place[code] < offsets[row]:
                place[code] = filled
                columns[filled] = code
                counted_day[code] = -1
                values[filled, AGE] = age
                values[filled, VISITS_SINCE] = visit
                values[filled, EVENTS_SINCE] = end[row] - 1 - event
                filled += 1
            entry = values[place[code]]
            entry[EVENTS] += 1
            entry[TENURE] = age
            if counted_day[code] != day:
                counted_day[code] = day
                entry[DAYS] += 1
                entry[BY_VISITS] += 0.5 ** (visit / VISIT_HALF_LIFE)
                for memory, half_life in enumerate(HALF_LIVES):
                    entry[FIRST_DECAYED + memory] += 0.5 ** (age / half_life)
        visits[row] = visit + 1
        offsets[row + 1] = filled
    return offsets, columns[:filled].copy(), values[:filled].copy(), visits


class Histories(NamedTuple):
    offsets: np.ndarray
    item: np.ndarray
    values: np.ndarray  # [entries, COLUMNS]
    visits: np.ndarray  # [users]
    items: int

    @classmethod
    def of(cls, log: EventLog, users: np.ndarray, now: int, horizon: int) -> Self:
        spans = log.spans(Rows(users, np.full(len(users), now)))
        return cls(*_entries(log.ts, log.item, len(log.items), *spans, now, horizon), len(log.items))

    def decayed(self, memory: int) -> np.ndarray:
        return self.values[:, FIRST_DECAYED + memory]

    def matrix(self, values: np.ndarray | None = None) -> sparse.csr_array:
        """[users, items], with a value for each entry; by default 1."""
        data = np.ones(len(self.item), np.float32) if values is None else np.array(values)
        return sparse.csr_array((data, self.item.copy(), self.offsets), (len(self.visits), self.items))
