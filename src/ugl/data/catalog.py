"""The levels that the item table offers for grouping items: category, brand, shop and the like."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.log import positions

MAX_LEVELS = 4


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def look_up(table: pa.Table, key: str, names: pa.Array | pa.ChunkedArray) -> pa.Table:
    """The row of `table` for each name, or nulls."""
    return table.take(pc.index_in(names.cast(pa.string()), value_set=table[key].cast(pa.string()).combine_chunks()))


def level_names(items: pa.Table | None) -> list[str]:
    """Text columns that put items into groups, the coarsest first. Titles and constants do not."""
    if items is None:
        return []
    sizes = {name: pc.count_distinct(items[name]).as_py() for name in items.column_names if is_text(items[name])}
    return sorted((name for name, size in sizes.items() if 1 < size <= 0.8 * len(items)), key=sizes.__getitem__)[
        :MAX_LEVELS
    ]


def vector_names(items: pa.Table) -> list[str]:
    return [field.name for field in items.schema if pa.types.is_list(field.type)]


@dataclass(frozen=True)
class Level:
    values: pa.Array
    of_item: np.ndarray  # a code into `values` per item; -1 where the table is silent

    @classmethod
    def of(cls, items: pa.Table, name: str, item_ids: pa.Array) -> Self:
        column = look_up(items.select(["item_id", name]), "item_id", item_ids)[name].cast(pa.string())
        values = column.drop_null().unique().sort()
        return cls(values, positions(column, values))
