"""Which users the models are fitted on, when a log is larger than the budget."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ugl.config.inputs import SampleConfig
from ugl.data.sampling import in_sample, sampled
from ugl.data.shards.shard import among, by_name, compact, write_shard
from ugl.data.shards.sharded_log import ShardedLog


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
