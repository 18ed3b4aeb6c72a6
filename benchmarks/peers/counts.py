"""Point-in-time counts and recencies: the features that an analyst would give a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from task import DAY, HOUR, Task, Timeline


@dataclass(frozen=True)
class Past:
    """For each labelled row, the earlier events that agree with it on some columns."""

    timeline: Timeline
    key: np.ndarray
    now: np.ndarray

    @classmethod
    def of(cls, events: pl.DataFrame, rows: pl.DataFrame, *columns: str) -> Self:
        both = pl.concat([events.select(columns), rows.select(columns)])
        packed = both[columns[0]] * 2**32 + both[columns[-1]]
        of_events, of_rows = np.split(packed.rank("dense").cast(pl.Int64).to_numpy(), [len(events)])
        return cls(Timeline(of_events, events["second"].to_numpy()), of_rows, rows["second"].to_numpy())

    @cached_property
    def stop(self) -> np.ndarray:
        return self.timeline.place(self.key, self.now)

    @cached_property
    def count(self) -> np.ndarray:
        return self.stop - self.timeline.place(self.key, 0)

    def age(self, back: np.ndarray | int) -> np.ndarray:
        """Seconds since the event that lies `back` events ago; NaN if there is none."""
        exists = self.count >= np.maximum(back, 1)
        return np.where(exists, self.now - self.timeline.second_at(self.stop - back), np.nan)

    def recent(self, *days: float) -> list[np.ndarray]:
        return [self.stop - self.timeline.place(self.key, self.now - round(span * DAY)) for span in days]

    def share_of(self, whole: Past) -> np.ndarray:
        return self.count / whole.count.clip(1)

    def summary(self, *days: float) -> list[np.ndarray]:
        tenure = self.age(self.count)
        return [self.count, *map(self.age, (1, 2, 3)), tenure, tenure / self.count.clip(1), *self.recent(*days)]


def _active_days(task: Task, *columns: str) -> Past:
    firsts = task.events.group_by(*columns, day=pl.col("second") // DAY).agg(pl.min("second"))
    return Past.of(firsts, task.rows, *columns)


def _each_action(task: Task, column: str) -> list[Past]:
    parts = task.events.sort("action").partition_by("action")
    return [Past.of(part, task.rows, column) for part in parts] if len(parts) > 1 else []


def _matrix(task: Task, columns: list[np.ndarray]) -> np.ndarray:
    return np.array(columns, np.float32).reshape(len(columns), len(task.rows)).T


def item_counts(task: Task) -> np.ndarray:
    """What is known of a row's item, whoever the user is. No columns if rows have no item."""
    if not task.has_item:
        return _matrix(task, [])
    item = Past.of(task.events, task.rows, "item")
    shares = [action.share_of(item) for action in _each_action(task, "item")]
    return _matrix(task, [*item.summary(HOUR / DAY, 0.25, 1, 7, 28, 90), *shares])


def all_counts(task: Task) -> np.ndarray:
    """The user's activity, the item's, and the user's own past with the item and its category."""
    user = Past.of(task.events, task.rows, "user")
    columns = user.summary(HOUR / DAY, 1, 3, 7, 14, 28, 90)
    columns += _active_days(task, "user").summary(3, 7, 14, 21, 28, 56, 90)
    for action in _each_action(task, "user"):
        columns += [action.count, action.age(1), *action.recent(7, 28), action.share_of(user)]
    if task.has_item:
        columns += list(item_counts(task).T)
        columns += Past.of(task.events, task.rows, "user", "item").summary(7, 28, 90)
        columns += _active_days(task, "user", "item").summary()
    if task.has_item and task.has_category:
        category = Past.of(task.events, task.rows, "user", "category")
        columns += [*category.summary(7, 28, 90), category.share_of(user), task.rows["category"].to_numpy()]
    return _matrix(task, columns)


def idle_seconds(task: Task) -> np.ndarray:
    return _matrix(task, [Past.of(task.events, task.rows, "user").age(1)])
