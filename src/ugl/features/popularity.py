"""Point-in-time counts of what all users did with an item.

They run on the log's own clock, which ticks once per event. So a call that brings one user's events reads
popularity as it stood when the model was fitted, where wall time would make every item look abandoned.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.catalog import look_up
from ugl.data.log import EventLog, positions, times
from ugl.data.segments import sort_segments
from ugl.data.shards.shard import by_name
from ugl.features.counts import FIRST_USE, RETURN, Columns, novelty
from ugl.runtime.kernels import kernel
from ugl.schema.tables import TIME

ITEM_ID = "item_id"
# What an event can count as; the actions follow.
ANY, NEW_USER, RETURNING, FIRST_ACTION = range(4)
LAST_SEEN = 0
THIRD_LAST_SEEN = 2
FIRST_SEEN = 3
ROWS_AT_ONCE = 20_000


def activity(log: EventLog, keep: np.ndarray) -> pa.Table:
    """The marked events without their users, in no order."""
    kept = np.flatnonzero(keep)
    named = pa.DictionaryArray.from_arrays
    return pa.table(
        {
            ITEM_ID: named(log.item[kept], log.items),
            "action": named(log.action[kept], log.actions),
            "ts": pa.array(log.ts[kept], TIME),
            "novelty": novelty(log)[kept] if len(kept) else np.empty(0, np.int8),
        }
    )


def in_time_order(parts: list[pa.Table]) -> pa.Table:
    """Ties are settled by content, so that the order tells nothing of users."""
    events = pa.concat_tables(parts, promote_options="permissive")
    action, item = (by_name(events[name], lambda names: pc.rank(names).to_numpy()) for name in ("action", ITEM_ID))
    tiebreak = (action * (item.max(initial=0) + 1) + item) * 4 + events["novelty"].to_numpy().astype(np.uint64)
    ts = times(events["ts"])
    order = np.argsort(ts)
    ties = np.r_[0, np.flatnonzero(np.diff(ts[order])) + 1, len(ts)]
    tiebreak = tiebreak[order].astype(np.int64)
    return events.take(order[sort_segments(ties, tiebreak, tiebreak)])


class Tally(NamedTuple):
    """Per key: sums of decayed events as of its latest one, and the clock at its three latest and its earliest."""

    sums: np.ndarray  # [keys, half-lives, marks]
    clocks: np.ndarray  # [keys, 4], NaN where there is no such event


class EventStream(NamedTuple):
    """Events in time order."""

    items: pa.Array
    ts: np.ndarray
    clock: np.ndarray
    item: np.ndarray
    novelty: np.ndarray
    action: np.ndarray  # -1 for one that is not counted by name

    @classmethod
    def of(cls, events: pa.Table, actions: list[str], start: int) -> EventStream:
        ts = times(events["ts"])
        items = pc.dictionary_encode(events[ITEM_ID]).combine_chunks()
        action = by_name(events["action"], lambda names: positions(names, pa.array(actions, pa.string())))
        kinds = events["novelty"].to_numpy()
        return cls(items.dictionary, ts, start + ts.searchsorted(ts), items.indices.to_numpy(), kinds, action)


@kernel
def _sweep(
    tally: Tally,
    rates: np.ndarray,
    events: tuple[np.ndarray, ...],
    key_of_item: np.ndarray,
    event: int,
    row_key: np.ndarray,
    seen: np.ndarray,
) -> Tally:
    """Tallies the events from `event` on, and copies out each row's key once `seen` are in. `seen` ascends."""
    (clock, item, kind, action), (sums, clocks) = events, tally
    found = Tally(np.empty((len(seen), *sums.shape[1:])), np.empty((len(seen), 4)))
    for row in range(len(seen)):
        while event < seen[row]:
            key = key_of_item[item[event]]
            if key >= 0:
                elapsed = clock[event] - clocks[key, LAST_SEEN]
                for memory, rate in enumerate(rates):
                    if elapsed > 0 and rate:
                        decay = np.exp(-rate * elapsed)
                        for mark in range(sums.shape[2]):
                            sums[key, memory, mark] *= decay
                    sums[key, memory, ANY] += 1
                    sums[key, memory, NEW_USER] += kind[event] == FIRST_USE
                    sums[key, memory, RETURNING] += kind[event] == RETURN
                    sums[key, memory, FIRST_ACTION + action[event]] += action[event] >= 0
                clocks[key, 2], clocks[key, 1], clocks[key, 0] = clocks[key, 1], clocks[key, 0], clock[event]
                if np.isnan(elapsed):
                    clocks[key, FIRST_SEEN] = clock[event]
            event += 1
        found.sums[row] = sums[row_key[row]]
        found.clocks[row] = clocks[row_key[row]]
    return found


