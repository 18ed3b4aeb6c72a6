"""Further columns of the label, item and user tables, as features."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ugl.data.attribute_history import attributes_of
from ugl.data.catalog import is_text, vector_names
from ugl.data.log import positions
from ugl.data.reading.values import as_feature
from ugl.schema.errors import InputError
from ugl.schema.tables import LABEL_COLUMNS

MAX_VALUES = 250
MAX_ITEMS = 50
MIN_ROWS_A_VALUE = 5
MIN_USERS_A_VALUE = 3
BINS = 40
GIVEAWAY_ACCURACY = 0.97
GIVEAWAY_SHARE = 0.2
TableName = Literal["labels", "items", "users"]


class Extra(BaseModel):
    table: TableName
    name: str
    values: list[str] | None
    """A text column's common values; None for a column of numbers."""

    def read(self, tables: dict[TableName, pa.Table]) -> np.ndarray:
        """Numbers with NaN where missing, or codes with 0 for a missing or rare value."""
        if self.table not in tables or self.name not in tables[self.table].column_names:
            where = "rows" if self.table == "labels" else self.table
            raise InputError(f"The model was trained with the column {self.name!r}, which the {where} lack. Add it.")
        column = as_feature(tables[self.table][self.name], pa.float64() if self.values is None else pa.string())
        if self.values is not None:
            return positions(column, pa.array(self.values, pa.string())) + 1
        try:
            numbers = column.cast(pa.float64(), safe=False).to_numpy().astype(np.float32)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"The column {self.name!r} held numbers in training. {error}") from None
        return np.where(np.isfinite(numbers), numbers, np.nan)


def joined(rows: pa.Table, items: pa.Table | None, users: pa.Table | None) -> dict[TableName, pa.Table]:
    """Each table, with one row for each of `rows`."""
    tables: dict[TableName, pa.Table] = {"labels": rows}
    if items is not None and "item_id" in rows.column_names:
        tables["items"] = attributes_of(items, "item_id", rows)
    if users is not None:
        tables["users"] = attributes_of(users, "user_id", rows)
    return tables


def _gives_away(column: np.ndarray, y: np.ndarray) -> bool:
    """Whether the column alone tells the classes apart, or names much of the rarer class without a miss.

    What each value says is learned on half of the rows, and judged on the others.
    """
    rare = y == (y.mean() <= 0.5)
    values = column
    few_values = True
    if column.dtype.kind == "f":
        usual = np.nan_to_num(column[~rare])
        edges = np.unique(np.quantile(usual, np.linspace(0, 1, BINS), method="lower"))
        few_values = len(set(usual)) < BINS
        values = np.where(np.isnan(column), 0, 1 + edges.searchsorted(column) + edges.searchsorted(column, "right"))
    learned = np.random.default_rng(0).random(len(y)) < 0.5
    hits, others = (np.bincount(values[learned & mask], minlength=values.max() + 1) for mask in (rare, ~rare))
    values = values[~learned]
    rare = rare[~learned]
    if min(rare.sum(), hits.sum()) < 10:
        return False
    right = (hits / hits.sum() > others / others.sum())[values] == rare
    # The tail of a strong but honest measurement is free of misses too, so this test is for codes alone.
    sure = (few_values & (hits >= 3) & (others == 0))[values]
    return bool(
        right[rare].mean() + right[~rare].mean() > 2 * GIVEAWAY_ACCURACY
        or (sure[rare].mean() > GIVEAWAY_SHARE and rare[sure].mean() > 0.99)
    )


def _common_values(column: pa.ChunkedArray, users: pa.ChunkedArray, most: int) -> list[str]:
    """A value that few users have, such as an address, would name them in the model."""
    given = pa.table({"value": column, "user": users}).drop_null()
    counts = given.group_by("value").aggregate([("user", "count"), ("user", "count_distinct")])
    is_common = (pc.field("user_count") >= MIN_ROWS_A_VALUE) & (pc.field("user_count_distinct") >= MIN_USERS_A_VALUE)
    ranked = counts.filter(is_common).sort_by([("user_count", "descending"), ("value", "ascending")])
    return ranked["value"][:most].to_pylist()


def find_extras(tables: dict[TableName, pa.Table], y: np.ndarray) -> tuple[list[Extra], list[Extra]]:
    """The columns that can serve as features, and those that give the label away."""
    usable = []
    giveaways = []
    users = tables["labels"]["user_id"]
    if "item_id" in tables["labels"].column_names:
        # The few items with most labels have enough of them to be learned by name.
        hits = _common_values(tables["labels"]["item_id"], users, MAX_ITEMS)
        usable.append(Extra(table="labels", name="item_id", values=hits))
    for source, table in tables.items():
        for name in sorted(set(table.column_names) - {*LABEL_COLUMNS, *vector_names(table)}):
            values = _common_values(table[name], users, MAX_VALUES) if is_text(table[name]) else None
            extra = Extra(table=source, name=name, values=values)
            column = extra.read(tables)
            # A value that is there for one class alone is the commonest giveaway, even if each is unique.
            if _gives_away(column, y) or _gives_away(table[name].is_valid().to_numpy().astype(np.int8), y):
                giveaways.append(extra)
            elif len(np.unique(column)) > 1:
                usable.append(extra)
    return usable, giveaways
