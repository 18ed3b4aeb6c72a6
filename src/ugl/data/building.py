"""From the sources to a dataset that no later stage has to doubt: one as-of time, and each task's split labels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.config.inputs import InputConfig
from ugl.data.attribute_history import as_first_used, is_dated, updated
from ugl.data.budget import write_sample
from ugl.data.dataset import REDELIVERED, Dataset
from ugl.data.examples.simulate import is_simulated
from ugl.data.fingerprint import fingerprint
from ugl.data.output import write_table
from ugl.data.reading.attributes import attribute_reading, label_reading
from ugl.data.reading.bad_rows import LATE, BadRowsError, Reading, listed
from ugl.data.reading.columns import snake_case
from ugl.data.reading.events import LogReading, log_reading
from ugl.data.resolution import describe, find_resolution, log_end, retimed_rows, start_of
from ugl.data.shards.shard import read_shard, write_shard
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.sources import Sources
from ugl.data.span import default_as_of, log_start
from ugl.data.stored import load_table
from ugl.data.tables import parse_time
from ugl.data.tasks.clock import Clock, Period
from ugl.data.tasks.derived import Labelled
from ugl.data.tasks.labelling import after_encoder, label_task, side_tasks
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError
from ugl.schema.resolution import Resolution
from ugl.schema.results import SIMULATED, EncoderReference, Manifest, Origin, Task, TaskSplit
from ugl.schema.tables import LABEL_COLUMNS, ONLY_ACTION, ONLY_ITEM, SPLITS, VECTOR

NOTABLE_SHARE = 0.02
FEWEST_EVENTS = 20
LARGE_USER = 0.3
KINDS = {pa.string(): "text", VECTOR: "vector"}


class Served(NamedTuple):
    """Of the champions: each task keeps its horizon, and their properties are read so that they can be compared."""

    tasks: Mapping[str, Task]
    properties: Sequence[str]


NOTHING_SERVED = Served({}, ())


def build_dataset(
    given: Sources,
    config: Config,
    dataset: Dataset,
    encoder: EncoderReference | None = None,
    served: Served = NOTHING_SERVED,
) -> None:
    """With an `encoder`, its bundle is already in the dataset."""
    origin = Origin(started=datetime.now(UTC), sources=given.names)
    if not given.events:
        given, config = given.simulated(config)
    settings = config.input
    summed = [task.property for task in (config.task, *config.tasks.values()) if task.property]
    if settings.properties is not None:
        settings = settings.with_properties([*settings.properties, *served.properties, *summed])
    reading = log_reading(given.events, settings, dataset.log_folder)
    origin.model_copy(update={"notes": reading.notes}).write(dataset.folder)
    _check_users(reading)
    resolution = find_resolution(reading.log)
    as_of, late, notes = _cut_at_as_of(dataset, config.input, resolution)
    events = ShardedLog.within(dataset.log_folder)
    notes += [*describe(resolution), *_one_large_user(events)]
    readings, label_share = _read_other_tables(given, as_of, config)
    tables = {name: each.table for name, each in readings.items()}
    bad_events = Reading(pa.table({}), pa.concat_tables([reading.set_aside, *late]))
    bad_rows = _list_bad_rows({"events": bad_events} | readings, dataset, notes)
    names = {column: events.names(column) for column in ("action", "item_id")}
    notes += _columns_used(names, tables)
    notes += _properties_read(events, [*(config.input.properties or ()), *(encoder.properties if encoder else ())])
    if is_dated(history := tables.get("items")):
        given_labels = [table for name, table in tables.items() if name.startswith("labels")]
        tables["item-history"] = history
        tables["items"] = as_first_used(history, [*events.read("item_id", "ts"), *given_labels])
    if encoder and (known_items := load_table(dataset.encoder_folder / "items.parquet")) is not None:
        tables["items"] = updated(known_items, tables.get("items"), "item_id")

    period = Period(log_start(events), as_of)
    tasks = {}
    for name in given.labels:
        labels_given = tables.pop(given.labels_title(name), None)
        with _bad_rows_first(bad_rows, len(events)):
            labelled = label_task(events, labels_given, period, config.for_task(name), served.tasks.get(name))
        labelled = replace(labelled, labels=retimed_rows(labelled.labels, resolution))
        if is_simulated(names["item_id"], names["action"]):
            labelled.task.name = f"{SIMULATED}_{labelled.task.name}"
        tasks[name] = after_encoder(labelled, name, encoder) if encoder else labelled
        notes += [f"{name}: {note}" if len(given.labels) > 1 else note for note in tasks[name].notes]
    clock = Clock.earliest([task.clock for task in tasks.values()])
    sides, side_notes = ([], []) if encoder else side_tasks(events, tables.get("items"), period, clock, config)

    labels = {f"labels-{position}": task.labels for position, task in enumerate(tasks.values())}
    labels |= {f"side-{position}": side.labels for position, side in enumerate(sides)}
    share, labels, sample_notes = write_sample(events, labels, label_share, config.sample, dataset.path("sample"))
    tables |= labels
    tables |= {f"clicks-{at}": task.clicks for at, task in enumerate(tasks.values()) if task.clicks is not None}
    for name, table in tables.items():
        pq.write_table(table, dataset.path(name))

    counts = {
        "events": len(events),
        "users": _count_users(events),
        "items": len(names["item_id"]),
        "rows_set_aside": len(bad_rows),
    }
    if reading.redelivered is not None:
        counts[REDELIVERED] = reading.redelivered
    Manifest(
        fingerprint=fingerprint({"events": events.parts} | {name: [dataset.path(name)] for name in tables}, as_of),
        as_of=as_of,
        last_second=min(default_as_of(events), as_of),
        resolution=resolution,
        tasks=[_described(name, tasks[name], labels[f"labels-{position}"]) for position, name in enumerate(tasks)],
        encoder=encoder,
        side_tasks=[side.task for side in sides],
        population_share=share,
        counts=counts,
        notes=[*notes, *(note for side in sides for note in side.notes), *side_notes, *sample_notes],
    ).write(dataset.folder)


def _count_users(log: ShardedLog) -> int:
    return sum(len(shard["user_id"].unique()) for shard in log.read("user_id"))


def _one_large_user(log: ShardedLog) -> list[str]:
    """It is not named, since notes outlast an erasure."""
    events = log.counts("user_id")["events"].to_numpy()
    if len(events) < FEWEST_EVENTS or (share := events.max() / events.sum()) < LARGE_USER:
        return []
    return [f"One user has {share:.0%} of the events. If that ID stands for guests, list it in input.guests."]


def _check_users(reading: LogReading) -> None:
    if FEWEST_EVENTS <= len(reading.log) == _count_users(reading.log):
        raise InputError(
            f"Each of the {len(reading.log):,} events has another user, so that column names rows or orders. "
            f"{reading.notes[0]}\nMap the users' column in the config: input: {{columns: {{user_id: NAME}}}}"
        )


def _described(name: str, task: Labelled, kept: pa.Table) -> TaskSplit:
    counts = {f"{split}_rows": len(kept.filter(pc.field("split") == split)) for split in SPLITS}
    clock = task.clock
    return TaskSplit(
        name=name, definition=task.task, valid_start=clock.valid_start, test_start=clock.test_start, counts=counts
    )


def _read_other_tables(given: Sources, as_of: datetime, config: Config) -> tuple[dict[str, Reading], float]:
    """With the share of the labelled users that is kept."""
    readings = {}
    shares = [1.0]
    for name, source in given.labels.items():
        own = config.for_task(name)
        if source is not None:
            reading, share = label_reading(
                source, own.input, as_of, config.sample.max_rows, own.task.kind == "amount" or None
            )
            readings[given.labels_title(name)] = reading
            shares.append(share)
    if given.items is not None:
        readings["items"] = attribute_reading(given.items, "item_id", config.input)
    if given.users is not None:
        readings["users"] = attribute_reading(given.users, "user_id", config.input)
    return readings, min(shares)


def _list_bad_rows(readings: dict[str, Reading], dataset: Dataset, notes: list[str]) -> pa.Table:
    notes += [f"Set aside from the {name}: {each.reasons}." for name, each in readings.items() if len(each.set_aside)]
    set_aside = pa.concat_tables([each.set_aside for each in readings.values()])
    if len(set_aside):
        write_table(set_aside, dataset.set_aside_path)
    return set_aside


@contextmanager
def _bad_rows_first(set_aside: pa.Table, events: int) -> Iterator[None]:
    """Where many rows were set aside, that is the likelier cause of a task that cannot be made."""
    try:
        yield
    except InputError as error:
        if len(set_aside) < NOTABLE_SHARE * events:
            raise
        bad = Reading(pa.table({}), set_aside)
        raise BadRowsError(
            f"Rows were set aside: {bad.reasons}.{bad.examples}\nOf what is left: {error}", set_aside
        ) from None


def _cut_at_as_of(
    dataset: Dataset, settings: InputConfig, resolution: Resolution
) -> tuple[datetime, list[pa.Table], list[str]]:
    """Rewrites the shards that have later events. Returns the time, the rows to set aside, and notes."""
    last_second = default_as_of(ShardedLog.within(dataset.log_folder))
    as_of = parse_time(settings.as_of, settings) if settings.as_of else log_end(last_second, resolution)
    end = start_of(as_of, resolution) if as_of < last_second else as_of
    late = 0
    set_aside = []
    for path in sorted(dataset.log_folder.glob("*.parquet")):
        if count := pc.sum(is_late := pc.greater_equal(read_shard(path, ["ts"])["ts"], end)).as_py():
            shard = read_shard(path)
            late = late + count
            path.unlink()
            if count < len(shard):
                write_shard(shard.filter(pc.invert(is_late)), path)
            set_aside += [] if settings.as_of else [listed(shard.filter(is_late), pa.repeat(LATE, count))]
    if not any(dataset.log_folder.glob("*.parquet")):
        raise InputError(f"The log has no event before the as-of time, {as_of:%Y-%m-%d %H:%M:%S} UTC.")
    return as_of, set_aside, [f"{late:,} events from input.as_of on are not used."] if late and settings.as_of else []


def _columns_used(names: dict[str, list[str]], tables: dict[str, pa.Table]) -> Iterator[str]:
    """A column under an unusual name, or a number column with a typo, is no error; so say what was made of them."""
    for column, stand_in in (("action", ONLY_ACTION), ("item_id", ONLY_ITEM)):
        if names[column] == [stand_in]:
            yield f"No {column} column was found, so all events share one. If there is one, name it in input.columns."
    for name, table in tables.items():
        extra = [field for field in table.schema if field.name not in LABEL_COLUMNS]
        if kinds := [f"{field.name} ({KINDS.get(field.type, 'number')})" for field in extra]:
            yield f"Features in the {name}: {', '.join(kinds[:20])}{', ...' if len(kinds) > 20 else ''}."


def _properties_read(events: ShardedLog, needed: Sequence[str]) -> list[str]:
    found = events.properties
    if absent := [name for name in needed if snake_case(name) not in found]:
        raise InputError(
            f"The events have no column {listing(absent)}, which input.properties or the encoder asks for. "
            "Check its spelling, or add it."
        )
    return [f"Further columns of the events, which may serve as properties: {', '.join(found)}."] if found else []
