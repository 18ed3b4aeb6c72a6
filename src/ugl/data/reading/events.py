"""From the reader's chunks to a log of whole users, in which each event counts once."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from ugl.config.inputs import InputConfig
from ugl.data.reading import limits
from ugl.data.reading.columns import EVENT_LAYOUT
from ugl.data.reading.reader import Reader, TableSource
from ugl.data.reading.repeats import without_redeliveries
from ugl.data.shards.partition import stacked
from ugl.data.shards.shard import with_columns
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.shards.shuffle import shuffle
from ugl.schema.errors import InputError
from ugl.schema.tables import EVENT_TEXT, EVENTS, PROPERTY


@dataclass(frozen=True)
class LogReading:
    log: ShardedLog
    set_aside: pa.Table
    redelivered: int | None
    """None for a log without event IDs."""
    notes: list[str]


def log_reading(source: TableSource, config: InputConfig, folder: Path, in_memory: int = 0) -> LogReading:
    """Sharded into `folder`, unless it has at most `in_memory` events."""
    reader = Reader(source, EVENT_LAYOUT, config)
    set_aside = []
    sizes = []
    columns = set[str]()

    def tables() -> Iterator[pa.Table]:
        for chunk in reader.chunks():
            set_aside.append(chunk.set_aside)
            sizes.append(len(chunk.table))
            columns.update(chunk.table.column_names)
            yield chunk.table

    chunks = tables()
    first = deque[pa.Table]()
    while sum(sizes) <= in_memory and (chunk := next(chunks, None)) is not None:
        first.append(chunk)
    finish = partial(tidy, columns=columns)  # which is whole by the time that a shard is
    if sum(sizes) <= in_memory:
        log = ShardedLog([finish(stacked(first))])
    else:
        log = shuffle(chain((first.popleft() for _ in range(len(first))), chunks), finish, folder)
    if redelivered := sum(sizes) - len(log):
        reader.note(f"{redelivered:,} events came again under the same event ID, and count once.")
    return LogReading(log, pa.concat_tables(set_aside), redelivered if "event_id" in columns else None, reader.notes)


def tidy(events: pa.Table, columns: Collection[str] = ()) -> pa.Table:
    """Needs all of a user's events together. `columns` are the whole log's, some of which only other users have."""
    properties = sorted(name for name in {*events.column_names, *columns} if name.startswith(PROPERTY))
    events = without_redeliveries(events) if "event_id" in events.column_names else events
    events = with_columns(events, [*EVENTS.names, *properties])
    events = events.unify_dictionaries()
    for name in EVENT_TEXT if len(events) else ():
        if len(events[name].chunk(0).dictionary) > limits.DISTINCT[name]:
            raise InputError(
                f"The column {name} has more than the limit of {limits.DISTINCT[name]:,} distinct values, such as "
                f"{events[name][0].as_py()!r:.60}. Group its values, or map another column (or null) in input.columns."
            )
    pa.default_memory_pool().release_unused()
    return events
