"""Records inside records become columns with dotted names, and a list of records becomes rows."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.reading import limits
from ugl.data.reading.cells import Cells
from ugl.data.reading.values import as_text

KEY_VALUE = {"key", "value"}


def flattened(table: pa.Table) -> pa.Table:
    """Each field knows its `root` column. One in a list of records is itself a list, and knows that `list`."""
    fields = []
    columns = []
    for root, column in zip(table.column_names, table.columns, strict=True):
        whole = column.combine_chunks() if pa.types.is_nested(column.type) else column
        for name, leaf, within in _leaves(root, whole, limits.DEPTH):
            fields.append(pa.field(name, leaf.type, metadata={"root": root, "list": within}))
            columns.append(leaf)
    return pa.table(columns, schema=pa.schema(fields))


def selected(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The columns of the `schema`. A part of a file may lack a key of a map."""
    present = dict(zip(table.column_names, table.columns, strict=True))
    columns = [present[field.name] if field.name in present else pa.nulls(len(table), field.type) for field in schema]
    return pa.table(columns, schema.names)


def root_of(field: pa.Field) -> str:
    return field.metadata[b"root"].decode() if field.metadata and b"root" in field.metadata else field.name


def list_of(field: pa.Field) -> str:
    return (field.metadata or {}).get(b"list", b"").decode()


def _is_key_values(kind: pa.DataType) -> bool:
    """GA4 writes a map as a list of records, with a field in each value for each type."""
    is_records = isinstance(kind, pa.ListType | pa.LargeListType) and pa.types.is_struct(kind.value_type)
    return is_records and set(kind.value_type.names) == KEY_VALUE


def _as_map(column: pa.Array) -> pa.MapArray:
    entries = column.flatten()
    typed = [as_text(leaf) for _, leaf, _ in _leaves("", pc.struct_field(entries, "value"), 1)]
    keys = pc.struct_field(entries, "key").cast(pa.string()).fill_null("")
    offsets = np.r_[0, np.cumsum(pc.list_value_length(column).fill_null(0))].astype(np.int32)
    return pa.MapArray.from_arrays(offsets, keys, pa.chunked_array(pc.coalesce(*typed)).combine_chunks())


def _leaves(name: str, column: pa.Array, depth: int) -> Iterator[tuple[str, pa.Array, str]]:
    if depth and _is_key_values(column.type):
        column = _as_map(column)
    if depth and isinstance(column, pa.StructArray):
        for field, child in zip(column.type, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", child, depth - 1)
    elif depth and isinstance(column, pa.MapArray):
        for key in column.keys.unique().sort()[: limits.COLUMNS]:
            yield from _leaves(f"{name}.{key}", pc.map_lookup(column, key, "first"), depth - 1)
    elif depth and isinstance(column, pa.ListArray | pa.LargeListArray) and pa.types.is_struct(column.type.value_type):
        offsets = np.r_[0, np.cumsum(pc.list_value_length(column).fill_null(0))]
        for inner, leaf, _ in _leaves(name, column.flatten(), depth - 1):
            yield inner, pa.LargeListArray.from_arrays(offsets, leaf), name
    else:
        yield name, column, ""


def exploded(cells: Cells, members: Collection[int], keeps_empty: bool) -> Cells:
    """A row for each record in one list, whose columns are at the positions `members`."""
    if not members:
        return cells
    table = cells.table
    lengths = np.asarray(pc.list_value_length(table[min(members)]).fill_null(0))
    rows = np.maximum(lengths, keeps_empty | (False if cells.malformed is None else cells.malformed))
    record = np.arange(len(table)).repeat(rows)
    is_filled = lengths[record] > 0
    place = pa.array(is_filled.cumsum() - 1, mask=~is_filled)
    columns = [
        pc.list_flatten(column).take(place) if at in members else column.take(record)
        for at, column in enumerate(table.columns)
    ]
    malformed = None if cells.malformed is None else cells.malformed[record]
    return replace(cells, table=pa.table(columns, table.column_names), malformed=malformed, record=record)
