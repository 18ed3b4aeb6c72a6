"""Users' tables, read into the canonical columns."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from ugl.config.inputs import InputConfig
from ugl.data.erased import erased_in_home, without_traces
from ugl.data.output import write_table
from ugl.data.reading.attributes import Key, attribute_reading
from ugl.data.reading.bad_rows import BadRowsError, Reading
from ugl.data.reading.columns import EVENT_LAYOUT, ROW_LAYOUT, USER_LIST_LAYOUT
from ugl.data.reading.events import log_reading, tidy
from ugl.data.reading.reader import Reader, TableSource, paths_in
from ugl.data.reading.times import EARLIEST, parse_times
from ugl.data.shards.shard import decoded
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.span import default_as_of
from ugl.runtime.digest import digest
from ugl.runtime.home import create_home
from ugl.runtime.ray_cluster import on_ray
from ugl.schema.errors import InputError, UglError

__all__ = [
    "TableSource",
    "default_as_of",
    "open_log",
    "parse_time",
    "read_attributes",
    "read_events",
    "read_rows",
    "read_user_ids",
    "reported",
]

log = logging.getLogger(__name__)
DEFAULT = InputConfig()
EVENTS_IN_MEMORY = 15_000_000


def read_events(source: TableSource, config: InputConfig = DEFAULT) -> pa.Table:
    """The columns of `EVENTS` and any properties, with text dictionary-encoded. Bad rows are set aside and reported."""
    return tidy(reported(Reader(source, EVENT_LAYOUT, config).read(), source))


@contextmanager
def open_log(source: TableSource, config: InputConfig = DEFAULT) -> Iterator[ShardedLog]:
    """Like `read_events`, for a log of any size, less the erased users. A large one waits in temporary files."""
    config = config.without_users(config.erased | erased_in_home())
    with TemporaryDirectory(prefix="ugl-log-") as folder:
        with _listing_bad_rows(source):
            reading = log_reading(source, config, Path(folder), 0 if on_ray() else EVENTS_IN_MEMORY)
        reported(Reading(pa.table({}), reading.set_aside), source)
        yield reading.log


def read_rows(source: TableSource, config: InputConfig = DEFAULT, text: Iterable[str] = ()) -> pa.Table:
    """Rows to answer: all of them, in order, with their other columns. Those named in `text` never become numbers."""
    return decoded(Reader(source, ROW_LAYOUT.with_text(text), config).read().table)


def read_attributes(
    source: TableSource, key: Key, config: InputConfig = DEFAULT, stored: pa.Schema | None = None
) -> pa.Table:
    return reported(attribute_reading(source, key, config, stored), source)


def read_user_ids(source: TableSource, config: InputConfig) -> list[str]:
    """For a command that cannot be undone, so no column is guessed and no row is set aside."""
    reading = Reader(source, USER_LIST_LAYOUT, config.model_copy(update={"max_bad_share": 0})).read()
    return decoded(reading.table)["user_id"].to_pylist()


def parse_time(value: str | date, config: InputConfig = DEFAULT) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value)
    moment = None
    with suppress(OverflowError, ValueError):
        moment = parse_times(pa.chunked_array([[text]]), config, "The time")[0].as_py()
    if moment is None or moment < EARLIEST:
        raise InputError(f"Cannot read the time {text!r}. Write it as 2026-01-31 or 2026-01-31T09:00:00Z.")
    return moment.astimezone(UTC)


@contextmanager
def _listing_bad_rows(source: TableSource) -> Iterator[None]:
    try:
        yield
    except BadRowsError as error:
        raise InputError(f"{error}{_keep(Reading(pa.table({}), error.rows)) if paths_in(source) else ''}") from None


def reported(reading: Reading, source: TableSource) -> pa.Table:
    if len(reading.set_aside):
        kept = _keep(reading) if paths_in(source) else ""
        log.warning("Set aside bad rows: %s.%s%s", reading.reasons, kept, reading.examples)
    return reading.table


def _keep(reading: Reading) -> str:
    try:
        path = create_home() / "set-aside" / f"{digest(reading.examples)[:12]}.csv"
        write_table(without_traces(reading.set_aside, erased_in_home()), path)
    except (OSError, UglError) as error:
        return f" Their list could not be saved ({error})."
    return f" The bad rows are listed in {path}"
