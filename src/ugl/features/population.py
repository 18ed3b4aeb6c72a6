"""What everyone's events say about items: from the log in training, and from the bundle afterwards."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from ugl.data.log import EventLog, Rows, positions
from ugl.data.sampling import sampled
from ugl.data.shards.shard import compact
from ugl.data.shards.sharded_log import ShardedLog
from ugl.features.affinity import Affinity, Similarity, fit_similarity
from ugl.features.counts import Columns
from ugl.features.popularity import EventStream, Popularity, RunningTally, activity, in_time_order
from ugl.lifecycle.tokens import NEVER, Tokenizer
from ugl.schema.time import instant

REFITS = 10
REFIT_SHRINK = 0.8


class ItemSimilarity(NamedTuple):
    """Row i of the similarity's arrays is about `items[i]`."""

    items: pa.Array
    similarity: Similarity

    def affinity(self, log: EventLog) -> Affinity:
        return Affinity(self.similarity, positions(log.items, self.items))


class Population(Protocol):
    """Each method gives some of the rows at a time."""

    def counts(self, level: str, log: EventLog, rows: Rows) -> Iterator[tuple[np.ndarray, Columns]]: ...

    def affinities(self, log: EventLog, ts: np.ndarray) -> Iterator[tuple[np.ndarray, Affinity | None]]: ...


@dataclass(frozen=True)
class PopulationState:
    """What a scorer keeps of the population's events before its cutoff. It names no user."""

    activity: pa.Table
    similar_items: ItemSimilarity

    def save(self, folder: Path) -> None:
        # Compacted, or the file would list names that first occur after the cutoff.
        pq.write_table(compact(self.activity), folder / "activity.parquet", compression="zstd", store_schema=False)
        items, similarity = self.similar_items
        pq.write_table(pa.table({"item_id": items}), folder / "similar-items.parquet")
        save_file(similarity._replace(item=np.arange(len(items)))._asdict(), folder / "similarity.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        items = pq.ParquetFile(folder / "similar-items.parquet").read()["item_id"].combine_chunks()
        return cls(
            pq.ParquetFile(folder / "activity.parquet", read_dictionary=["item_id", "action"]).read(),
            ItemSimilarity(items, Similarity(**load_file(folder / "similarity.safetensors"))),
        )


class LoggedPopulation:
    def __init__(self, log: EventLog, cutoff: int, actions: list[str], items: pa.Table | None) -> None:
        self.log = log
        self.cutoff = cutoff
        self._fitted = dict[int, ItemSimilarity]()
        events = in_time_order([activity(log, np.ones(len(log), bool))])
        self._past = events[: np.count_nonzero(log.ts < cutoff)]
        self.popularity = Popularity(self._past, cutoff, actions, items)
        self.since_cutoff = events[len(self._past) :]
        self.later = self.popularity.after(self.since_cutoff)

    @cached_property
    def _by_item(self) -> Tokenizer:
        return Tokenizer.merging(self.log, self.log.item, NEVER)

    def _similar_items(self, moment: int) -> ItemSimilarity:
        if moment not in self._fitted:
            similarity = fit_similarity(self._by_item, moment)
            self._fitted[moment] = ItemSimilarity(self.log.items.take(similarity.item), similarity)
        return self._fitted[moment]

    def counts(self, level: str, log: EventLog, rows: Rows) -> Iterator[tuple[np.ndarray, Columns]]:
        return self.popularity(level, self.later, log.items.take(rows.item), rows.ts)

    def affinities(self, log: EventLog, ts: np.ndarray) -> Iterator[tuple[np.ndarray, Affinity | None]]:
        """A training row is judged by similarities from before its own time, or it would meet its own outcome."""
        past = self.popularity.past.ts
        edges = past[(len(past) * REFIT_SHRINK ** np.arange(REFITS, 0, -1)).astype(int)]
        edges = np.r_[edges[edges > past[0]], self.cutoff]
        latest = edges.searchsorted(ts, "right") - 1
        for index in np.unique(latest):
            yield (
                np.flatnonzero(latest == index),
                self._similar_items(int(edges[index])).affinity(log) if index >= 0 else None,
            )

    def state(self) -> PopulationState:
        return PopulationState(self._past, self._similar_items(self.cutoff))


def activity_since(events: ShardedLog, start: int, share: float) -> list[pa.Table]:
    def of_shard(shard: pa.Table) -> pa.Table:
        is_later = pc.any(pc.greater_equal(shard["ts"], instant(start))).as_py()
        log = EventLog.of(sampled(shard, share) if is_later else shard[:0])
        return activity(log, log.ts >= start)

    return list(map(of_shard, events))


class StoredPopulation:
    """The stored past, continued by the `later` activity. The same share of users counts in both."""

    def __init__(self, stored: PopulationState, popularity: Popularity, later: list[pa.Table]) -> None:
        self._stored = stored
        self.popularity = popularity
        self.later = popularity.after(in_time_order([compact(stored.activity[:0]), *later]))

    def counts(self, level: str, log: EventLog, rows: Rows) -> Iterator[tuple[np.ndarray, Columns]]:
        return self.popularity(level, self.later, log.items.take(rows.item), rows.ts)

    def affinities(self, log: EventLog, ts: np.ndarray) -> Iterator[tuple[np.ndarray, Affinity | None]]:
        yield np.arange(len(ts)), self._stored.similar_items.affinity(log)


@dataclass(frozen=True)
class CurrentPopulation:
    """For rows from one time on, under one log's names. What came before is tallied once."""

    tallies: dict[str, RunningTally]
    affinity: Affinity
    later: EventStream
    """The events from that time on."""

    def counts(self, level: str, log: EventLog, rows: Rows) -> Iterator[tuple[np.ndarray, Columns]]:
        assert rows.item is not None
        yield self.tallies[level](self.later, rows.item, rows.ts)

    def affinities(self, log: EventLog, ts: np.ndarray) -> Iterator[tuple[np.ndarray, Affinity | None]]:
        yield np.arange(len(ts)), self.affinity
