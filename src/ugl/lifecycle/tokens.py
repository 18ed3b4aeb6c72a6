"""Action, lost and silence tokens for any batch of (user, as-of) rows."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.modelling import LifecycleConfig
from ugl.data.log import EventLog, Rows
from ugl.data.segments import search_segments, sort_segments
from ugl.runtime.kernels import kernel
from ugl.schema.tables import TIME
from ugl.schema.time import micros, span

KINDS = ("action", "lost", "silence")
ACTION, LOST, SILENCE = range(3)
NEVER = 2**62  # a gap that no log holds
NO_MERGING = -1
STRETCH = 256
BLOCK_EVENTS = 250_000  # few enough for a block's arrays to stay in the processor's cache


class Tokens(NamedTuple):
    """Row r owns `offsets[r]:offsets[r + 1]`. `event` is the run's last event, or the one before the gap."""

    offsets: np.ndarray
    event: np.ndarray
    kind: np.ndarray
    start: np.ndarray
    end: np.ndarray
    freq: np.ndarray


class Runs(NamedTuple):
    """Per event: its key's next event, and the first event and the count of its run so far."""

    following: np.ndarray
    first: np.ndarray
    count: np.ndarray  # type: ignore[assignment]


@kernel
def _link(offsets: np.ndarray, ts: np.ndarray, key: np.ndarray, keys: int, merge_gap: int) -> Runs:
    runs = Runs(np.full(len(ts), len(ts), np.int32), np.arange(len(ts), dtype=np.int32), np.ones(len(ts), np.int32))
    latest = np.full(keys, -1, np.int32)
    for user in range(len(offsets) - 1):
        for event in range(offsets[user], offsets[user + 1]):
            previous = latest[key[event]]
            latest[key[event]] = event
            if previous >= offsets[user]:
                runs.following[previous] = event
                if ts[event] - ts[previous] <= merge_gap:
                    runs.first[event] = runs.first[previous]
                    runs.count[event] = runs.count[previous] + 1
    return runs


