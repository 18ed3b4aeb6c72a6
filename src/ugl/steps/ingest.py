"""Read the user's files once, fix the as-of time, and leave a dataset that no later stage has to doubt."""

import hashlib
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
from ugl.data.bad_rows import LATE, Reading, listed
from ugl.data.clock import Period
from ugl.data.columns import ATTRIBUTE_LAYOUTS, EVENT_LAYOUT, LABEL_LAYOUT
from ugl.data.dataset import REDELIVERED, Dataset
from ugl.data.engine import connect
from ugl.data.labelling import main_task, side_tasks
from ugl.data.output import write_table
from ugl.data.reader import Reader, TableSource
from ugl.data.simulate import is_simulated, simulate
from ugl.data.span import default_as_of, log_start
from ugl.data.tables import attribute_reading, event_reading, label_reading, parse_time
from ugl.integrations.validation_page import refusal_reported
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
    given, settings = _sources(events, labels, items, users, config), config.input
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
    log_reading = event_reading(given.events, config.input)
    events, as_of, notes = _until_as_of(log_reading, config.input)
    readings = {"events": events} | _read_other_tables(given, as_of, config.input)
    tables = {name: reading.table for name, reading in readings.items()}
    notes += [f"Set aside from the {name}: {each.reasons}." for name, each in readings.items() if len(each.set_aside)]
    notes += _columns_used(tables)

    period = Period(log_start(events.table), as_of)
    main = main_task(events.table, tables.get("labels"), period, config)
    if is_simulated(events.table):
        main.task.name = f"{SIMULATED}_{main.task.name}"
    sides, skipped = side_tasks(events.table, tables.get("items"), period, main.clock, config)
    tables |= {"labels": main.labels} | {f"side-{number}": side.labels for number, side in enumerate(sides)}
    for name, table in tables.items():
        (_write_events if name == "events" else pq.write_table)(table, dataset.path(name))
    set_aside = pa.concat_tables([reading.set_aside for reading in readings.values()])
    if len(set_aside):
        write_table(set_aside, dataset.set_aside_path)

    counts = {"events": len(events.table)}
    counts |= {f"{name}s": len(events.table[f"{name}_id"].unique()) for name in ("user", "item")}
    counts |= {f"{split}_rows": len(main.labels.filter(pc.field("split") == split)) for split in SPLITS}
    counts["rows_set_aside"] = len(set_aside)
    if log_reading.has_event_ids:
        counts[REDELIVERED] = log_reading.redelivered
    return Manifest(
        fingerprint=_fingerprint(dataset, sorted(tables), as_of),
        as_of=as_of,
        valid_start=main.clock.valid_start,
        test_start=main.clock.test_start,
        task=main.task,
        side_tasks=[side.task for side in sides],
        counts=counts,
        notes=[*notes, *(note for each in (main, *sides) for note in each.notes), *skipped],
    )


def _until_as_of(reading: Reading, settings: InputConfig) -> tuple[Reading, datetime, list[str]]:
    events = reading.table
    as_of = parse_time(settings.as_of, settings) if settings.as_of else default_as_of(events)
    early = pc.less(events["ts"], as_of)
    if not pc.any(early).as_py():
        raise InputError(f"The log has no event before the as-of time, {as_of:%Y-%m-%d %H:%M:%S} UTC.")
    if pc.all(early).as_py():
        return reading, as_of, []
    events, late = events.filter(early), events.filter(pc.invert(early))
    if settings.as_of:
        return Reading(events, reading.set_aside), as_of, [f"{len(late):,} events from input.as_of on are not used."]
    return Reading(events, pa.concat_tables([reading.set_aside, listed(late, pa.repeat(LATE, len(late)))])), as_of, []


def _read_other_tables(given: Sources, as_of: datetime, settings: InputConfig) -> dict[str, Reading]:
    readings = {}
    if given.labels is not None:
        labels = label_reading(given.labels, settings)
        table = labels.table.filter(pc.field("ts") < as_of) if settings.as_of else labels.table
        if not len(table):
            raise InputError("The labels have no rows" + (" before input.as_of." if settings.as_of else "."))
        readings["labels"] = Reading(table, labels.set_aside)
    if given.items is not None:
        readings["items"] = attribute_reading(given.items, "item_id", settings)
    if given.users is not None:
        readings["users"] = attribute_reading(given.users, "user_id", settings)
    return readings


def _columns_used(tables: dict[str, pa.Table]) -> Iterator[str]:
    """A column under an unusual name, or a number column with a typo, is no error; so say what was made of them."""
    for column, stand_in in (("action", ONLY_ACTION), ("item_id", ONLY_ITEM)):
        if tables["events"][column].unique().to_pylist() == [stand_in]:
            yield f"No {column} column was found, so all events share one. If there is one, name it in input.columns."
    for name, table in tables.items():
        extra = [field for field in table.schema if field.name not in LABEL_COLUMNS] if name != "events" else []
        if kinds := [f"{field.name} ({'text' if field.type == pa.string() else 'number'})" for field in extra]:
            yield f"Features in the {name}: {', '.join(kinds[:20])}{', ...' if len(kinds) > 20 else ''}."


def _write_events(events: pa.Table, path: Path) -> None:
    with connect(events=events) as database:
        database.table("events").order("user_id, ts, action, item_id, source").write_parquet(str(path))


def _fingerprint(dataset: Dataset, tables: list[str], as_of: datetime) -> str:
    """A sum of row hashes, so that neither row order nor file format has a part in it."""
    parts: list[object] = [as_of.isoformat()]
    with connect() as database:
        for name in tables:
            rows = database.read_parquet(str(dataset.path(name)), hive_partitioning=False)
            total = rows.aggregate("count(*), sum(hash(hash(*COLUMNS(*)))::HUGEINT)").fetchone()
            parts.append((name, rows.columns, total))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
