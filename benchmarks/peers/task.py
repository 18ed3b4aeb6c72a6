"""A task as every peer reads it, and the command line that they share."""

import argparse
import io
import json
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

HOUR = 3600
DAY = 86_400
Figures = dict[str, float]


class Timeline:
    """Events in the order of a key and then time, searchable by both at once."""

    def __init__(self, key: np.ndarray, second: np.ndarray) -> None:
        self._packed = np.sort(key << 32 | second)

    def place(self, key: np.ndarray, second: np.ndarray | int) -> np.ndarray:
        """Where each key's first event at or after `second` stands, or would stand."""
        return self._packed.searchsorted(key << 32 | np.maximum(second, 0))

    def second_at(self, place: np.ndarray) -> np.ndarray:
        return self._packed.take(place, mode="clip") & 0xFFFF_FFFF


@dataclass(frozen=True)
class Task:
    """Both tables have `second` and codes from 1 (0 is none) in `user`, `item`, `action` and perhaps `category`."""

    folder: Path
    events: pl.DataFrame  # by user and time
    rows: pl.DataFrame

    @classmethod
    def read(cls, folder: Path) -> Self:
        events = pl.read_parquet(folder / "events.parquet", columns=["user_id", "action", "item_id", "ts"])
        table = pl.concat([events, pl.read_parquet(folder / "labels.parquet")], how="diagonal_relaxed")
        if (items := folder / "items.parquet").exists() and "category" in pl.read_parquet_schema(items):
            categories = pl.read_parquet(items, columns=["item_id", "category"])
            table = table.join(categories, "item_id", "left", maintain_order="left")
        names = table.select(pl.col("^(user_id|item_id|action|category)$"))
        coded = names.select(pl.all().rank("dense").fill_null(0).cast(pl.Int64))
        coded = coded.rename({"user_id": "user", "item_id": "item"}).hstack(table.select("ts", "label", "split"))
        coded = coded.with_columns(second=pl.col("ts").dt.epoch("s"))
        return cls(folder, coded[: len(events)].sort("user", "second", maintain_order=True), coded[len(events) :])

    @property
    def has_item(self) -> bool:
        return (self.rows["item"] > 0).all()

    @property
    def has_category(self) -> bool:
        return "category" in self.events.columns

    @cached_property
    def labels(self) -> np.ndarray:
        return self.rows["label"].to_numpy()

    def within(self, *splits: str) -> np.ndarray:
        return self.rows["split"].is_in(splits).to_numpy()

    def auc(self, split: str, scores: np.ndarray) -> float:
        return float(roc_auc_score(self.labels[self.within(split)], scores))

    def histories(self, user: np.ndarray, second: np.ndarray | int, longest: int | None = None) -> np.ndarray:
        """[users, 2]: the range in `events` of each user's latest events strictly before `second`."""
        timeline = Timeline(self.events["user"].to_numpy(), self.events["second"].to_numpy())
        first = timeline.place(user, 0)
        stop = timeline.place(user, second)
        return np.column_stack([np.maximum(first, stop - longest) if longest else first, stop])

    def row_histories(self, longest: int) -> np.ndarray:
        return self.histories(self.rows["user"].to_numpy(), self.rows["second"].to_numpy(), longest)


def report(*measures: Callable[[Task, int], Figures]) -> None:
    """Prints the figures as JSON, and none of the libraries' chatter."""
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("seed", type=int)
    by_name = {measure.__name__: measure for measure in measures}
    parser.add_argument("measure", choices=by_name)
    arguments = parser.parse_args()
    with redirect_stdout(io.StringIO()):
        figures = by_name[arguments.measure](Task.read(arguments.folder), arguments.seed)
    print(json.dumps(figures))
