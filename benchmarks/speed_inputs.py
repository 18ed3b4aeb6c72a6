"""What the speed benchmark's rows are given, and what they return."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.data.examples.simulate import simulate
from ugl.schema.tables import SPLITS, TIME
from ugl.schema.time import DAY, micros

AS_OF = datetime(2026, 5, 1, tzinfo=UTC)  # where a simulated log ends
ITEMS = 5000
CATEGORIES = 100


class Line(NamedTuple):
    work: str
    input: str
    ugl: str
    peer: str = ""
    result: str = ""
    target: str = ""


def _with_splits(labels: pa.Table) -> pa.Table:
    """For rows in time order."""
    place = np.arange(len(labels)) / len(labels)
    return labels.append_column("split", pa.array(SPLITS).take(np.digitize(place, [0.8, 0.9])))


def _write(folder: Path, **tables: pa.Table) -> None:
    folder.mkdir()
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")


def count_events(task: Path) -> str:
    return f"{pq.read_metadata(task / 'events.parquet').num_rows:,} events"


@dataclass(frozen=True)
class Bench:
    scratch: Path
    sizes: list[str]
    threads: int
    churn_tasks: list[Path]

    def each[Size](self, **by_size: Size) -> Iterator[Size]:
        return (by_size[size] for size in self.sizes)

    def simulated(self, users: int) -> Path:
        """A task folder of the simulator's log and ad clicks."""
        folder = self.scratch / f"simulated-{users}"
        if not folder.exists():
            made = simulate(users, seed=1)
            _write(folder, events=made.events, labels=_with_splits(made.labels), items=made.items)
        return folder

    def even_histories(self, users: int, events_each: int, rows: int) -> Path:
        """A task folder in which every row has a time of its own and a history of exactly `events_each` events."""
        random = np.random.default_rng(0)
        end = micros(AS_OF)
        popularity = 1 / np.arange(1, ITEMS + 1)
        user_ids, item_ids = (pa.array(np.arange(count)).cast(pa.string()) for count in (users, ITEMS))

        def table(user: np.ndarray, first: int, stop: int) -> pa.Table:
            item = random.choice(ITEMS, len(user), p=popularity / popularity.sum())
            ts = pa.array(np.sort(random.integers(first, stop, len(user))), TIME)
            return pa.table({"user_id": user_ids.take(user), "item_id": item_ids.take(item), "ts": ts})

        events = table(random.permutation(users * events_each) % users, end - 60 * DAY, end)
        labels = table(random.integers(users, size=rows), end, end + DAY)
        categories = pa.array(random.integers(CATEGORIES, size=ITEMS)).cast(pa.string())
        folder = self.scratch / f"histories-{users}-{events_each}-{rows}"
        _write(
            folder,
            events=events.append_column("action", pa.repeat("view", len(events))),
            labels=_with_splits(labels.append_column("label", pa.array(random.integers(2, size=rows, dtype=np.int8)))),
            items=pa.table({"item_id": item_ids, "category": categories}),
        )
        return folder
