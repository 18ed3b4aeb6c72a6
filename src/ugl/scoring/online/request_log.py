"""The small log that one request needs: its users' stored events, and the fresh ones that it brings."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ugl.data.log import EventLog
from ugl.data.reading.values import parse_property
from ugl.data.resolution import counted_from, moves_events
from ugl.features.properties import Property
from ugl.schema.errors import InputError
from ugl.schema.resolution import CoarseEvents, Resolution
from ugl.schema.time import instant, micros
from ugl.scoring.online.edition import NAMED, Edition

# Codes that are kept free for the names that only a request has.
SPARE = {"action": 100, "item": 3_000, "source": 100}
IDENTITY = ["ts", *NAMED]


class FreshEvent(NamedTuple):
    user: str
    ts: int
    action: str
    item: str
    source: str
    properties: Mapping[str, Any]


class Names:
    """An edition's names of one column under their stored codes, then a model's further ones, then spare codes."""

    def __init__(self, stored: list[str], further: Iterable[str], column: str) -> None:
        self.column = column
        self.stored = len(stored)
        self.code = {name: code for code, name in enumerate(dict.fromkeys([*stored, *further]))}
        self.array = pa.array([*self.code, *(f"\0{place}" for place in range(SPARE[column]))], pa.string())
        self._sorted = sorted(self.code)
        self._rank = np.zeros(len(self.array))
        self._rank[[self.code[name] for name in self._sorted]] = np.arange(len(self.code))

    def unknown(self, names: Iterable[str]) -> dict[str, int]:
        """Spare codes, in the names' order."""
        found = sorted({name for name in names if name not in self.code})
        if len(found) > SPARE[self.column]:
            raise InputError(f"A request may name up to {SPARE[self.column]:,} unknown {self.column}s.")
        return {name: len(self.code) + place for place, name in enumerate(found)}

    def codes(self, names: Iterable[str], unknown: dict[str, int]) -> np.ndarray:
        return np.array([unknown[name] if name in unknown else self.code[name] for name in names], np.int32)

    def ranks(self, codes: np.ndarray, unknown: dict[str, int]) -> np.ndarray:
        """They sort as the names do."""
        ranks = self._rank[codes]
        between = [
            bisect_left(self._sorted, name) - 1 + (place + 1) / (len(unknown) + 1) for place, name in enumerate(unknown)
        ]
        is_spare = codes >= len(self.code)
        ranks[is_spare] = np.array(between)[codes[is_spare] - len(self.code)]
        return ranks


@dataclass(frozen=True)
class RequestLog:
    log: EventLog
    is_fresh: np.ndarray
    item: np.ndarray
    """The codes of the items that were asked about."""


