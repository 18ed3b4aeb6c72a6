"""A dataset's tasks and side tasks, from the labels given or from the log."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ugl.config import Config
from ugl.config.inputs import LogTask
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.tasks.clock import Clock, Period, in_days
from ugl.data.tasks.derived import Labelled, counted, derive_labels, in_order, label_at, meets_gap, with_action
from ugl.data.tasks.negatives import with_negatives
from ugl.data.tasks.splits import split_labels
from ugl.schema.errors import InputError
from ugl.schema.results import EncoderReference, Task

LIVE_WINDOWS = 3
MAX_LIVE_ROWS = 60_000


def label_task(
    events: ShardedLog, labels: pa.Table | None, period: Period, config: Config, served: Task | None = None
) -> Labelled:
    task = config.task
    if labels is not None:
        has_item = "item_id" in labels.column_names
        is_amount = pa.types.is_floating(labels["label"].type)
        if has_item and not is_amount and pc.min(labels["label"]).as_py() == 1:
            return _sampled_clicks(labels, "Every label is 1", config)
        labels, notes = split_labels(labels, task.horizon_days)
        described = Task(
            name="labels", kind="labels", has_item=has_item, horizon_days=task.horizon_days, is_amount=is_amount
        )
        return Labelled(described, in_order(labels), [*notes, *["The labels are taken as amounts."] * is_amount])
    if task.kind == "sampled_clicks":
        chosen = with_action(task, events)
        clicks = _clicks(events, chosen)
        return _sampled_clicks(
            clicks, f"The log's {chosen.action} events come with no impressions", config, chosen.action
        )
    labelled = _derived(events, period, config)
    horizon = served.horizon_days if served and served.kind == task.kind and not task.horizon_days else None
    if not horizon or horizon == labelled.task.horizon_days or not period.holds(horizon):
        return labelled
    # The default horizon grows with the log, and a scorer of another horizon could never replace the champion.
    kept = _derived(
        events, period, config.model_copy(update={"task": task.model_copy(update={"horizon_days": horizon})})
    )
    note = f"The horizon stays {in_days(horizon)}, as the champion's is. To change it, set task.horizon_days."
    return replace(kept, notes=[*kept.notes, note])


def labels_since(
    events: ShardedLog, served: Task, config: Config, cutoff: datetime, end: datetime, given: pa.Table | None = None
) -> pa.Table | None:
    """A scorer's rows from its cutoff on: those `given`, or the log's latest. None if the log cannot give them."""
    task = config.task
    if served.kind == "sampled_clicks" and (given is not None or task.kind == served.kind):
        clicks = _clicks(events, with_action(task, events)) if given is None else given.filter(pc.field("label") == 1)
        return with_negatives(clicks, task.negatives, MAX_LIVE_ROWS, config.seed, cutoff)
    if given is not None:
        return given.filter(pc.field("ts") >= cutoff)
    if served.kind in ("labels", "sampled_clicks"):
        return None
    horizon = served.horizon_days or 0
    starts = (
        Period(cutoff, end).end_for(horizon) - timedelta(days=horizon * back) for back in range(1, LIVE_WINDOWS + 1)
    )
    days = [day for day in starts if day >= cutoff and not meets_gap(day, horizon, config.validation.known_gaps)]
    sized = with_action(task, events).model_copy(update={"horizon_days": horizon})
    return label_at(events, sized, {"test": days}, served.has_item, MAX_LIVE_ROWS).labels if days else pa.table({})


def _clicks(events: ShardedLog, task: LogTask) -> pa.Table:
    clicks = pa.concat_tables(counted(shard, task).select(["user_id", "item_id", "ts"]) for shard in events)
    return clicks.cast(pa.schema([("user_id", pa.string()), ("item_id", pa.string()), clicks.field("ts")]))


def _derived(events: ShardedLog, period: Period, config: Config) -> Labelled:
    return _deriver(events, period, config)(config.task, clock=_roomy_clock(period, config), per_item=True)


def after_encoder(labelled: Labelled, name: str, encoder: EncoderReference) -> Labelled:
    """Without the test rows whose outcomes the encoder was pretrained on."""
    seen = (pc.field("split") == "test") & (pc.field("ts") < encoder.cutoff)
    kept = labelled.labels.filter(~seen)
    cutoff = f"{encoder.cutoff:%Y-%m-%d %H:%M:%S} UTC"
    if not len(kept.filter(pc.field("split") == "test")):
        raise InputError(
            f"The task {name!r} cannot be tested on encoder version {encoder.version}: it was pretrained on the log up "
            f"to {cutoff}, and the last test row is at {pc.max(labelled.labels['ts']).as_py():%Y-%m-%d %H:%M:%S} UTC. "
            "Give later labels, a longer log or a shorter horizon, or leave out --encoder to pretrain a new one."
        )
    dropped = len(labelled.labels) - len(kept)
    note = f"{dropped:,} test rows are left out, because they lie before the encoder's cutoff, {cutoff}."
    return replace(labelled, labels=kept, notes=[*labelled.notes, note] if dropped else labelled.notes)


def side_tasks(
    events: ShardedLog, items: pa.Table | None, period: Period, clock: Clock, config: Config
) -> tuple[list[Labelled], list[str]]:
    """Those that fit the log and the main task's clock, and a sentence for each that does not."""
    derived = {}
    skipped = []
    for task in config.task.side_tasks:
        task = with_action(task, events)
        try:
            side = _deriver(events, period, config)(task, clock=clock, items=items)
        except InputError as error:
            skipped.append(f"A side task is skipped. {error}")
        else:
            derived[side.task.name] = side
    return list(derived.values()), skipped


def _deriver(events: ShardedLog, period: Period, config: Config) -> partial[Labelled]:
    gaps = config.validation.known_gaps
    return partial(derive_labels, events, period=period, max_rows=config.task.max_rows, gaps=gaps)


def _roomy_clock(period: Period, config: Config) -> Clock | None:
    """Earlier cut-offs than the main task needs, if a side task has a longer horizon that the log can hold."""
    own = config.task.horizon_days or max(period.default_horizons(), default=0)
    longer = [
        task.horizon_days
        for task in config.task.side_tasks
        if task.horizon_days and task.horizon_days > own and period.holds(task.horizon_days)
    ]
    return Clock.fitting(period, max(longer)) if longer else None


def _sampled_clicks(clicks: pa.Table, cause: str, config: Config, action: str | None = None) -> Labelled:
    task = config.task
    clicks = in_order(clicks.group_by(clicks.column_names).aggregate([]))
    labels, notes = split_labels(with_negatives(clicks, task.negatives, task.max_rows, config.seed), task.horizon_days)
    note = (
        f"{cause}, so each click is set against up to {task.negatives} sampled negatives, drawn by recent popularity. "
        "A score is the chance that a click is on this item, and no click-through rate."
    )
    described = Task(name="clicks_with_sampled_negatives", kind="sampled_clicks", has_item=True)
    pool = clicks.select(["item_id", "ts"]).append_column(
        "action", pa.repeat(pa.scalar(action, pa.string()), len(clicks))
    )
    return Labelled(described, in_order(labels), [note, *notes], pool)
