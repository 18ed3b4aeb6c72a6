"""Labels from the log alone: churn, conversion, amounts and most-used category."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import LogTask, TaskConfig
from ugl.data.reading.columns import snake_case
from ugl.data.reading.values import as_numbers
from ugl.data.sampling import in_sampling_order
from ugl.data.shards.shard import tally
from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.data.span import default_as_of, log_start
from ugl.data.tasks.clock import DEFAULT_HORIZONS, FEWEST_WINDOWS, Clock, Period, in_days
from ugl.runtime.database import open_database
from ugl.runtime.spelling import listing, suggestion
from ugl.schema.errors import InputError
from ugl.schema.results import Task
from ugl.schema.tables import PROPERTY, SPLITS, TIME

# The actions that a task means when the config names none.
USUAL_ACTIONS = {
    "conversion": ("purchase", "buy", "order", "transaction", "payment", "pay", "conversion"),
    "sampled_clicks": ("click", "ad_click", "clicked", "clk"),
}
MOST_CLASSES = 20
MAX_STRAY_SHARE = 0.02
ACTIVE_HORIZONS = 2
NO_CLASSES = pa.table({"item_id": pa.nulls(0, pa.string())})

# `recent` holds the events of the two horizons before a date, and `outcomes` those that count in the one after it.
RULES = {
    "churn": "SELECT user_id, user_id NOT IN (SELECT user_id FROM outcomes) AS label FROM recent GROUP BY user_id",
    "conversion": "SELECT user_id, user_id IN (SELECT user_id FROM outcomes) AS label FROM recent GROUP BY user_id",
    "item_conversion": """
        SELECT user_id, item_id, converted IS NOT NULL AS label
        FROM (SELECT DISTINCT user_id, item_id FROM recent)
        LEFT JOIN (SELECT DISTINCT user_id, item_id, true AS converted FROM outcomes) USING (user_id, item_id)""",
    "amount": """
        SELECT user_id, round(coalesce(amount, 0), 6) AS label FROM (SELECT DISTINCT user_id FROM recent)
        LEFT JOIN (SELECT user_id, fsum(amount) AS amount FROM outcomes GROUP BY user_id) USING (user_id)""",
    "category": f"""
        SELECT user_id, first(class ORDER BY uses DESC, class) AS label FROM (
            SELECT user_id, coalesce(class, {MOST_CLASSES}) AS class, count(*) AS uses
            FROM outcomes LEFT JOIN classes USING ({{key}}) WHERE user_id IN (SELECT user_id FROM recent) GROUP BY ALL
        ) GROUP BY user_id""",
}


@dataclass(frozen=True)
class Labelled:
    task: Task
    labels: pa.Table
    notes: list[str]
    clicks: pa.Table | None = None
    """What sampled negatives were drawn from."""

    @property
    def clock(self) -> Clock:
        valid, test = (self.labels.filter(pc.field("split") == split)["ts"] for split in SPLITS[1:])
        return Clock(pc.min(valid).as_py(), pc.min(test).as_py())


def derive_labels(
    log: Events,
    task: LogTask,
    *,
    period: Period | None = None,
    clock: Clock | None = None,
    items: pa.Table | None = None,
    per_item: bool = False,
    max_rows: int = TaskConfig().max_rows,
    gaps: Sequence[tuple[date, date]] = (),
) -> Labelled:
    """Split rows for one task, such as `LogTask(kind="churn", horizon_days=30)`.

    Tasks that are judged on one encoder share a `clock`, and the encoder is fitted before its `valid_start`.
    With `per_item`, conversion has a row for each recent (user, item) and not for each user.
    """
    events = ShardedLog.of(log)
    period = period or Period(log_start(events), default_as_of(events))
    task = with_action(task, events)
    per_item = per_item and task.kind == "conversion" and task.item is None and len(events.counts("item_id")) > 1
    tried: list[Labelled] = []
    for horizon in [task.horizon_days] if task.horizon_days else period.default_horizons():
        cuts = clock or Clock.fitting(period, horizon)
        dates = {
            split: [day for day in days if not meets_gap(day, horizon, gaps)]
            for split, days in cuts.dates(period, horizon).items()
        }
        if all(dates.values()):
            sized = task.model_copy(update={"horizon_days": horizon})
            tried.append(label_at(events, sized, dates, per_item, max_rows, _classes(events, items, task, cuts)))
            if _has_two_classes_throughout(tried[-1].labels):
                break
    if not tried:
        raise InputError(_too_short(task, period, clock is not None or bool(gaps)))
    chosen = next((each for each in tried if _has_two_classes_throughout(each.labels)), tried[0])
    if empty := set(SPLITS) - set(chosen.labels["split"].unique().to_pylist()):
        raise InputError(
            f"No user was active before the {min(empty)} dates of {chosen.task.name}. "
            "Set input.as_of to where the log's activity ends, or a longer task.horizon_days."
        )
    if task.horizon_days or chosen.task.horizon_days == DEFAULT_HORIZONS[0]:
        return chosen
    cause = (
        "at longer ones a split had one class" if chosen is not tried[0] else f"the log covers {period.days:.1f} days"
    )
    note = f"The horizon is {in_days(chosen.task.horizon_days or 0)} and not {DEFAULT_HORIZONS[0]}, because {cause}."
    return replace(chosen, notes=[*chosen.notes, note])


def with_action(task: LogTask, events: ShardedLog) -> LogTask:
    """The task with its action filled in where that is obvious, and checked against the log."""
    actions = events.names("action")
    if task.action is not None and task.action not in actions:
        raise InputError(f"The log has no action {task.action!r}. {suggestion(task.action, actions)}")
    if task.item is not None and task.item not in (items := events.names("item_id")):
        raise InputError(f"The log has no item {task.item!r}. {suggestion(task.item, items[:10_000])}")
    if task.property and snake_case(task.property) not in events.properties:
        raise InputError(
            f"The events have no property {task.property!r}. {suggestion(task.property, events.properties)}"
        )
    if task.action is not None or task.kind not in USUAL_ACTIONS:
        return task
    usual = [action for action in actions if action.lower() in USUAL_ACTIONS[task.kind]] or actions
    if len(usual) > 1:
        raise InputError(
            f"Say which action counts for {task.kind}: set the task's `action` to one of {listing(usual)}."
        )
    return task.model_copy(update={"action": usual[0]})


def counted(events: pa.Table, task: LogTask) -> pa.Table:
    for column, value in (("action", task.action), ("item_id", task.item)):
        if value is not None:
            events = events.filter(pc.field(column) == value)
    return events


def in_order(labels: pa.Table) -> pa.Table:
    """An order that the files' own has no part in."""
    keys = dict.fromkeys(["ts", *labels.column_names])
    return labels.take(pc.sort_indices(labels.select(list(keys)), [(at, "ascending") for at in range(len(keys))]))