class RequestLogs:
    def __init__(
        self,
        edition: Edition,
        further: Mapping[str, Iterable[str]],
        properties: list[Property],
        resolution: Resolution | None,
        end: int | None = None,
    ) -> None:
        """With an `end`, coarsely timed events count from no later than that."""
        self.end = None if end is None else instant(end)
        self.edition = edition
        self.properties = list({each.key: each for each in properties}.values())
        self.resolution = resolution
        self.names = {
            column: Names(getattr(edition, names), further.get(column, ()), column) for column, names in NAMED.items()
        }

    def __call__(
        self, stored: Mapping[str, np.ndarray], fresh: Sequence[FreshEvent] = (), items: Sequence[str] = ()
    ) -> RequestLog:
        """`stored` has the events of every user who is asked about or has fresh ones, and gives the users' order."""
        given = {column: [getattr(event, column) for event in fresh] for column in NAMED}
        asked = {"item": items}
        unknown = {column: self.names[column].unknown([*given[column], *asked.get(column, ())]) for column in NAMED}
        events = (
            np.concatenate([np.empty(0, self.edition.event_type), *stored.values()])
            if len(stored) != 1
            else next(iter(stored.values()))
        )
        columns: dict[str, np.ndarray] = {column: events[column].astype(np.int32) for column in NAMED}
        columns |= {name: events[name].copy() for name in ("ts", *(each.key for each in self.properties))}
        columns["user"] = np.arange(len(stored)).repeat(list(map(len, stored.values())))
        columns["is_fresh"] = np.zeros(len(events), bool)
        if fresh:
            place = {user: at for at, user in enumerate(stored)}
            more = {column: self.names[column].codes(given[column], unknown[column]) for column in NAMED}
            more |= {
                "ts": np.array([event.ts for event in fresh]),
                "user": np.array([place[event.user] for event in fresh]),
            }
            more |= {each.key: _values(each, fresh) for each in self.properties} | {
                "is_fresh": np.ones(len(fresh), bool)
            }
            is_new = self._is_new(more, columns)
            columns = {
                name: np.concatenate([column, more[name][is_new].astype(column.dtype)])
                for name, column in columns.items()
            }
        if fresh or moves_events(self.resolution):
            columns = self._in_order(columns, unknown)
        log = EventLog(
            users=pa.array(stored, pa.string()),
            offsets=columns["user"].searchsorted(np.arange(len(stored) + 1)),
            properties={each.key: columns[each.key] for each in self.properties},
            **{NAMED[column]: names.array for column, names in self.names.items()},
            **{name: columns[name] for name in IDENTITY},
        )
        return RequestLog(log, columns["is_fresh"], self.names["item"].codes(items, unknown["item"]))

    def _is_new(self, fresh: dict[str, np.ndarray], stored: dict[str, np.ndarray]) -> np.ndarray:
        """An event from before the edition's time is in it already, unless it reached the log late."""
        is_new = np.ones(len(fresh["ts"]), bool)
        if len(early := np.flatnonzero(fresh["ts"] < micros(self.edition.as_of))):
            near = np.flatnonzero(np.isin(stored["ts"], fresh["ts"][early]))
            unmatched = Counter(_identities(stored, near))
            for event, identity in zip(early, _identities(fresh, early), strict=True):
                is_new[event] = unmatched[identity] <= 0
                unmatched[identity] -= 1
        return is_new

    def _in_order(self, columns: dict[str, np.ndarray], unknown: dict[str, dict[str, int]]) -> dict[str, np.ndarray]:
        """As `EventLog.of` would have them."""

        def is_kind(kind: CoarseEvents) -> np.ndarray:
            action, source = self.names["action"].code[kind.action], self.names["source"].code[kind.source]
            return (columns["action"] == action) & (columns["source"] == source)

        if self.resolution and moves_events(self.resolution):
            columns["ts"] = counted_from(columns["ts"], is_kind, self.resolution, self.end)
        action, item, source = (names.ranks(columns[column], unknown[column]) for column, names in self.names.items())
        order = _order(columns["user"], columns["ts"], action, item, source)
        return {name: column[order] for name, column in columns.items()}


def _order(user: np.ndarray, ts: np.ndarray, *tiebreaks: np.ndarray) -> np.ndarray:
    """Most events are in order already, and few share a time."""
    order = np.lexsort((ts, user))
    is_same = (np.diff(ts[order]) == 0) & (np.diff(user[order]) == 0)
    tied = np.flatnonzero(np.r_[is_same, False] | np.r_[False, is_same])[: len(order)]
    which = order[tied]
    order[tied] = which[np.lexsort([key[which] for key in (*tiebreaks[::-1], ts, user)])]
    return order


def _identities(columns: dict[str, np.ndarray], which: np.ndarray) -> Iterable[tuple[int, ...]]:
    return zip(*(columns[name][which].tolist() for name in ("user", *IDENTITY)), strict=True)


def _values(read: Property, fresh: Sequence[FreshEvent]) -> np.ndarray:
    """Through the file reader's own parsing."""
    cells = [event.properties.get(read.name) for event in fresh]
    text = pa.chunked_array([[None if cell is None else str(cell) for cell in cells]], pa.string())
    return read.parse(parse_property(text))
