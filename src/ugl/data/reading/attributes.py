"""Tables whose further columns are features: labels, items and users."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.inputs import InputConfig
from ugl.data.reading.bad_rows import Reading
from ugl.data.reading.columns import ATTRIBUTE_LAYOUTS, LABEL_LAYOUT, Layout, snake_case
from ugl.data.reading.reader import Reader, TableSource
from ugl.data.reading.values import as_feature, is_code
from ugl.data.reading.vectors import as_vectors
from ugl.data.sampling import sampled
from ugl.data.shards.shard import decoded
from ugl.runtime.database import open_database
from ugl.schema.errors import InputError
from ugl.schema.tables import VECTOR

# Labels are amounts if so many values other than 0 and 1 make up such a share of those that are not 0.
FEWEST_AMOUNTS = 4
AMOUNT_SHARE = 0.25
Key = Literal["item_id", "user_id"]


def label_reading(
    source: TableSource,
    config: InputConfig,
    as_of: datetime,
    most_rows: int,
    is_amount: bool | None = None,
    text: Iterable[str] = (),
) -> tuple[Reading, float]:
    """With the share of users whose rows are kept. Rows from `as_of` on go only if the config set that time."""
    reading = _labels(source, LABEL_LAYOUT.with_text(text), config, is_amount)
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


def _labels(source: TableSource, layout: Layout, config: InputConfig, is_amount: bool | None) -> Reading:
    """Amounts are floats, and 0/1 labels are integers. With `is_amount` None, the labels say which they are."""
    if is_amount is False:
        return Reader(source, layout, config).read()
    reading = Reader(source, replace(layout, has_amounts=True), config).read()
    table = reading.table
    labels = table["label"].to_numpy()
    others = labels[(labels != 0) & (labels != 1)]
    fewest = FEWEST_AMOUNTS - (1 not in labels)
    if is_amount or (len(np.unique(others)) >= fewest and len(others) >= AMOUNT_SHARE * np.count_nonzero(labels)):
        return reading
    if len(others):  # strays, which are bad rows
        return Reader(source, layout, config).read()
    return replace(
        reading, table=table.set_column(table.column_names.index("label"), "label", [labels.astype(np.int8)])
    )


def attribute_reading(source: TableSource, key: Key, config: InputConfig, stored: pa.Schema | None = None) -> Reading:
    """One row per ID and any `ts`, in order, with names in snake case. A model's `stored` columns stay if empty."""
    known = {field.name: field.type for field in stored or ()}
    layout = ATTRIBUTE_LAYOUTS[key].with_text(name for name, kind in known.items() if kind == pa.string())
    reading = Reader(source, layout, config).read()
    table = decoded(reading.table)
    keys = [name for name in layout.columns if name in table.column_names]
    attributes = {}
    for name in [name for name in table.column_names if name not in keys]:
        column = table[name].combine_chunks()
        if is_code(snake := snake_case(name)) and pa.types.is_primitive(column.type):
            column = column.cast(pa.string())
        vectors = as_vectors(column, name, known.get(snake) == VECTOR) if key == "item_id" else None
        attributes[snake] = as_feature(column, known.get(snake)) if vectors is None else vectors
    empty = {name: pa.nulls(len(table), known[name]) for name in attributes.keys() & known.keys()}
    table = pa.table({name: table[name] for name in keys} | dict(sorted((empty | _not_empty(attributes)).items())))
    if pc.count_distinct(table[key]).as_py() < len(table):
        with open_database() as database:
            table = database.from_arrow(table).distinct().to_arrow_table().cast(table.schema)
        rows = table.group_by(keys).aggregate([([], "count_all")])
        if len(repeated := rows.filter(pc.field("count_all") > 1)[key].unique().sort()):
            advice = "each time" if "ts" in keys else "each, or add a column `ts` that says from when a row holds"
            raise InputError(
                f"{len(repeated):,} values of {key}, such as {repeated[0].as_py()!r:.60}, have several rows "
                f"of attributes that differ. Keep one row for {advice}."
            )
    table = table.sort_by([(name, "ascending") for name in keys])
    return Reading(table, reading.set_aside)


def _not_empty(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
    return {name: column for name, column in columns.items() if column.null_count < len(column)}
