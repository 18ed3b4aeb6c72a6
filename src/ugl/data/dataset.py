"""The folder that ingest writes and every later stage reads."""

from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ugl.data.log import EventLog
from ugl.data.resolution import retimed_log
from ugl.data.sampling import in_sample
from ugl.data.shards.shard import read_shard
from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.data.stored import load_table
from ugl.schema.results import Manifest, TaskSplit

# The manifest has this count only for a log with event IDs.
REDELIVERED = "repeated_deliveries"
SET_ASIDE = "set-aside.csv"


class Dataset:
    """As one of its tasks sees it; by default the main one."""

    def __init__(self, folder: Path | str, task_position: int = 0) -> None:
        self.folder = Path(folder)
        self.task_position = task_position

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    @property
    def labels_path(self) -> Path:
        return self.path(f"labels-{self.task_position}")

    @property
    def set_aside_path(self) -> Path:
        return self.folder / SET_ASIDE

    @property
    def log_folder(self) -> Path:
        return self.folder / "events"

    @property
    def encoder_folder(self) -> Path:
        """The registered encoder's bundle, if the run stands on one."""
        return self.folder / "encoder"

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.folder)

    @property
    def task(self) -> TaskSplit:
        return self.manifest.tasks[self.task_position]

    @property
    def log(self) -> ShardedLog:
        """Every event before the as-of time."""
        return self._retimed(ShardedLog.within(self.log_folder))

    def _retimed(self, events: Events) -> ShardedLog:
        return retimed_log(events, self.manifest.resolution, self.manifest.last_second)

    def read_events(self) -> pa.Table:
        """What models are fitted on: the log or, past the budget, the events of the sampled users."""
        is_whole = self.manifest.population_share == 1
        return pa.concat_tables(self.log if is_whole else self._retimed(read_shard(self.path("sample"))))

    def index(self, rows: pa.Table | None = None) -> EventLog:
        log = EventLog.of(self.read_events(), rows)
        pa.default_memory_pool().release_unused()
        return log

    def population(self, log: EventLog | None = None) -> EventLog:
        """Everyone or, in a large log, users chosen by ID alone: having a later label is a fact about the future."""
        log = self.index() if log is None else log
        return log.of_users(in_sample(log.users, self.manifest.population_share))

    @cached_property
    def labels(self) -> pa.Table:
        return pq.ParquetFile(self.labels_path).read()

    @cached_property
    def items(self) -> pa.Table | None:
        """One row an item, as it was from the item's first use on."""
        return load_table(self.path("items"))

    @cached_property
    def item_history(self) -> pa.Table | None:
        """The rows of a dated item table."""
        return load_table(self.path("item-history"))

    @property
    def item_attributes(self) -> pa.Table | None:
        return self.items if self.item_history is None else self.item_history

    @property
    def clicks(self) -> pa.Table | None:
        """The `item_id` and `ts` of all that the task's negatives were drawn from."""
        return load_table(self.path(f"clicks-{self.task_position}"))

    @cached_property
    def users(self) -> pa.Table | None:
        return load_table(self.path("users"))

    def side_labels(self, task_name: str) -> pa.Table:
        """Stored by position, because a side task's name can hold text from the log."""
        position = [task.name for task in self.manifest.side_tasks].index(task_name)
        return pq.ParquetFile(self.path(f"side-{position}")).read()
