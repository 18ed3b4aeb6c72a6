"""Events in any order, dealt into shards of whole users through the disk."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import feather

from ugl.data.segments import group_order
from ugl.data.shards.partition import shard_name, shard_of, spool, stacked
from ugl.data.shards.shard import ShardFunction, compact, write_shard
from ugl.data.shards.sharded_log import ShardedLog
from ugl.runtime.ray_cluster import on_ray


def shuffle(chunks: Iterable[pa.Table], finish: ShardFunction, folder: Path) -> ShardedLog:
    """Writes each shard to `folder`, once `finish` has seen it whole."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("*.parquet"):
        earlier.unlink()
    if on_ray():
        from ugl.data.shards.ray_data import shuffle_on_ray

        shuffle_on_ray(chunks, finish, folder)
    else:
        with TemporaryDirectory(prefix=".spill-", dir=folder) as spill:
            _shuffle_here(chunks, finish, Path(spill), folder)
    return ShardedLog.within(folder)


def _shuffle_here(chunks: Iterable[pa.Table], finish: ShardFunction, spill: Path, folder: Path) -> None:
    runs: list[Path] = []

    def keep(run: pa.Table) -> None:
        runs.append(spill / f"run-{len(runs)}")
        feather.write_feather(run.unify_dictionaries(), runs[-1], "uncompressed", chunksize=2**30)

    cuts = spool(chunks, keep)
    pieces: list[list[Path]] = [[] for _ in range(len(cuts) + 1)]
    for path in runs:
        run = feather.read_table(path, memory_map=False).combine_chunks()
        path.unlink()
        order, offsets = group_order(shard_of(run["user_id"], cuts), len(pieces))
        for shard in np.flatnonzero(np.diff(offsets)).tolist():
            pieces[shard].append(path.with_suffix(f".{shard}"))
            piece = compact(run.take(order[offsets[shard] : offsets[shard + 1]]))
            feather.write_feather(piece, pieces[shard][-1], "uncompressed", chunksize=2**30)
    for shard, paths in enumerate(pieces):
        if paths:
            events = stacked(feather.read_table(path, memory_map=False) for path in paths)
            write_shard(finish(events), folder / shard_name(shard))
        for path in paths:
            path.unlink()