class Popularity:
    """Half-lives are fractions of the number of events in `past`, which ends at the cutoff."""

    def __init__(self, past: pa.Table, cutoff: int, actions: list[str], items: pa.Table | None) -> None:
        self.past = EventStream.of(past, actions, 0)
        self.cutoff = cutoff
        self.actions = actions
        self.items = items
        self._at_cutoff: dict[str, tuple[pa.Array, Tally]] = {}

    def after(self, later: pa.Table) -> EventStream:
        return EventStream.of(later, self.actions, len(self.past.ts))

    def __call__(
        self, level: str, later: EventStream, item_ids: pa.Array, ts: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Columns]]:
        """Some rows at a time, with their columns. `level` is `ITEM_ID`, or a column of the item table."""
        values = self._values(level, item_ids)
        asked = values.drop_null().unique()
        key = positions(values, asked)
        scale = len(self.past.ts)
        for stream, among in ((self.past, ts < self.cutoff), (later, ts >= self.cutoff)):
            if not len(order := np.flatnonzero(among)[np.argsort(ts[among], kind="stable")]):
                continue
            tally = self._blank(level, asked) if stream is self.past else self._resumed(level, asked)
            sweep = self._sweeper(level, stream, asked, tally)
            done = 0
            for rows in np.array_split(order, -(-len(order) // ROWS_AT_ONCE)):
                seen = stream.ts.searchsorted(ts[rows])
                found = sweep(done, key[rows], seen)
                done = int(seen[-1])
                now = seen if stream is self.past else scale + seen
                yield rows, _columns(found, now, _parts(level), scale, level == ITEM_ID, self.actions)

    def running(self, level: str, later: EventStream, item_ids: pa.Array) -> RunningTally:
        """After the `later` events, for these items."""
        values = self._values(level, item_ids)
        keys = values.drop_null().unique()
        tally = self._resumed(level, keys)
        self._sweeper(level, later, keys, tally)(0, np.array([-1], np.int32), np.array([len(later.ts)]))
        scale = len(self.past.ts)
        return RunningTally(level, self.actions, positions(values, keys), tally, scale, scale + len(later.ts))

    def _values(self, level: str, item_ids: pa.Array) -> pa.Array:
        if level == ITEM_ID or self.items is None:
            return item_ids
        return look_up(self.items.select([ITEM_ID, level]), ITEM_ID, item_ids)[level].cast(pa.string()).combine_chunks()

    def _blank(self, level: str, keys: pa.Array) -> Tally:
        """One more row stays blank, and stands for the key -1."""
        shape = len(keys) + 1, len(_parts(level)), FIRST_ACTION + len(self.actions)
        return Tally(np.zeros(shape), np.full((len(keys) + 1, 4), np.nan))

    def _sweeper(self, level: str, over: EventStream, keys: pa.Array, tally: Tally) -> partial[Tally]:
        return partial(
            _sweep, tally, _rates(level, len(self.past.ts)), over[2:], positions(self._values(level, over.items), keys)
        )

    def _resumed(self, level: str, asked: pa.Array) -> Tally:
        """The whole past is swept once, so that a served model's later calls cost only their own events."""
        if level not in self._at_cutoff:
            keys = self._values(level, self.past.items).drop_null().unique()
            tally = self._blank(level, keys)
            self._sweeper(level, self.past, keys, tally)(0, np.array([-1], np.int32), np.array([len(self.past.ts)]))
            self._at_cutoff[level] = keys, tally
        keys, tally = self._at_cutoff[level]
        return Tally(*(part[np.r_[positions(asked, keys), -1]] for part in tally))


class RunningTally(NamedTuple):
    level: str
    actions: list[str]
    key_of_item: np.ndarray
    tally: Tally
    scale: int
    clock: int

    def __call__(self, later: EventStream, item: np.ndarray, ts: np.ndarray) -> tuple[np.ndarray, Columns]:
        """The rows' order and their columns, with the `later` events counted on a copy."""
        order = np.argsort(ts, kind="stable")
        keys, key = np.unique(self.key_of_item[item[order]], return_inverse=True)
        own = self.key_of_item[later.item]
        place = keys.searchsorted(own).clip(max=len(keys) - 1)
        key_of_event = np.where((keys[place] == own) & (own >= 0), place, -1)
        events = later.clock, np.arange(len(own)), later.novelty, later.action
        seen = later.ts.searchsorted(ts[order])
        tally = Tally(self.tally.sums[keys], self.tally.clocks[keys])
        found = _sweep(tally, _rates(self.level, self.scale), events, key_of_event, 0, key, seen)
        parts = _parts(self.level)
        return order, _columns(found, self.clock + seen, parts, self.scale, self.level == ITEM_ID, self.actions)


def _rates(level: str, scale: int) -> np.ndarray:
    return np.log(2) / np.array([_half_life(scale, part) for part in _parts(level)])


def _parts(level: str) -> tuple[int, ...]:
    """A half-life is such a part of the past; 0 stands for no decay."""
    return (0, 30, 4, 16, 64, 256, 1024, 4096, 500) if level == ITEM_ID else (0, 30, 4, 16, 64)


def _half_life(scale: int, part: int) -> float:
    return scale / part + 1 if part else np.inf


def _columns(
    found: Tally, now: np.ndarray, parts: tuple[int, ...], scale: int, finest: bool, actions: list[str]
) -> Columns:
    idle = np.fmax(now - found.clocks[:, LAST_SEEN], 0)
    rates = np.array([np.log(2) / _half_life(scale, part) for part in parts])
    sums = (found.sums * np.exp(-rates * idle[:, None])[:, :, None]).transpose(1, 2, 0)

    def decayed(part: int, mark: int = ANY) -> np.ndarray:
        return sums[parts.index(part), mark]

    users = decayed(0, NEW_USER)
    previous = decayed(0) / (now + 1)
    yield "share", previous * scale
    yield "user_share", users / (now + 1) * scale
    yield "return_rate", decayed(0, RETURNING) / (users + 5)
    yield "events_a_user", decayed(0) / (users + 5)
    for name, which in {"age": LAST_SEEN, "age_3": THIRD_LAST_SEEN, "tenure": FIRST_SEEN}.items() if finest else ():
        yield name, now - found.clocks[:, which]
    for power in range(1, 7 if finest else 4):
        half_life = _half_life(scale, 4**power)
        count = decayed(4**power)
        # All events' decayed count, near enough: it keeps the log's first weeks comparable.
        mass = half_life / np.log(2) * -np.expm1(-np.log(2) * (now + 1) / half_life)
        yield f"decayed_{power}", count / mass * half_life
        yield f"trend_{power}", (count + 1) / (previous * mass + 1)
        previous = count / mass
    totals = {part: decayed(part) + 3 for part in ((30, 500) if finest else (30,))}
    yield "return_share", decayed(30, RETURNING) / totals[30]
    for mark, name in enumerate(actions, FIRST_ACTION):
        yield f"{name}/per_user", decayed(0, mark) / (users + 5)
        for part, total in totals.items():
            yield f"{name}/share_{part}", decayed(part, mark) / total
