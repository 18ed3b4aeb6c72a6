"""The shuffle by user and the per-shard functions, on Ray Data. Tables travel as Parquet files in shared storage."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.data.shards.partition import SHARD_EVENTS, shard_name, shard_of, spool
from ugl.data.shards.shard import ShardFunction, compact, decoded, read_shard, with_columns, write_shard
from ugl.runtime.ray_cluster import SharedFolder, run_on_head, shared_folder
from ugl.schema.errors import InputError

_SHARD = "shard"


def shuffle_on_ray(chunks: Iterable[pa.Table], finish: ShardFunction, folder: Path) -> None:
    with shared_folder() as shared:
        names: list[str] = []
        columns = set[str]()

        def keep(run: pa.Table) -> None:
            columns.update(run.column_names)
            for first in range(0, len(run), SHARD_EVENTS):
                names.append(f"run-{len(names)}.parquet")
                _put(shared, names[-1], partial(write_shard, run.slice(first, SHARD_EVENTS)))

        cuts = spool(chunks, keep)
        for name in _names(run_on_head(_shuffle, shared, names, sorted(columns), cuts, finish)):
            shared.get(name, folder / name)


def map_files(function: ShardFunction, shards: list[Path]) -> Iterator[pa.Table]:
    with shared_folder() as shared, TemporaryDirectory() as scratch:
        for shard in shards:
            shared.put(shard, shard.name)
        for name in _names(run_on_head(_map, shared, [shard.name for shard in shards], function)):
            shared.get(name, Path(scratch, "result"))
            yield pq.ParquetFile(Path(scratch, "result")).read()


def _put(shared: SharedFolder, name: str, write: Callable[[Path], None]) -> None:
    with TemporaryDirectory() as scratch:
        write(Path(scratch, name))
        shared.put(Path(scratch, name), name)


def _outcome(shared: SharedFolder, name: str, write: Callable[[Path], None]) -> dict[str, list[str]]:
    """A refusal of the input comes back as text, or Ray would bury it in tracebacks."""
    try:
        _put(shared, name, write)
    except InputError as error:
        return {"name": [name], "refusal": [str(error)]}
    return {"name": [name], "refusal": [""]}


def _names(outcomes: list[dict[str, str]]) -> list[str]:
    if refusal := max(outcome["refusal"] for outcome in outcomes):
        raise InputError(refusal)
    return sorted(outcome["name"] for outcome in outcomes)


def _ray_data() -> Any:
    import ray.data
    from ray.data.context import ShuffleStrategy

    context = ray.data.DataContext.get_current()
    # The hash shuffle keeps its state in actors, and cannot outlive one. This one's tasks are run again.
    context.shuffle_strategy = ShuffleStrategy.SORT_SHUFFLE_PULL_BASED
    context.enable_progress_bars = False
    return ray.data


def _shuffle(
    shared: SharedFolder, names: list[str], columns: list[str], cuts: np.ndarray, finish: ShardFunction
) -> list[dict[str, str]]:
    def keyed(batch: pa.Table) -> Iterator[pa.Table]:
        for name in batch["name"].to_pylist():
            files, path = shared.locate(name)
            # Ray Data needs one schema.
            events = decoded(with_columns(pq.ParquetFile(path, filesystem=files).read(), columns))
            yield events.append_column(_SHARD, pa.array(shard_of(events["user_id"], cuts)))

    def write(events: pa.Table) -> dict[str, list[str]]:
        name = shard_name(events[_SHARD][0].as_py())
        events = events.drop_columns(_SHARD)
        return _outcome(shared, name, lambda path: write_shard(finish(compact(events)), path))

    events = _one_by_one(names).map_batches(keyed, batch_size=None, batch_format="pyarrow")
    return events.groupby(_SHARD).map_groups(write, batch_format="pyarrow").take_all()


def _map(shared: SharedFolder, names: list[str], function: ShardFunction) -> list[dict[str, str]]:
    def compute(name: str, path: Path) -> None:
        shared.get(name, path)
        pq.write_table(function(read_shard(path)), path)

    def apply(batch: pa.Table) -> Iterator[dict[str, list[str]]]:
        for name in batch["name"].to_pylist():
            yield _outcome(shared, f"result-{name}", partial(compute, name))

    return _one_by_one(names).map_batches(apply, batch_size=None, batch_format="pyarrow").take_all()


def _one_by_one(names: list[str]) -> Any:
    return _ray_data().from_items([{"name": name} for name in names], override_num_blocks=len(names))
