"""One shard: a table of whole users' events, with dictionary-encoded text."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ugl.schema.tables import CODED_TEXT

type ShardFunction = Callable[[pa.Table], pa.Table]


def read_shard(path: Path, columns: list[str] | None = None) -> pa.Table:
    text = [name for name in pq.read_schema(path).names if name != "ts"]
    return pq.ParquetFile(path, read_dictionary=text).read(columns).unify_dictionaries()


def with_columns(events: pa.Table, names: list[str]) -> pa.Table:
    """Those that it lacks are empty."""
    present = dict(zip(events.column_names, events.columns, strict=True))
    return pa.table({name: present[name] if name in present else pa.nulls(len(events), CODED_TEXT) for name in names})


def write_shard(events: pa.Table, path: Path) -> None:
    events = compact(events)
    text = [field.name for field in events.schema if pa.types.is_dictionary(field.type)]
    options = {"row_group_size": 2**26, "dictionary_pagesize_limit": 2**26, "store_schema": False}
    pq.write_table(events, path, use_dictionary=text, write_statistics=False, **options)


def compact(events: pa.Table) -> pa.Table:
    """With one dictionary a text column, which holds only what the rows use."""
    is_text = [pa.types.is_dictionary(kind) or pa.types.is_string(kind) for kind in events.schema.types]
    columns = [used_names(column) if text else column for column, text in zip(events.columns, is_text, strict=True)]
    return pa.table(columns, events.column_names)


def used_names(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    whole = pc.dictionary_encode(pa.chunked_array(column)).combine_chunks()
    codes = pc.dictionary_encode(whole.indices)
    return pa.DictionaryArray.from_arrays(codes.indices, whole.dictionary.take(codes.dictionary), safe=False)


def by_name(column: pa.ChunkedArray, value_of: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    """A value for each row of a text column, worked out once for each distinct text."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    return np.asarray(value_of(encoded.dictionary))[encoded.indices.to_numpy()]


def among(names: pa.Array, others: pa.Array) -> np.ndarray:
    """Marks the `names` that are among `others`. It hashes the former, which are one shard's and so the fewer."""
    found = np.zeros(len(names), bool)
    found[pc.index_in(others, value_set=names.cast(pa.string())).drop_null().to_numpy()] = True
    return found


def tally(columns: Iterable[pa.ChunkedArray], name: str) -> pa.Table:
    counted = (column.value_counts().flatten() for column in columns)
    parts = pa.concat_tables(pa.table({name: values.cast(pa.string()), "events": sizes}) for values, sizes in counted)
    return parts.group_by(name).aggregate([("events", "sum")]).rename_columns({"events_sum": "events"}).sort_by(name)


def first_events(shards: Iterable[pa.Table]) -> pa.Table:
    """Each `user_id`, with the time of their `first` event and their number of `events`."""
    totals = [("ts", "min"), ("ts", "count")]
    parts = (decoded(shard.unify_dictionaries().group_by("user_id").aggregate(totals)) for shard in shards)
    return pa.concat_tables(parts).rename_columns({"ts_min": "first", "ts_count": "events"})


def decoded(table: pa.Table) -> pa.Table:
    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return plain(kind.value_type)
        return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind

    return table.cast(pa.schema([(field.name, plain(field.type)) for field in table.schema]))
