"""Users' tables, read into the canonical columns."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import InputConfig
from ugl.data.output import write_table
from ugl.data.reading.bad_rows import Reading
from ugl.data.reading.columns import ATTRIBUTE_LAYOUTS, EVENT_LAYOUT, LABEL_LAYOUT, ROW_LAYOUT
from ugl.data.reading.events import log_reading, tidy
from ugl.data.reading.reader import Reader, TableSource, paths_in
from ugl.data.reading.times import EARLIEST, parse_times
from ugl.data.reading.values import as_feature
from ugl.data.sampling import sampled
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.span import default_as_of
from ugl.runtime.digest import digest
from ugl.runtime.home import create_home
from ugl.runtime.ray_cluster import on_ray
from ugl.schema.errors import InputError, UglError

__all__ = ["TableSource", "default_as_of", "open_log", "parse_time", "read_attributes", "read_events", "read_rows"]

log = logging.getLogger(__name__)
DEFAULT = InputConfig()
EVENTS_IN_MEMORY = 15_000_000
# Attributes that name a thing even when they are numbers.
CODES = ("category", "brand", "shop", "genre", "country")
Key = Literal["item_id", "user_id"]


def read_events(source: TableSource, config: InputConfig = DEFAULT) -> pa.Table:
    """The columns of `EVENTS`, text dictionary-encoded, in any order. Bad rows are set aside and reported."""
    return tidy(_reported(Reader(source, EVENT_LAYOUT, config).read(), source))


@contextmanager
def open_log(source: TableSource, config: InputConfig = DEFAULT) -> Iterator[ShardedLog]:
    """Like `read_events`, for a log of any size. A large one waits in the folder for temporary files."""
    with TemporaryDirectory(prefix="ugl-log-") as folder:
        reading = log_reading(source, config, Path(folder), 0 if on_ray() else EVENTS_IN_MEMORY)
        _reported(Reading(pa.table({}), reading.set_aside), source)
        yield reading.log


def read_rows(source: TableSource, config: InputConfig = DEFAULT) -> pa.Table:
    """Rows to answer: all of them, in order, with their other columns."""
    return decoded(Reader(source, ROW_LAYOUT, config).read().table)


def read_attributes(source: TableSource, key: Key, config: InputConfig = DEFAULT) -> pa.Table:
    return _reported(attribute_reading(source, key, config), source)


def parse_time(value: str | date, config: InputConfig = DEFAULT) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value)
    moment = None
    with suppress(OverflowError, ValueError):
        moment = parse_times(pa.chunked_array([[text]]), config, "The time")[0].as_py()
    if moment is None or moment < EARLIEST:
        raise InputError(f"Cannot read the time {text!r}. Write it as 2026-01-31 or 2026-01-31T09:00:00Z.")
    return moment.astimezone(UTC)


def label_reading(source: TableSource, config: InputConfig, as_of: datetime, most_rows: int) -> tuple[Reading, float]:
    """With the share of users whose rows are kept. Rows from `as_of` on go only if the config set that time."""
    reading = Reader(source, LABEL_LAYOUT, config).read()
    fixed = LABEL_LAYOUT.columns
    table = reading.table.filter(pc.field("ts") < as_of) if config.as_of else reading.table
    if not len(table):
        raise InputError("The labels have no rows" + (" before input.as_of." if config.as_of else "."))
    share = min(1, most_rows / len(table))
    if not len(table := decoded(sampled(table, share))):
        raise InputError("No labelled user's rows fit within sample.max_rows. Raise it.")
    columns = {name: table[name] for name in fixed if name in table.column_names}
    context = {name: as_feature(table[name]) for name in sorted(table.column_names) if name not in fixed}
    return Reading(pa.table(columns | _not_empty(context)), reading.set_aside), share


def attribute_reading(source: TableSource, key: Key, config: InputConfig) -> Reading:
    """One row per ID, in order, with names in snake case."""
    reading = Reader(source, ATTRIBUTE_LAYOUTS[key], config).read()
    table = decoded(reading.table)
    attributes = {}
    for name in table.column_names:
        column = table[name]
        snake = re.sub(r"\W+", "_", name.casefold()).strip("_")
        is_code = snake in CODES or snake.endswith("_id")
        attributes[snake] = as_feature(
            column.cast(pa.string()) if is_code and pa.types.is_primitive(column.type) else column
        )
    table = pa.table({key: attributes.pop(key), **_not_empty(dict(sorted(attributes.items())))})
    table = table.group_by(table.column_names).aggregate([]).sort_by(key)
    ids = table[key].combine_chunks()
    if len(ids) and len(repeated := ids[1:].filter(pc.equal(ids[1:], ids[:-1]))):
        raise InputError(
            f"{len(repeated.unique()):,} values of {key}, such as {repeated[0].as_py()!r:.60}, have several rows "
            "of attributes that differ. Keep one row for each."
        )
    return Reading(table, reading.set_aside)


def _not_empty(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    return {name: column for name, column in columns.items() if column.null_count < len(column)}


def decoded(table: pa.Table) -> pa.Table:
    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return plain(kind.value_type)
        return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind

    return table.cast(pa.schema([(field.name, plain(field.type)) for field in table.schema]))


def _reported(reading: Reading, source: TableSource) -> pa.Table:
    if len(reading.set_aside):
        kept = _keep(reading) if paths_in(source) else ""
        log.warning("Set aside bad rows: %s.%s%s", reading.reasons, kept, reading.examples)
    return reading.table


def _keep(reading: Reading) -> str:
    try:
        path = create_home() / "set-aside" / f"{digest(reading.examples)[:12]}.csv"
        write_table(reading.set_aside, path)
    except (OSError, UglError) as error:
        return f" Their list could not be saved ({error})."
    return f" They are listed in {path}"