@kernel
def _spent_after(ts: np.ndarray, runs: Runs, lost_after: np.ndarray, silence_after: int) -> np.ndarray:
    """For each stretch of events, the event that a history must include for the stretch to yield no token."""
    spent = np.zeros(len(ts) // STRETCH + 1, np.int64)
    for e, following in enumerate(runs.following):
        is_inside_run = following < len(ts) and runs.first[following] == runs.first[e]
        has_no_gap = is_inside_run and ts[following] - ts[e] <= lost_after[e] and ts[e + 1] - ts[e] <= silence_after
        spent[e // STRETCH] = max(spent[e // STRETCH], following if has_no_gap else NEVER)
    return spent


@kernel
def _tokenize(
    ts: np.ndarray,
    runs: Runs,
    lost_after: np.ndarray,
    silence_after: int,
    reach: int,
    spent_after: np.ndarray,
    first: np.ndarray,
    end: np.ndarray,
    as_of: np.ndarray,
    limit: int,
) -> Tokens:
    """Walk each history backwards. A link to an event at or after the row's time counts as no link."""
    room = 3 * (end - first)
    size = np.minimum(room, limit).sum() + (room.max() if len(room) else 0)
    offsets = np.zeros(len(first) + 1, np.int64)
    event = np.empty(size, np.int32)
    kind = np.empty(size, np.int8)
    start = np.empty(size, np.int64)
    stop = np.empty(size, np.int64)
    freq = np.empty(size, np.int32)
    for row in range(len(first)):
        base = at = offsets[row]
        oldest = -NEVER
        e = end[row]
        while e > first[row]:
            e -= 1
            if spent_after[e // STRETCH] < end[row]:  # A bot has a million events, and a few tokens.
                e -= e % STRETCH
                continue
            # A gap token is up to `reach` more recent than its event; older events cannot make the cut.
            if ts[e] + reach <= oldest:
                break
            following = runs.following[e]
            seen = following < end[row]
            if not seen or runs.first[following] != runs.first[e]:
                event[at] = e
                kind[at] = ACTION
                start[at] = ts[runs.first[e]]
                stop[at] = ts[e]
                freq[at] = runs.count[e]
                at += 1
            resumed = ts[following] if seen else as_of[row]
            if resumed - ts[e] > lost_after[e]:
                event[at] = e
                kind[at] = LOST
                start[at] = ts[e] + lost_after[e]
                stop[at] = resumed
                freq[at] = 0
                at += 1
            resumed = ts[e + 1] if e + 1 < end[row] else as_of[row]
            if resumed - ts[e] > silence_after:
                event[at] = e
                kind[at] = SILENCE
                start[at] = ts[e] + silence_after
                stop[at] = resumed
                freq[at] = 0
                at += 1
            if at - base >= limit and oldest == -NEVER:
                oldest = ts[e]
        if at - base > limit:
            recency = np.where(kind[base:at] == ACTION, stop[base:at], start[base:at])
            at = base
            for old in base + np.sort(np.argsort(-recency, kind="mergesort")[:limit]):
                event[at] = event[old]
                kind[at] = kind[old]
                start[at] = start[old]
                stop[at] = stop[old]
                freq[at] = freq[old]
                at += 1
        offsets[row + 1] = at
    total = offsets[-1]
    return Tokens(offsets, event[:total], kind[:total], start[:total], stop[:total], freq[:total])


def lost_thresholds(log: EventLog, config: LifecycleConfig) -> np.ndarray:
    """Per event, the gap after which its (action, item) is lost."""
    thresholds = np.full(len(log), span(config.lost_after_days))
    for rule in sorted(config.lost_after, key=lambda rule: rule.item_id is not None):
        applies = log.action == log.actions.index(rule.action).as_py()
        if rule.item_id is not None:
            applies &= log.item == log.items.index(rule.item_id).as_py()
        thresholds[applies] = span(rule.days)
    return thresholds


@dataclass(frozen=True)
class Tokenizer:
    log: EventLog
    runs: Runs
    lost_after: np.ndarray
    silence_after: int
    reach: int

    @classmethod
    def merging(cls, log: EventLog, key: np.ndarray, merge_gap: int) -> Self:
        """Action tokens alone: runs of one `key` whose gaps are at most `merge_gap`."""
        encoded = pc.dictionary_encode(pa.array(key))
        runs = _link(log.offsets, log.ts, encoded.indices.to_numpy(), len(encoded.dictionary), merge_gap)
        return cls(log, runs, np.broadcast_to(np.int64(NEVER), len(log)), NEVER, 0)

    @classmethod
    def lifecycle(cls, log: EventLog, config: LifecycleConfig) -> Self:
        runs = cls.merging(log, log.pair, span(config.merge_gap_days)).runs
        lost_after = lost_thresholds(log, config)
        silence_after = span(config.silence_after_days)
        return cls(log, runs, lost_after, silence_after, int(lost_after.max(initial=silence_after)))

    def __call__(self, rows: Rows, limit: int = NEVER, since: np.ndarray | None = None) -> Tokens:
        """Each row's `limit` most recent tokens, from the latest event backwards to the time `since`."""
        first, end = self.log.spans(rows)
        if since is not None:
            first = search_segments(self.log.ts, first, end, since)
        rules = self.lost_after, self.silence_after, self.reach, self._spent_after
        return _tokenize(self.log.ts, self.runs, *rules, first, end, rows.ts, limit)

    @cached_property
    def _spent_after(self) -> np.ndarray:
        return _spent_after(self.log.ts, self.runs, self.lost_after, self.silence_after)


def _token_batch(log: EventLog, as_of: int, config: LifecycleConfig) -> pa.RecordBatch:
    rows = log.everyone(as_of)
    tokens = Tokenizer.lifecycle(log, config)(rows)
    tiebreak = tokens.kind * np.int64(len(log.actions) * len(log.items)) + log.pair[tokens.event]
    order = sort_segments(tokens.offsets, tokens.start, tiebreak)
    event = tokens.event[order]
    kind = tokens.kind[order]
    named = pa.DictionaryArray.from_arrays
    silent = kind == SILENCE
    return pa.record_batch(
        {
            "user_id": named(np.repeat(rows.user, np.diff(tokens.offsets)), log.users),
            "kind": named(kind, pa.array(KINDS)),
            "action": named(log.action[event], log.actions, mask=silent),
            "item_id": named(log.item[event], log.items, mask=silent),
            "start": pa.array(tokens.start[order], TIME),
            "end": pa.array(tokens.end[order], TIME),
            "freq": tokens.freq[order].astype(np.int64),
        }
    )


def token_parts(events: pa.Table, as_of: datetime, config: LifecycleConfig) -> Iterator[pa.Table]:
    """Every user's tokens, ordered by user, start, kind, action and item. Text is dictionary-encoded.

    Later parts are built while the caller writes the earlier ones.
    """
    tokenize = partial(_token_batch, as_of=micros(as_of), config=config)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        yield from map(pa.table, pool.map(tokenize, EventLog.of(events).blocks(BLOCK_EVENTS)))


def token_table(events: pa.Table, as_of: datetime, config: LifecycleConfig) -> pa.Table:
    return pa.concat_tables(token_parts(events, as_of, config))
