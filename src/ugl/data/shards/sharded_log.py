"""A log of any size, as tables that each hold whole users."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.data.shards.shard import ShardFunction, among, by_name, read_shard, tally
from ugl.runtime.ray_cluster import on_ray
from ugl.schema.tables import PROPERTY


@dataclass(frozen=True)
class ShardedLog:
    """Shards follow the order of user IDs; within one, rows are in no order. There is at least one."""

    parts: list[pa.Table | Path]
    adjust: ShardFunction | None = None
    """Applied to each shard as it is iterated or mapped. `read` gives columns as they are stored."""

    @classmethod
    def of(cls, events: Events) -> ShardedLog:
        return events if isinstance(events, ShardedLog) else cls([events])

    @classmethod
    def within(cls, folder: Path) -> Self:
        return cls(sorted(folder.glob("*.parquet")))

    def __len__(self) -> int:
        return sum(pq.read_metadata(part).num_rows if isinstance(part, Path) else len(part) for part in self.parts)

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.adjust, self.read()) if self.adjust else self.read()

    def adjusted(self, adjust: ShardFunction | None) -> Self:
        return replace(self, adjust=adjust)

    @property
    def properties(self) -> list[str]:
        first = self.parts[0]
        schema = pq.read_schema(first) if isinstance(first, Path) else first.schema
        return [name.removeprefix(PROPERTY) for name in schema.names if name.startswith(PROPERTY)]

    def read(self, *columns: str) -> Iterator[pa.Table]:
        for part in self.parts:
            if isinstance(part, Path):
                yield read_shard(part, list(columns) or None)
            else:
                yield part.select(columns) if columns else part

    def counts(self, column: str) -> pa.Table:
        """Each value of a text column, in order, and its number of `events`."""
        return tally((shard[column] for shard in self.read(column)), column)

    def names(self, column: str) -> list[str]:
        return self.counts(column)[column].to_pylist()

    def map(self, function: ShardFunction) -> Iterator[pa.Table]:
        """Each shard's result, in order: here, or on the Ray cluster if there is one."""
        if all(isinstance(part, Path) for part in self.parts) and on_ray():
            from ugl.data.shards.ray_data import map_files

            return map_files(partial(_composed, self.adjust, function) if self.adjust else function, self.parts)
        return map(function, self)


type Events = pa.Table | ShardedLog


def _composed(first: ShardFunction, second: ShardFunction, shard: pa.Table) -> pa.Table:
    return second(first(shard))


def with_own_events(log: ShardedLog, users: pa.ChunkedArray) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """Places in `users`, with all events of the users there. Those that the log lacks go with its last shard."""
    encoded = pc.dictionary_encode(users.cast(pa.string())).combine_chunks()
    asked = encoded.dictionary
    waiting = np.ones(len(encoded.dictionary), bool)
    for number, shard in enumerate(log if len(users) else (), 1):
        present = shard["user_id"].unique().cast(pa.string())
        here = waiting if number == len(log.parts) else np.asarray(pc.is_in(asked, present))
        if len(which := np.flatnonzero(here[encoded.indices.to_numpy()])):
            yield which, shard.filter(by_name(shard["user_id"], partial(among, others=asked)))
        waiting = waiting & ~here
