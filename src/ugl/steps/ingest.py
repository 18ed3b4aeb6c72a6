"""Read the user's files once, fix the as-of time, and leave a dataset that no later stage has to doubt."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.config.inputs import InputConfig, LogTask
from ugl.data.budget import write_sample
from ugl.data.dataset import REDELIVERED, Dataset
from ugl.data.examples.simulate import is_simulated, simulate
from ugl.data.output import write_table
from ugl.data.reading.bad_rows import LATE, Reading, listed
from ugl.data.reading.columns import ATTRIBUTE_LAYOUTS, EVENT_LAYOUT, LABEL_LAYOUT
from ugl.data.reading.events import log_reading
from ugl.data.reading.reader import Reader, TableSource
from ugl.data.shards.shard import read_shard, write_shard
from ugl.data.span import default_as_of, log_start
from ugl.data.tables import attribute_reading, label_reading, parse_time
from ugl.data.tasks.clock import Period
from ugl.data.tasks.labelling import main_task, side_tasks
from ugl.integrations.validation.page import refusal_reported
from ugl.runtime.database import open_database
from ugl.runtime.digest import digest
from ugl.schema.errors import InputError
from ugl.schema.results import SIMULATED, Manifest
from ugl.schema.tables import LABEL_COLUMNS, ONLY_ACTION, ONLY_ITEM, SPLITS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sources:
    events: Sequence[TableSource]
    labels: TableSource | None
    items: TableSource | None
    users: TableSource | None


def check_sources(
    events: Sequence[TableSource], labels: TableSource, items: TableSource, users: TableSource, config: Config
) -> None:
    """Answer a missing file or column at once, reading no rows."""
    given = _sources(events, labels, items, users, config)
    settings = config.input
    Reader(given.events, EVENT_LAYOUT, settings).check()
    Reader(given.labels, LABEL_LAYOUT, settings).check()
    Reader(given.items, ATTRIBUTE_LAYOUTS["item_id"], settings).check()
    Reader(given.users, ATTRIBUTE_LAYOUTS["user_id"], settings).check()
    if settings.as_of:
        parse_time(settings.as_of, settings)


def ingest(
    events: list[str], labels: str | None, items: str | None, users: str | None, config: Config, out: Path
) -> None:
    with refusal_reported(out):
        build_dataset(events, labels, items, users, config, out)
    for note in Manifest.read(out).notes:
        log.info(note)


def build_dataset(
    events: Sequence[TableSource],
    labels: TableSource,
    items: TableSource,
    users: TableSource,
    config: Config,
    out: Path,
) -> None:
    """What is not given comes from the config; with no events there either, everything comes from the simulator."""
    out.mkdir(parents=True, exist_ok=True)
    given = _sources(events, labels, items, users, config)
    if not given.events:
        given, config = _simulated(config)
    _build(given, config, Dataset(out)).write(out)


def _sources(
    events: Sequence[TableSource], labels: TableSource, items: TableSource, users: TableSource, config: Config
) -> Sources:
    settings = config.input
    pairs = ((labels, settings.labels), (items, settings.items), (users, settings.users))
    tables = [entry.path if source is None and entry else source for source, entry in pairs]
    given = Sources(list(events) or [entry.path for entry in settings.events], *tables)
    if not given.events and any(table is not None for table in tables):
        raise InputError("Labels, items and users need the log that they belong to. Give it with --events.")
    return given


def _simulated(config: Config) -> tuple[Sources, Config]:
    """Ad clicks, unless the config asks for a task from the log. Settings meant for a user's files do not apply."""
    made = simulate()
    labels = None if config.task.model_fields_set & set(LogTask.model_fields) else made.labels
    plain = config.model_copy(update={"input": InputConfig(as_of=config.input.as_of)})
    return Sources([made.events], labels, made.items, made.users), plain


