"""Point-in-time statistics of the events that share a key with a row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ugl.data.log import EventLog, Rows
from ugl.data.segments import group_order, search, search_segments
from ugl.runtime.kernels import kernel

LOG_2 = np.log(2)
TINY = -300


@kernel
def _running_sums(offsets: np.ndarray, factors: np.ndarray, values: np.ndarray, last: np.ndarray) -> np.ndarray:
    """[rows]: as of the event `last`, or 0 where that is -1. `factors` decay a sum from each event to the next."""
    # Summed key by key, so that not even a rounding error depends on another key or a later event.
    running = np.zeros(len(values) + 1)
    for key in range(len(offsets) - 1):
        total = 0.0
        for e in range(offsets[key], offsets[key + 1]):
            total = total * factors[e] + values[e]
            running[e] = total
    return running[last]


@kernel
def _back(values: np.ndarray, first: np.ndarray, end: np.ndarray, places: int | np.ndarray) -> np.ndarray:
    found = np.full(len(end), np.nan)
    for row, event in enumerate(end - places):
        if first[row] <= event < end[row]:
            found[row] = values[event]
    return found


@kernel
def _grouped(key: np.ndarray, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The events whose key is among the sorted `asked`, key by key, and where each key's begin."""
    group = np.empty(len(key), np.int32)
    place = 0
    for event in range(len(key)):
        if not event or key[event] != key[event - 1]:
            place = search(asked, 0, len(asked), key[event])
        group[event] = place if key[event] >= 0 and place < len(asked) and asked[place] == key[event] else len(asked)
    order, offsets = group_order(group, len(asked) + 1)
    return order[: offsets[-2]].astype(np.int64), offsets[:-1]


class _Decay(NamedTuple):
    factors: np.ndarray  # [events]
    count: np.ndarray  # type: ignore[assignment]  # [rows], as of the latest event
    weight: np.ndarray  # the same, with NaN for 0


@dataclass(frozen=True)
class Timelines:
    """Events grouped by key, and rows that each see their key's events before `now`.

    The clock is anything that never runs backwards: time, or a count of visits or of events.
    """

    event: np.ndarray
    offsets: np.ndarray
    clock: np.ndarray
    row_key: np.ndarray
    now: np.ndarray

    @classmethod
    def of(cls, key: np.ndarray, clock: np.ndarray, row_key: np.ndarray, now: np.ndarray) -> Self:
        """Each key's events must come in the clock's order. An event with a negative key belongs to no row."""
        asked, place = np.unique(row_key, return_inverse=True)
        event, offsets = _grouped(key, asked.astype(np.int64))
        return cls(event, offsets, clock[event], place, now)

    def where(self, keep: np.ndarray) -> Self:
        kept = np.flatnonzero(keep)
        return type(self)(self.event[kept], kept.searchsorted(self.offsets), self.clock[kept], self.row_key, self.now)

    def on_clock(self, clock: np.ndarray, now: np.ndarray) -> Self:
        """The same view on another clock. Which events a row sees is still settled by the first one."""
        other = replace(self, clock=clock[self.event], now=now)
        vars(other)["end"] = self.end
        return other

    @cached_property
    def first(self) -> np.ndarray:
        return self.offsets[self.row_key]

    @cached_property
    def end(self) -> np.ndarray:
        return search_segments(self.clock, self.first, self.offsets[self.row_key + 1], self.now)

    @cached_property
    def count(self) -> np.ndarray:
        return self.end - self.first

    def steps(self, values: np.ndarray) -> np.ndarray:
        """Per event, the change in `values` since its key's previous event; infinite for a key's first."""
        steps = np.empty(len(values) + 1)
        steps[1:-1] = values[1:] - values[:-1]
        steps[self.offsets] = np.inf
        return steps[:-1]

    @cached_property
    def gaps(self) -> np.ndarray:
        """Per event, the time since its key's previous event; 0 for a key's first."""
        return np.where(self._pauses == np.inf, 0, self._pauses)

    def within(self, window: float) -> np.ndarray:
        return self.end - search_segments(self.clock, self.first, self.end, self.now - round(window))

    def ahead(self, window: int, values: np.ndarray | None = None) -> np.ndarray:
        """Events, or the sum of their `values`, from `now` to the window's end: an outcome, never a feature."""
        stop = search_segments(self.clock, self.end, self.offsets[self.row_key + 1], self.now + window)
        if values is None:
            return stop - self.end
        totals = np.r_[0, values.cumsum()]
        return (totals[stop] - totals[self.end]).round(4)

    def back(self, values: np.ndarray, places: int | np.ndarray = 1) -> np.ndarray:
        """The value of the event so many places before the row; NaN if there is none."""
        return _back(values, self.first, self.end, places)

    def age(self, places: int | np.ndarray = 1) -> np.ndarray:
        return self.now - self.back(self.clock, places)

    def decayed(self, half_life: float = np.inf, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of `values` (by default, the count), each halved for every `half_life` of its age."""
        sums = self._as_of_last(half_life, values)
        return sums if half_life == np.inf else sums * np.exp(-LOG_2 / half_life * self._idle)

    def mean(self, values: np.ndarray, half_life: float = np.inf) -> np.ndarray:
        """Weighted as in `decayed`, but as of the latest event, so that a long absence does not leave 0 / 0."""
        return self._as_of_last(half_life, values) / self._decay(half_life).weight

    def _as_of_last(self, half_life: float, values: np.ndarray | None) -> np.ndarray:
        decay = self._decay(half_life)
        return decay.count if values is None else _running_sums(self.offsets, decay.factors, values, self._last)

    def _decay(self, half_life: float) -> _Decay:
        if half_life not in self._decays:
            ones = np.ones(len(self.clock))
            # NumPy is slow to find that a power is too small for a float.
            factors = ones if half_life == np.inf else np.exp(np.maximum(-LOG_2 / half_life * self._pauses, TINY))
            count = _running_sums(self.offsets, factors, ones, self._last)
            self._decays[half_life] = _Decay(factors, count, np.where(count > 0, count, np.nan))
        return self._decays[half_life]

    @cached_property
    def _decays(self) -> dict[float, _Decay]:
        return {}

    @cached_property
    def _pauses(self) -> np.ndarray:
        return self.steps(self.clock)

    @cached_property
    def _last(self) -> np.ndarray:
        return np.where(self.count > 0, self.end - 1, -1)

    @cached_property
    def _idle(self) -> np.ndarray:
        return np.fmax(self.age(), 0)


def own_events(log: EventLog, rows: Rows) -> Timelines:
    """Those of each row's user and, if it has one, on its item."""
    if rows.item is None:
        return Timelines.of(log.user, log.ts, rows.user, rows.ts)
    items = np.int64(len(log.items))
    return Timelines.of(log.user * items + log.item, log.ts, rows.user * items + rows.item, rows.ts)
