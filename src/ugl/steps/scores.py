"""Stores every user's score, for Feast to serve once the scorer is its task's champion."""

from datetime import datetime

from ugl.data.shards.sharded_log import ShardedLog
from ugl.integrations.champions import Champions
from ugl.integrations.feast.snapshots import Snapshot
from ugl.scoring.everyone import everyone, why_no_population
from ugl.scoring.scorer import Scorer


def store_scores(champions: Champions, scorer: Scorer, version: int, log: ShardedLog, as_of: datetime) -> int | None:
    """Returns the number of users. None for a task about items, or a time that the scorer has seen."""
    info = scorer.info
    if not info.task or info.task.has_item or why_no_population(scorer) or as_of < info.cutoff:
        return None
    shards = (ShardedLog([part]) for part in log.parts)
    parts = (
        rows.select(["user_id"]).append_column("score", [scorer.score(shard, rows)])
        for shard in shards
        for rows in everyone(scorer, shard, as_of)
    )
    snapshots = champions.snapshots.of_task(str(info.task_name))
    snapshots.save(snapshot := Snapshot(version, as_of), parts)
    return snapshots.count(snapshot)