def _build(given: Sources, config: Config, dataset: Dataset) -> Manifest:
    dataset.clear_cache()
    reading = log_reading(given.events, config.input, dataset.log_folder)
    as_of, late, notes = _cut_at_as_of(dataset, config.input)
    events = dataset.log
    readings, share = _read_other_tables(given, as_of, config)
    tables = {name: each.table for name, each in readings.items()}
    readings = {"events": Reading(pa.table({}), pa.concat_tables([reading.set_aside, *late]))} | readings
    notes += [f"Set aside from the {name}: {each.reasons}." for name, each in readings.items() if len(each.set_aside)]
    set_aside = pa.concat_tables([each.set_aside for each in readings.values()])
    if len(set_aside):
        write_table(set_aside, dataset.set_aside_path)
    names = {column: events.names(column) for column in ("action", "item_id")}
    notes += _columns_used(names, tables)

    period = Period(log_start(events), as_of)
    main = main_task(events, tables.get("labels"), period, config)
    if is_simulated(names["item_id"], names["action"]):
        main.task.name = f"{SIMULATED}_{main.task.name}"
    sides, skipped = side_tasks(events, tables.get("items"), period, main.clock, config)
    labels = {"labels": main.labels} | {f"side-{number}": side.labels for number, side in enumerate(sides)}
    population_share, labels, sample_notes = write_sample(events, labels, share, config.sample, dataset.path("sample"))
    for name, table in (tables := tables | labels).items():
        pq.write_table(table, dataset.path(name))

    users = sum(len(shard["user_id"].unique()) for shard in events.read("user_id"))
    counts = {"events": len(events), "users": users, "items": len(names["item_id"])}
    counts |= {f"{split}_rows": len(labels["labels"].filter(pc.field("split") == split)) for split in SPLITS}
    counts["rows_set_aside"] = len(set_aside)
    if reading.redelivered is not None:
        counts[REDELIVERED] = reading.redelivered
    return Manifest(
        fingerprint=_fingerprint({"events": events.parts} | {name: [dataset.path(name)] for name in tables}, as_of),
        as_of=as_of,
        valid_start=main.clock.valid_start,
        test_start=main.clock.test_start,
        task=main.task,
        side_tasks=[side.task for side in sides],
        population_share=population_share,
        counts=counts,
        notes=[*notes, *(note for each in (main, *sides) for note in each.notes), *skipped, *sample_notes],
    )


def _cut_at_as_of(dataset: Dataset, settings: InputConfig) -> tuple[datetime, list[pa.Table], list[str]]:
    """Rewrites the shards that have later events. Returns the time, the rows to set aside, and notes."""
    as_of = parse_time(settings.as_of, settings) if settings.as_of else default_as_of(dataset.log)
    late = 0
    set_aside = []
    for path in sorted(dataset.log_folder.glob("*.parquet")):
        if count := pc.sum(is_late := pc.greater_equal(read_shard(path, ["ts"])["ts"], as_of)).as_py():
            shard = read_shard(path)
            late = late + count
            path.unlink()
            if count < len(shard):
                write_shard(shard.filter(pc.invert(is_late)), path)
            set_aside += [] if settings.as_of else [listed(shard.filter(is_late), pa.repeat(LATE, count))]
    if not len(dataset.log):
        raise InputError(f"The log has no event before the as-of time, {as_of:%Y-%m-%d %H:%M:%S} UTC.")
    return as_of, set_aside, [f"{late:,} events from input.as_of on are not used."] if late and settings.as_of else []


def _read_other_tables(given: Sources, as_of: datetime, config: Config) -> tuple[dict[str, Reading], float]:
    """With the share of the labelled users that is kept."""
    readings = {}
    share = 1.0
    settings = config.input
    if given.labels is not None:
        readings["labels"], share = label_reading(given.labels, settings, as_of, config.sample.max_rows)
    if given.items is not None:
        readings["items"] = attribute_reading(given.items, "item_id", settings)
    if given.users is not None:
        readings["users"] = attribute_reading(given.users, "user_id", settings)
    return readings, share


def _columns_used(names: dict[str, list[str]], tables: dict[str, pa.Table]) -> Iterator[str]:
    """A column under an unusual name, or a number column with a typo, is no error; so say what was made of them."""
    for column, stand_in in (("action", ONLY_ACTION), ("item_id", ONLY_ITEM)):
        if names[column] == [stand_in]:
            yield f"No {column} column was found, so all events share one. If there is one, name it in input.columns."
    for name, table in tables.items():
        extra = [field for field in table.schema if field.name not in LABEL_COLUMNS]
        if kinds := [f"{field.name} ({'text' if field.type == pa.string() else 'number'})" for field in extra]:
            yield f"Features in the {name}: {', '.join(kinds[:20])}{', ...' if len(kinds) > 20 else ''}."


def _fingerprint(tables: dict[str, Sequence[object]], as_of: datetime) -> str:
    """A sum of row hashes, so that neither row order nor file format has a part in it."""
    parts: list[object] = [as_of.isoformat()]
    with open_database() as database:
        for name, files in sorted(tables.items()):
            rows = database.read_parquet(list(map(str, files)), hive_partitioning=False)
            total = rows.aggregate("count(*), sum(hash(hash(*COLUMNS(*)))::HUGEINT)").fetchone()
            parts.append((name, rows.columns, total))
    return digest(repr(parts))[:16]
