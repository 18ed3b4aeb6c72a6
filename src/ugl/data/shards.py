"""A log of any size, as tables that each hold whole users."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.data.cluster import on_ray
from ugl.schema.tables import EVENT_TEXT

ShardFunction: TypeAlias = Callable[[pa.Table], pa.Table]


def read_shard(path: Path, columns: list[str] | None = None) -> pa.Table:
    return pq.ParquetFile(path, read_dictionary=EVENT_TEXT).read(columns).unify_dictionaries()


def write_shard(events: pa.Table, path: Path) -> None:
    events = compact(events)
    text = [field.name for field in events.schema if pa.types.is_dictionary(field.type)]
    options = {"row_group_size": 2**26, "dictionary_pagesize_limit": 2**26, "store_schema": False}
    pq.write_table(events, path, use_dictionary=text, write_statistics=False, **options)


def compact(events: pa.Table) -> pa.Table:
    """With one dictionary a text column, which holds only what the rows use."""

    def used(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if not (pa.types.is_dictionary(column.type) or pa.types.is_string(column.type)):
            return column
        whole = pc.dictionary_encode(column).combine_chunks()
        codes = pc.dictionary_encode(whole.indices)
        return pa.DictionaryArray.from_arrays(codes.indices, whole.dictionary.take(codes.dictionary), safe=False)

    return pa.table([used(column) for column in events.columns], events.column_names)


def by_name(column: pa.ChunkedArray, value_of: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    """A value for each row of a text column, worked out once for each distinct text."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    return np.asarray(value_of(encoded.dictionary))[encoded.indices.to_numpy()]


@dataclass(frozen=True)
class ShardedLog:
    """Shards follow the order of user IDs; within one, rows are in no order. There is at least one."""

    parts: list[pa.Table | Path]

    @classmethod
    def of(cls, events: "Events") -> "ShardedLog":
        return events if isinstance(events, ShardedLog) else cls([events])

    @classmethod
    def within(cls, folder: Path) -> Self:
        return cls(sorted(folder.glob("*.parquet")))

    def __len__(self) -> int:
        return sum(pq.read_metadata(part).num_rows if isinstance(part, Path) else len(part) for part in self.parts)

    def __iter__(self) -> Iterator[pa.Table]:
        return self.read()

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
            from ugl.data.ray_data import map_files

            return map_files(function, self.parts)
        return map(function, self)


Events: TypeAlias = pa.Table | ShardedLog


def among(names: pa.Array, others: pa.Array) -> np.ndarray:
    """Marks the `names` that are among `others`. It hashes the former, which are one shard's and so the fewer."""
    found = np.zeros(len(names), bool)
    found[pc.index_in(others, value_set=names.cast(pa.string())).drop_null().to_numpy()] = True
    return found


def with_own_events(log: ShardedLog, users: pa.ChunkedArray) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """Places in `users`, with all events of the users there. Those that the log lacks go with its last shard."""
    encoded = pc.dictionary_encode(users.cast(pa.string())).combine_chunks()
    asked, waiting = encoded.dictionary, np.ones(len(encoded.dictionary), bool)
    for number, shard in enumerate(log if len(users) else (), 1):
        present = shard["user_id"].unique().cast(pa.string())
        here = waiting if number == len(log.parts) else np.asarray(pc.is_in(asked, present))
        if len(which := np.flatnonzero(here[encoded.indices.to_numpy()])):
            yield which, shard.filter(by_name(shard["user_id"], partial(among, others=asked)))
        waiting = waiting & ~here


def tally(columns: Iterable[pa.ChunkedArray], name: str) -> pa.Table:
    counted = (column.value_counts().flatten() for column in columns)
    parts = pa.concat_tables(pa.table({name: values.cast(pa.string()), "events": sizes}) for values, sizes in counted)
    return parts.group_by(name).aggregate([("events", "sum")]).rename_columns({"events_sum": "events"}).sort_by(name)
