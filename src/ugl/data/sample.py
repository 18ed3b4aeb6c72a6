"""Which users the models are fitted on, when a log is larger than the budget.

Each user has a fixed place between 0 and 1, from a hash of the ID alone, and a sample is those below some share.
"""

from collections.abc import Iterable
from functools import partial
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pyarrow as pa

from ugl.config.inputs import SampleConfig
from ugl.data.shards.shard import among, by_name, compact, write_shard
from ugl.data.shards.sharded_log import ShardedLog


def in_sample(users: pa.Array, share: float) -> np.ndarray:
    if share >= 1:
        return np.ones(len(users), bool)
    digests = b"".join(blake2b(user, digest_size=4).digest() for user in users.cast(pa.binary()).to_pylist())
    return np.frombuffer(digests, "<u4") < share * 2**32


def sampled(table: pa.Table, share: float) -> pa.Table:
    return table if share >= 1 else table.filter(by_name(table["user_id"], lambda users: in_sample(users, share)))


def users_of(tables: Iterable[pa.Table]) -> pa.Array:
    return pa.concat_arrays([table["user_id"].unique().cast(pa.string()) for table in tables]).unique()


def write_sample(
    log: ShardedLog, labels: dict[str, pa.Table], share: float, budget: SampleConfig, path: Path
) -> tuple[float, dict[str, pa.Table], list[str]]:
    """Returns the population's share, the labels that are kept, and notes. Writes nothing if the whole log fits.

    `share` of the labelled users is the most to keep.
    """
    population = min(1, budget.max_events / len(log))
    notes = []
    if population < 1:
        is_labelled = partial(among, others=users_of(sampled(table, share) for table in labels.values()))
        events = sum(int(by_name(shard["user_id"], is_labelled).sum()) for shard in log.read("user_id"))
        share *= min(1, budget.max_events / max(events, 1))
        notes.append(
            f"The log is larger than sample.max_events, so pretraining and item popularity use {population:.1%} of the "
            "users. All users get features and vectors."
        )
    if share < 1:
        labels = {name: sampled(table, share) for name, table in labels.items()}
        notes.append(
            f"Models are fitted and tested on {share:.1%} of the labelled users, to stay within sample.max_events "
            "and sample.max_rows."
        )
    if population < 1:
        is_labelled = partial(among, others=users_of(labels.values()))

        def wanted(shard: pa.Table) -> np.ndarray:
            return by_name(shard["user_id"], lambda names: in_sample(names, population) | is_labelled(names))

        write_shard(pa.concat_tables(compact(shard.filter(wanted(shard))) for shard in log), path)
    return population, labels, notes
