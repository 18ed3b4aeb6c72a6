"""Every tabular input of a scorer, for any rows, from what was fitted before a cutoff."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.numpy import load_file, save_file

from ugl.data.catalog import Level, level_names
from ugl.data.extras import Extra, Table
from ugl.data.log import EventLog, Rows, positions, times
from ugl.lifecycle import affinity
from ugl.lifecycle.counts import HOUR, target_counts, user_counts
from ugl.lifecycle.popularity import activity, popularity
from ugl.lifecycle.tokens import NEVER, Tokenizer
from ugl.schema.results import Record
from ugl.schema.tables import DAY

MAX_ACTIONS = 12
SNAPSHOTS, SNAPSHOT_SHRINK = 10, 0.8
FROM_HISTORY = ("user/", "own/", "affinity/")


@dataclass(frozen=True)
class Examples:
    rows: Rows
    names: list[str]
    numbers: np.ndarray
    categories: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: np.ndarray) -> "Examples":
        return Examples(self.rows[which], self.names, self.numbers[which], self.categories[which])

    def with_counts(self, wanted: bool) -> "Examples":
        """Without them, a network knows the user's history only by reading it."""
        kept = [index for index, name in enumerate(self.names) if not name.startswith(FROM_HISTORY)]
        return self if wanted else replace(self, names=[self.names[i] for i in kept], numbers=self.numbers[:, kept])

    def beside(self, vectors: np.ndarray) -> "Examples":
        names = [*self.names, *(f"vector/{axis}" for axis in range(vectors.shape[1]))]
        return replace(self, names=names, numbers=np.hstack([self.numbers, vectors]))


class FeatureSpec(Record):
    file_name = "features.json"

    cutoff: int
    events: int
    actions: list[str]
    levels: list[str]
    extras: list[Extra]

    @classmethod
    def fit(cls, past: EventLog, cutoff: int, items: pa.Table | None, extras: list[Extra]) -> Self:
        counts = np.bincount(past.action)
        common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_ACTIONS)]
        actions = past.actions.take(common).to_pylist() if len(common) > 1 else []
        levels = level_names(items)
        return cls(cutoff=cutoff, events=len(past), actions=actions, levels=levels, extras=extras)

    @property
    def category_sizes(self) -> list[int]:
        return [len(extra.values) + 1 for extra in self.extras if extra.values is not None]


@dataclass(frozen=True)
class Population:
    """What a scorer keeps of all users' events before its cutoff. It names no user."""

    activity: pa.Table
    items: pa.Array
    similarity: affinity.Similarity

    def save(self, folder: Path) -> None:
        pq.write_table(self.activity, folder / "activity.parquet", compression="zstd")
        pq.write_table(pa.table({"item_id": self.items}), folder / "similar-items.parquet")
        arrays = self.similarity._replace(item=np.arange(len(self.items)))._asdict()
        save_file(arrays, folder / "similarity.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(
            pq.ParquetFile(folder / "activity.parquet", read_dictionary=["item_id", "action"]).read(),
            pq.ParquetFile(folder / "similar-items.parquet").read()["item_id"].combine_chunks(),
            affinity.Similarity(**load_file(folder / "similarity.safetensors")),
        )


class Features:
    """With `stored`, the log must have codes for its items. Without, the log must be the whole population's."""

    def __init__(
        self, spec: FeatureSpec, log: EventLog, items: pa.Table | None, stored: Population | None = None
    ) -> None:
        self.spec, self.log, self.stored = spec, log, stored
        self.targets = {"item": np.arange(len(log.items))}
        self.targets |= {f"by {name}": Level.of(items, name, log.items).of_item for name in spec.levels}
        self._similarities: dict[int, affinity.Similarity] = {}
        if stored:
            self._similarities[spec.cutoff] = stored.similarity._replace(item=positions(stored.items, log.items))

    @cached_property
    def _by_item(self) -> Tokenizer:
        return Tokenizer.merging(self.log, self.log.item, NEVER)

    @cached_property
    def _activity(self) -> list[pa.Table]:
        earlier = self.log.ts < self.spec.cutoff
        return [self.stored.activity if self.stored else activity(self.log, earlier), activity(self.log, ~earlier)]

    def _similarity(self, moment: int) -> affinity.Similarity:
        if moment not in self._similarities:
            self._similarities[moment] = affinity.fit_similarity(self._by_item, moment)
        return self._similarities[moment]

    def population(self) -> Population:
        similarity = self._similarity(self.spec.cutoff)
        return Population(self._activity[0], self.log.items.take(similarity.item), similarity)

    def _affinity(self, rows: Rows) -> np.ndarray:
        """A training row is judged by similarities from before its own time, or it would meet its own outcome."""
        if self.stored:
            return affinity.affinity(self._by_item, self._similarity(self.spec.cutoff), rows)
        past = times(self._activity[0]["ts"])
        edges = past[(len(past) * SNAPSHOT_SHRINK ** np.arange(SNAPSHOTS, 0, -1)).astype(int)]
        edges = np.r_[edges[edges > past[0]], self.spec.cutoff]
        snapshot = edges.searchsorted(rows.ts, "right") - 1
        columns = np.full((len(rows), len(affinity.NAMES)), np.nan, np.float32)
        for index in np.unique(snapshot[snapshot >= 0]):
            part = snapshot == index
            columns[part] = affinity.affinity(self._by_item, self._similarity(int(edges[index])), rows[part])
        return columns

    def __call__(self, rows: Rows, tables: dict[Table, pa.Table]) -> Examples:
        spec, log = self.spec, self.log
        actions = dict(zip(spec.actions, positions(pa.array(spec.actions), log.actions), strict=True))
        moments, moment = rows.moments()
        columns = {f"user/{name}": c.astype(np.float32)[moment] for name, c in user_counts(log, moments, actions)}
        if rows.item is not None:
            everyone = popularity(self._activity, spec.events, log.items, rows, self.targets, spec.actions)
            for group, named in (
                ("own", target_counts(log, rows, self.targets, actions)),
                ("all", everyone),
                ("affinity", zip(affinity.NAMES, self._affinity(rows).T, strict=True)),
                ("time", [("hour", rows.ts % DAY // HOUR), ("weekday", (rows.ts // DAY + 3) % 7)]),
            ):
                columns |= {f"{group}/{name}": column.astype(np.float32) for name, column in named}
        columns |= {f"{e.table}/{e.name}": e.read(tables) for e in spec.extras if e.values is None}
        categories = np.array([e.read(tables) for e in spec.extras if e.values is not None], np.int32)
        numbers = np.column_stack(list(columns.values()))
        return Examples(rows, list(columns), numbers, categories.reshape(len(spec.category_sizes), len(rows)).T)