def label_at(
    events: ShardedLog,
    task: LogTask,
    dates: dict[str, list[datetime]],
    per_item: bool,
    max_rows: int,
    classes: pa.Table = NO_CLASSES,
) -> Labelled:
    is_amount = task.kind == "amount"
    rule = RULES["item_conversion" if per_item else task.kind].format(key=classes.column_names[0])
    keys = ["user_id", "item_id"] if per_item else ["user_id"]
    most = max(max_rows // sum(map(len, dates.values())), 1)
    kind = "DOUBLE" if is_amount else "TINYINT"
    query = f"SELECT {', '.join(keys)}, $date::TIMESTAMPTZ AS ts, label::{kind} AS label, $split AS split FROM ({rule})"
    by_date: dict[datetime, pa.Table] = {}
    with open_database(classes=classes) as database:
        for shard in events.read("user_id", "action", "item_id", "ts", *_summed(task)):
            for split, day, recent, outcomes in _windows(
                _with_amounts(shard, task) if is_amount else shard, task, dates
            ):
                database.register("recent", recent)
                database.register("outcomes", outcomes)
                rows = database.execute(query, {"date": day, "split": split}).to_arrow_table()
                rows = pa.concat_tables([by_date[day], rows]) if day in by_date else rows
                by_date[day] = rows if len(rows) <= most else in_sampling_order(rows, [*keys, "ts"])[:most]
    labels = pa.concat_tables(by_date.values())
    labels = labels.set_column(labels.column_names.index("ts"), "ts", labels["ts"].cast(TIME))
    name = "_".join(filter(None, (task.kind, task.property, task.action, task.item, f"{task.horizon_days:g}d")))
    notes = [f"{name} comes from the log: {_meaning(task, per_item)}"]
    if most in labels["ts"].value_counts().field("counts").to_pylist():
        notes.append(f"{name} keeps a sample of {most:,} rows a date, to stay within task.max_rows.")
    described = Task(name=name, kind=task.kind, has_item=per_item, horizon_days=task.horizon_days, is_amount=is_amount)
    return Labelled(described, in_order(labels), notes)


def _summed(task: LogTask) -> list[str]:
    return [PROPERTY + snake_case(task.property)] if task.property else []


def _with_amounts(events: pa.Table, task: LogTask) -> pa.Table:
    if not task.property:
        return events.append_column("amount", pa.repeat(1.0, len(events)))
    text = events[_summed(task)[0]].cast(pa.string())
    amounts, is_stray = as_numbers(text)
    if is_stray.sum() > MAX_STRAY_SHARE * np.isfinite(amounts).sum():
        example = text.filter(is_stray)[0].as_py()
        raise InputError(f"The property {task.property!r} has values such as {example!r}. Write plain numbers.")
    return events.append_column("amount", [np.nan_to_num(amounts)])


def _windows(
    events: pa.Table, task: LogTask, dates: dict[str, list[datetime]]
) -> Iterator[tuple[str, datetime, pa.Table, pa.Table]]:
    """Each date, with its `recent` and its `outcomes`."""
    window = timedelta(days=task.horizon_days or 0)
    outcomes = counted(events, task)
    # Only those who did the thing can stop doing it.
    population = outcomes if task.kind == "churn" else events
    for split, days in dates.items():
        for day in days:
            yield (
                split,
                day,
                _between(population, day - ACTIVE_HORIZONS * window, day),
                _between(outcomes, day, day + window),
            )


def _between(events: pa.Table, start: datetime, end: datetime) -> pa.Table:
    return events.filter(pc.and_(pc.greater_equal(events["ts"], start), pc.less(events["ts"], end)))


def _classes(events: ShardedLog, items: pa.Table | None, task: LogTask, clock: Clock) -> pa.Table:
    """The categories most used before validation, numbered; without categories, the items, or else the actions."""
    if task.kind != "category":
        return NO_CLASSES

    def uses(key: str) -> pa.Table:
        return tally((counted(shard, task).filter(pc.field("ts") < clock.valid_start)[key] for shard in events), key)

    seen = by_item if len(by_item := uses("item_id")) > 1 else uses("action")
    key = seen.column_names[0]
    if key == "item_id" and items is not None and "category" in items.column_names:
        groups = items.select(["item_id", "category"])
    else:
        groups = pa.table({key: seen[key], "category": seen[key]})
    with open_database(seen=seen, groups=groups) as database:
        return database.sql(
            f"""SELECT {key}, class FROM groups JOIN (
                SELECT category, row_number() OVER (ORDER BY sum(events) DESC, category) - 1 AS class
                FROM seen JOIN groups USING ({key}) WHERE category IS NOT NULL GROUP BY category
            ) USING (category) WHERE class < {MOST_CLASSES}"""
        ).to_arrow_table()


def meets_gap(day: datetime, horizon_days: float, gaps: Sequence[tuple[date, date]]) -> bool:
    last = (day + timedelta(days=horizon_days, microseconds=-1)).date()
    return any(day.date() <= gap_end and gap_start <= last for gap_start, gap_end in gaps)


def _has_two_classes_throughout(labels: pa.Table) -> bool:
    classes = labels.group_by("split").aggregate([("label", "count_distinct")])["label_count_distinct"].to_pylist()
    return len(classes) == len(SPLITS) and min(classes) > 1


def _meaning(task: LogTask, per_item: bool) -> str:
    event = f"{task.action or 'event'}" + (f" on {task.item}" if task.item else " on that item" if per_item else "")
    ahead = in_days(task.horizon_days or 0)
    behind = in_days(ACTIVE_HORIZONS * (task.horizon_days or 0))
    outcome = {
        "churn": f"no {event}",
        "conversion": f"any {event}",
        "category": "the most-used category",
        "amount": f"the sum of {task.property} over each {event}" if task.property else f"the count of each {event}",
    }[task.kind]
    rows = "each user and item seen together" if per_item else "each user active"
    return f"{outcome} in the next {ahead}, for {rows} in the last {behind}."


def _too_short(task: LogTask, period: Period, constrained: bool) -> str:
    horizon = task.horizon_days or DEFAULT_HORIZONS[-1]
    what = f"{task.kind} over {in_days(horizon)}"
    if constrained and period.holds(horizon):
        return (
            f"No whole window of {what} fits in every split, between the main task's cut-offs and clear of known gaps."
        )
    return (
        f"The log covers {period.days:.1f} days, and {what} needs {FEWEST_WINDOWS * horizon:g}: a window each for "
        "training, validation and test, after some history. Give a longer log, a shorter horizon_days, or labels."
    )
