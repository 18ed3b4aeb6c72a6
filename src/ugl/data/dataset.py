"""The folder that ingest writes and every later stage reads."""

import shutil
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ugl.data.shards.shard import read_shard
from ugl.data.shards.sharded_log import ShardedLog
from ugl.schema.results import Manifest

# The manifest has this count only for a log with event IDs.
REDELIVERED = "repeated_deliveries"


class Dataset:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def side_path(self, task_name: str) -> Path:
        """Named by position, because a task's name can hold text from the log."""
        return self.path(f"side-{[task.name for task in self.manifest.side_tasks].index(task_name)}")

    @property
    def set_aside_path(self) -> Path:
        return self.folder / "set-aside.csv"

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.folder)

    @property
    def log_folder(self) -> Path:
        return self.folder / "events"

    @property
    def cache_folder(self) -> Path:
        return self.folder / "cache"

    def clear_cache(self) -> None:
        shutil.rmtree(self.cache_folder, ignore_errors=True)

    @property
    def log(self) -> ShardedLog:
        """Every event before the as-of time."""
        return ShardedLog.within(self.log_folder)

    def read_events(self) -> pa.Table:
        """What models are fitted on: the log or, past the budget, the events of the sampled users."""
        return pa.concat_tables(self.log) if self.manifest.population_share == 1 else read_shard(self.path("sample"))

    @cached_property
    def labels(self) -> pa.Table:
        return _read(self.path("labels"))

    @cached_property
    def items(self) -> pa.Table | None:
        return _read(self.path("items")) if self.path("items").exists() else None

    @cached_property
    def users(self) -> pa.Table | None:
        return _read(self.path("users")) if self.path("users").exists() else None

    def side_labels(self, task_name: str) -> pa.Table:
        return _read(self.side_path(task_name))


def _read(path: Path) -> pa.Table:
    return pq.ParquetFile(path).read()
