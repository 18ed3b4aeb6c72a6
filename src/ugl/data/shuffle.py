"""Events in any order, dealt into shards of whole users through the disk."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import feather

from ugl.data.cluster import on_ray
from ugl.data.segments import group_order
from ugl.data.shards import ShardedLog, ShardFunction, by_name, compact, write_shard

SHARD_EVENTS, RUN_EVENTS = 2_000_000, 8_000_000
SAMPLES_A_SHARD = 2_000


def shuffle(chunks: Iterable[pa.Table], finish: ShardFunction, folder: Path) -> ShardedLog:
    """Writes each shard to `folder`, once `finish` has seen it whole."""
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("*.parquet"):
        earlier.unlink()
    if on_ray():
        from ugl.data.ray_data import shuffle_on_ray

        shuffle_on_ray(chunks, finish, folder)
    else:
        with TemporaryDirectory(prefix=".spill-", dir=folder) as spill:
            _shuffle_here(chunks, finish, Path(spill), folder)
    return ShardedLog.within(folder)


def shard_name(shard: int) -> str:
    return f"{shard:06}.parquet"


def spool(chunks: Iterable[pa.Table], keep: Callable[[pa.Table], None]) -> np.ndarray:
    """Hands the events to `keep` in runs. Returns the first user ID of each shard but the first."""
    sample = []
    for run in _runs(chunks):
        keep(run)
        rows = np.arange(0, len(run), max(SHARD_EVENTS // SAMPLES_A_SHARD, 1))
        sample += run["user_id"].take(rows).cast(pa.string()).to_pylist()
    sample.sort()
    shards = -(-len(sample) // min(SAMPLES_A_SHARD, SHARD_EVENTS))
    return np.array(sorted({sample[len(sample) * shard // shards] for shard in range(1, shards)}), object)


def shard_of(users: pa.ChunkedArray, cuts: np.ndarray) -> np.ndarray:
    return by_name(
        users, lambda names: cuts.searchsorted(names.to_numpy(zero_copy_only=False), "right").astype(np.int32)
    )


def stacked(tables: Iterable[pa.Table]) -> pa.Table:
    """Only some files may have event IDs."""
    parts = list(tables)
    return pa.concat_tables([part for part in parts if len(part)] or parts[:1], promote_options="permissive")


def _runs(chunks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for chunk in chunks:
        held.append(chunk)
        if sum(map(len, held)) >= RUN_EVENTS:
            yield stacked(held)
            held.clear()
    if held:
        yield stacked(held)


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
