"""A task's whole population at one time: the rows that it would be asked about."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.shards.shard import decoded
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.tasks.derived import ACTIVE_HORIZONS, counted
from ugl.schema.errors import InputError
from ugl.schema.tables import TIME
from ugl.scoring.scorer import Scorer


def why_no_population(scorer: Scorer) -> str | None:
    task = scorer.info.task
    if task and task.has_item and task.kind != "conversion":
        return "This scorer rates (user, item) rows. Give them with --rows, or get top items with `ugl recommend`."
    if context := [extra.name for extra in scorer.spec.extras if extra.table == "labels" and extra.name != "item_id"]:
        return f"This scorer reads {', '.join(context)} from each row. Give the rows with --rows."
    return None


def everyone(scorer: Scorer, log: ShardedLog, as_of: datetime) -> Iterator[pa.Table]:
    """Shard by shard: `user_id`, `ts` and, for a task about items, `item_id`."""
    if cause := why_no_population(scorer):
        raise InputError(cause)
    task = scorer.info.task
    assert task
    keys = ["user_id", "item_id"] if task.has_item else ["user_id"]
    is_derived = task.kind != "labels"
    within = (
        timedelta(days=ACTIVE_HORIZONS * (task.horizon_days or 0)) if is_derived else scorer.state.info.active_within
    )
    for shard in log.read("user_id", "action", "item_id", "ts"):
        events = counted(shard, scorer.info.config.task) if task.kind == "churn" else shard
        events = events.filter(pc.field("ts") < as_of)
        events = events.filter(pc.field("ts") >= as_of - within) if within else events
        rows = decoded(events.select(keys).unify_dictionaries().group_by(keys).aggregate([]))
        yield rows.sort_by([(key, "ascending") for key in keys]).append_column(
            "ts", pa.repeat(pa.scalar(as_of, TIME), len(rows))
        )
