"""Read the user's files once, fix the as-of time, and leave a dataset that no later stage has to doubt."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.config.inputs import InputConfig
from ugl.data import reader
from ugl.data.clock import Period
from ugl.data.dataset import REDELIVERED, Dataset
from ugl.data.engine import connect
from ugl.data.labelling import main_task, side_tasks
from ugl.data.output import write_table
from ugl.data.reader import Reading, TableSource
from ugl.data.span import default_as_of, log_start
from ugl.data.tables import attribute_reading, entries, event_reading, label_reading, parse_time
from ugl.integrations.validation_page import refusal_reported
from ugl.schema.errors import InputError
from ugl.schema.results import SIMULATED, Manifest
from ugl.schema.tables import ONLY_ACTION, ONLY_ITEM, SPLITS

log = logging.getLogger(__name__)
LATE = "ts is long after the rest of the log"


@dataclass(frozen=True)
class Sources:
    events: Sequence[TableSource]
    labels: TableSource | None
    items: TableSource | None
    users: TableSource | None


def check_sources(events: list[str], labels: str | None, items: str | None, users: str | None, config: Config) -> None:
    """Answer a missing file or column at once, reading no rows."""
    given, settings = _sources(events, labels, items, users, config), config.input
    if given.events:
        reader.check_headers(given.events, reader.EVENT_LAYOUT, settings, settings.events)
    for source, layout, entry in (
        (given.labels, reader.LABEL_LAYOUT, settings.labels),
        (given.items, reader.ATTRIBUTE_LAYOUTS["item_id"], settings.items),
        (given.users, reader.ATTRIBUTE_LAYOUTS["user_id"], settings.users),
    ):
        if source is not None:
            reader.check_headers(source, layout, settings, entries(entry))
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
    events: list[TableSource], labels: TableSource, items: TableSource, users: TableSource, config: Config, out: Path
) -> None:
    """What is not given comes from the config; with no events there either, everything comes from the simulator."""
    out.mkdir(parents=True, exist_ok=True)
    given = _sources(events, labels, items, users, config)
    manifest = _build(given, config, Dataset(out)) if given.events else _build_simulated(config, Dataset(out))
    manifest.write(out)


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


def _build_simulated(config: Config, dataset: Dataset) -> Manifest:
    from ugl.data.simulate import simulate

    simulation = simulate()
    wants_clicks = not config.task.model_fields_set & {"kind", "horizon_days", "action", "item"}
    given = Sources(
        [simulation.events], simulation.labels if wants_clicks else None, simulation.items, simulation.users
    )
    plain = config.model_copy(update={"input": InputConfig(as_of=config.input.as_of)})
    manifest = _build(given, plain, dataset)
    manifest.task.name = f"{SIMULATED}_{'clicks' if wants_clicks else manifest.task.name}"
    return manifest


def _build(given: Sources, config: Config, dataset: Dataset) -> Manifest:
    settings = config.input
    log_reading = event_reading(given.events, settings)
    as_of = parse_time(settings.as_of, settings) if settings.as_of else default_as_of(log_reading.table)
    events, late = _cut_at(log_reading.table, as_of)
    readings: dict[str, Reading] = {"events": log_reading}
    if given.labels is not None:
        readings["labels"] = label_reading(given.labels, settings)
    if given.items is not None:
        readings["items"] = attribute_reading(given.items, "item_id", settings)
    if given.users is not None:
        readings["users"] = attribute_reading(given.users, "user_id", settings)
    tables = {name: reading.table for name, reading in readings.items() if name != "events"}
    set_aside = [reading.set_aside for reading in readings.values()]
    notes = [f"Set aside from the {name}: {each.reasons}." for name, each in readings.items() if len(each.set_aside)]
    if len(late) and settings.as_of:
        notes.append(f"{len(late):,} events are at or after input.as_of and are not used.")
    elif len(late):
        notes.append(f"Set aside from the events: {len(late):,} where {LATE}.")
        set_aside.append(reader.set_aside_rows(late, LATE))
    if "labels" in tables:
        if settings.as_of:
            tables["labels"] = tables["labels"].filter(pc.field("ts") < as_of)
        if not len(tables["labels"]):
            raise InputError("The labels have no rows" + (" before input.as_of." if settings.as_of else "."))

    period = Period(log_start(events), as_of)
    main = main_task(events, tables.get("labels"), period, config)
    sides, skipped = side_tasks(events, tables.get("items"), period, main.clock, config)
    tables |= {"labels": main.labels} | {f"side-{number}": side.labels for number, side in enumerate(sides)}

    _write_events(events, dataset.path("events"))
    for name, table in tables.items():
        pq.write_table(table, dataset.path(name))
    bad_rows = pa.concat_tables(set_aside)
    if len(bad_rows):
        write_table(bad_rows, dataset.set_aside_path)
    counts = {"events": len(events), "users": len(events["user_id"].unique()), "items": len(events["item_id"].unique())}
    counts |= {f"{split}_rows": len(main.labels.filter(pc.field("split") == split)) for split in SPLITS}
    counts["rows_set_aside"] = len(bad_rows)
    if log_reading.has_event_ids:
        counts[REDELIVERED] = log_reading.redelivered
    return Manifest(
        fingerprint=_fingerprint(dataset, ["events", *tables], as_of),
        as_of=as_of,
        valid_start=main.clock.valid_start,
        test_start=main.clock.test_start,
        task=main.task,
        side_tasks=[side.task for side in sides],
        counts=counts,
        notes=[*notes, *_absent_columns(events), *(note for each in (main, *sides) for note in each.notes), *skipped],
    )


def _cut_at(events: pa.Table, as_of: datetime) -> tuple[pa.Table, pa.Table]:
    early = pc.less(events["ts"], as_of)
    if not pc.any(early).as_py():
        raise InputError(f"The log has no event before the as-of time, {as_of:%Y-%m-%d %H:%M:%S} UTC.")
    return events if pc.all(early).as_py() else events.filter(early), events.filter(pc.invert(early))


def _absent_columns(events: pa.Table) -> list[str]:
    """A column under an unusual name is not an error, so say that it was not found."""
    return [
        f"No {column} column was found, so all events share one. If there is one, name it in input.columns."
        for column, stand_in in (("action", ONLY_ACTION), ("item_id", ONLY_ITEM))
        if events[column].unique().to_pylist() == [stand_in]
    ]


def _write_events(events: pa.Table, path: Path) -> None:
    with connect(events=events) as database:
        database.table("events").order("user_id, ts, action, item_id, source").write_parquet(str(path))


def _fingerprint(dataset: Dataset, tables: list[str], as_of: datetime) -> str:
    """A sum of row hashes, so that neither row order nor file format has a part in it."""
    parts: list[object] = [as_of.isoformat()]
    with connect() as database:
        for name in tables:
            rows = database.read_parquet(str(dataset.path(name))).set_alias("r")
            parts.append((name, rows.columns, rows.aggregate("count(*), sum(hash(hash(r))::HUGEINT)").fetchone()))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
