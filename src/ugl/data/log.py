"""The event log as sorted integer arrays, for compiled kernels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.segments import group_order, search_segments, sort_segments
from ugl.runtime.kernels import kernel
from ugl.schema.tables import PROPERTY, TIME

_EVENT_COLUMNS = ("ts", "action", "item", "source")


def times(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(TIME).cast(pa.int64()).to_numpy()


def positions(values: pa.Array | pa.ChunkedArray, names: pa.Array) -> np.ndarray:
    """Where each value stands among `names`; -1 if it does not."""
    return np.asarray(pc.index_in(values.cast(pa.string()), value_set=names).fill_null(-1))


def commonest(names: pa.Array, codes: np.ndarray, most: int) -> list[str]:
    """Of those that occur more than once. Codes follow the names' order, so ties always fall the same way."""
    counts = np.bincount(codes[codes >= 0], minlength=len(names))
    ranked = np.argsort(-counts, kind="stable")[:most]
    return names.take(ranked[counts[ranked] > 1]).to_pylist()


def _encode(column: pa.ChunkedArray, more: pa.ChunkedArray | None = None) -> tuple[pa.Array, np.ndarray]:
    """Sorted names and a code per value, so that neither depends on row order."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    seen = encoded.dictionary.cast(pa.string())
    names = seen if more is None else pa.concat_arrays([seen, more.cast(pa.string()).unique()])
    names = names.unique().sort()
    return names, positions(seen, names)[encoded.indices.to_numpy()]


@kernel
def _arranged(
    order: np.ndarray,
    offsets: np.ndarray,
    ts: np.ndarray,
    action: np.ndarray,
    item: np.ndarray,
    source: np.ndarray,
    items: int,
    sources: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The columns by user and then sorted. A thousand users at a time, so that nothing else the log's size is made.

    `order` is sorted along with them.
    """
    out = np.empty(len(ts), np.int64), np.empty_like(order), np.empty_like(order), np.empty_like(order)
    for user in range(0, len(offsets) - 1, 1000):
        bounds = offsets[user : user + 1001]
        part = slice(bounds[0], bounds[-1])
        t = ts[order[part]]
        a = action[order[part]]
        i = item[order[part]]
        s = source[order[part]]
        within = sort_segments(bounds - bounds[0], t, (a.astype(np.int64) * items + i) * sources + s)
        out[0][part] = t[within]
        out[1][part] = a[within]
        out[2][part] = i[within]
        out[3][part] = s[within]
        order[part] = order[part][within]
    return out


@dataclass(frozen=True)
class Rows:
    """Questions to a log: a user as of a time, and perhaps an item, all in the log's codes."""

    user: np.ndarray
    ts: np.ndarray
    item: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, which: np.ndarray | slice) -> Rows:
        return Rows(self.user[which], self.ts[which], None if self.item is None else self.item[which])

    def distinct_histories(self) -> tuple[Rows, np.ndarray]:
        """The distinct (user, time) pairs, and each row's place among them."""
        return self._histories

    @cached_property
    def _histories(self) -> tuple[Rows, np.ndarray]:
        order = np.lexsort((self.ts, self.user))
        user = self.user[order]
        ts = self.ts[order]
        opens = np.ones(len(self), bool)
        opens[1:] = (user[1:] != user[:-1]) | (ts[1:] != ts[:-1])
        place = np.empty(len(self), np.int64)
        place[order] = opens.cumsum() - 1
        return Rows(user[opens], ts[opens]), place


@dataclass(frozen=True)
class EventLog:
    """Events ordered by user, time, action, item and source. User u owns `offsets[u]:offsets[u + 1]`."""

    users: pa.Array
    actions: pa.Array
    items: pa.Array
    sources: pa.Array
    offsets: np.ndarray
    ts: np.ndarray
    action: np.ndarray
    item: np.ndarray
    source: np.ndarray
    properties: dict[str, pa.DictionaryArray | np.ndarray]
    """Events that differ in these alone are in no order."""

    @classmethod
    def of(cls, events: pa.Table, rows: pa.Table | Mapping[str, pa.ChunkedArray] | None = None) -> Self:
        """Index `events`. Users and items that only `rows` names get codes too."""
        asked = dict(zip(rows.column_names, rows.columns, strict=True)) if isinstance(rows, pa.Table) else rows or {}
        users, user = _encode(events["user_id"], asked.get("user_id"))
        items, item = _encode(events["item_id"], asked.get("item_id"))
        actions, action = _encode(events["action"])
        sources, source = _encode(events["source"])
        order, offsets = group_order(user, len(users))
        columns = _arranged(order, offsets, times(events["ts"]), action, item, source, len(items), len(sources))
        properties = {
            name.removeprefix(PROPERTY): pc.dictionary_encode(events[name]).combine_chunks().take(order)
            for name in events.column_names
            if name.startswith(PROPERTY)
        }
        return cls(users, actions, items, sources, offsets, *columns, properties)

    def __len__(self) -> int:
        return len(self.ts)

    @property
    def user(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.users), dtype=np.int32), np.diff(self.offsets))

    @property
    def pair(self) -> np.ndarray:
        """One key per (action, item), in the order of their names."""
        return self.action.astype(np.int64) * len(self.items) + self.item

    def where(self, keep: np.ndarray) -> Self:
        """The events marked in `keep`, under the same codes."""
        kept = np.flatnonzero(keep)
        columns = {name: getattr(self, name)[kept] for name in _EVENT_COLUMNS}
        properties = {name: column.take(kept) for name, column in self.properties.items()}
        return replace(self, offsets=np.searchsorted(kept, self.offsets), properties=properties, **columns)

    def blocks(self, events: int) -> Iterator[Self]:
        """Whole users, in order, with about so many events at a time. Users' codes count from each block's first."""
        cuts = np.unique(self.offsets.searchsorted(np.arange(events, len(self), events)))
        for first, end in pairwise([0, *cuts[cuts < len(self.users)], len(self.users)]):
            offsets = self.offsets[first : end + 1]
            own = slice(offsets[0], offsets[-1])
            columns = {name: getattr(self, name)[own] for name in _EVENT_COLUMNS}
            columns["properties"] = {name: column[own] for name, column in self.properties.items()}
            yield replace(self, users=self.users[first:end], offsets=offsets - offsets[0], **columns)

    def of_users(self, keep: np.ndarray) -> Self:
        return self if keep.all() else self.where(keep.repeat(np.diff(self.offsets)))

    def before(self, moment: int) -> Self:
        return self if (earlier := self.ts < moment).all() else self.where(earlier)

    def rows(self, table: pa.Table) -> Rows:
        """The rows of the table that was passed to `of`, in codes."""
        item = positions(table["item_id"], self.items) if "item_id" in table.column_names else None
        return Rows(positions(table["user_id"], self.users), times(table["ts"]), item)

    def everyone(self, as_of: int) -> Rows:
        """A row for each user with an event before `as_of`."""
        rows = Rows(np.arange(len(self.users), dtype=np.int32), np.full(len(self.users), as_of))
        first, end = self.spans(rows)
        return rows[end > first]

    def spans(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Per row, the range of its user's events strictly before its time."""
        first = self.offsets[rows.user]
        return first, search_segments(self.ts, first, self.offsets[rows.user + 1], rows.ts)
