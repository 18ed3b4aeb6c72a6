"""Point-in-time statistics of the events that share a key with a row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.log import EventLog, Rows
from ugl.data.segments import group_order, search_segments
from ugl.runtime.kernels import kernel


@kernel
def _decay(
    clock: np.ndarray, offsets: np.ndarray, values: np.ndarray, half_life: float, last: np.ndarray, now: np.ndarray
) -> np.ndarray:
    # Summed key by key, so that not even a rounding error depends on another key or a later event.
    running = values.astype(np.float64)
    rate = np.log(2) / half_life
    for key in range(len(offsets) - 1):
        for e in range(offsets[key] + 1, offsets[key + 1]):
            elapsed = clock[e] - clock[e - 1]
            running[e] += running[e - 1] * (np.exp(-rate * elapsed) if elapsed and rate else 1.0)
    out = np.zeros(len(last))
    for row, e in enumerate(last):
        if e >= 0:
            out[row] = running[e] * np.exp(-rate * (now[row] - clock[e]))
    return out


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
        asked = pc.dictionary_encode(pa.array(row_key, pa.int64()))
        group = np.asarray(pc.index_in(pa.array(key, pa.int64()), value_set=asked.dictionary).fill_null(-1))
        event = np.flatnonzero((group >= 0) & (key >= 0))
        order, offsets = group_order(group[event], len(asked.dictionary))
        return cls(event[order], offsets, clock[event[order]], asked.indices.to_numpy(), now)

    def where(self, keep: np.ndarray) -> Self:
        kept = np.flatnonzero(keep)
        return replace(self, event=self.event[kept], offsets=kept.searchsorted(self.offsets), clock=self.clock[kept])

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
        steps = np.diff(values, prepend=0).astype(np.float64)
        steps[self.offsets[:-1][np.diff(self.offsets) > 0]] = np.inf
        return steps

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
        exists = (self.count >= places) & (self.count > 0)
        found = np.full(len(exists), np.nan)
        found[exists] = values[(self.end - places)[exists]]
        return found

    def age(self, places: int | np.ndarray = 1) -> np.ndarray:
        return self.now - self.back(self.clock, places)

    def decayed(self, half_life: float = np.inf, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of `values` (by default, the count), each halved for every `half_life` of its age."""
        values = np.ones(len(self.clock)) if values is None else np.asarray(values, np.float64)
        last = np.where(self.count > 0, self.end - 1, -1)
        return _decay(self.clock, self.offsets, values, float(half_life), last, self.now)

    def mean(self, values: np.ndarray, half_life: float = np.inf) -> np.ndarray:
        """Weighted as in `decayed`, but as of the latest event, so that a long absence does not leave 0 / 0."""
        latest = replace(self, now=np.nan_to_num(self.back(self.clock)).astype(np.int64))
        vars(latest)["end"] = self.end
        return latest.decayed(half_life, values) / np.where(self.count > 0, latest.decayed(half_life), np.nan)


def own_events(log: EventLog, rows: Rows) -> Timelines:
    """Those of each row's user and, if it has one, on its item."""
    if rows.item is None:
        return Timelines.of(log.user, log.ts, rows.user, rows.ts)
    items = np.int64(len(log.items))
    return Timelines.of(log.user * items + log.item, log.ts, rows.user * items + rows.item, rows.ts)
