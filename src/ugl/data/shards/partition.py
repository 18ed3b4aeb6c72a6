"""Which shard a user belongs to, so that shards are of about equal size."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from ugl.data.shards.shard import by_name

SHARD_EVENTS = 2_000_000
RUN_EVENTS = 8_000_000


SAMPLES_A_SHARD = 2_000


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
    """Only some files may have event IDs, or a property."""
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
