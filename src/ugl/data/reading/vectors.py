"""Lists of floats in the item table, such as embeddings of text or pictures."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.reading import limits
from ugl.data.reading.values import as_numbers, as_text, first_match, matching
from ugl.schema.errors import InputError
from ugl.schema.tables import VECTOR

log = logging.getLogger(__name__)
# As JSON, Python, NumPy and PostgreSQL write a list.
WRITTEN_LIST = r"(?i)^[\[{]([-+.,\de\s]|nan|null|none|inf)*[\]}]$"


def as_vectors(column: pa.Array, name: str) -> pa.Array | None:
    """Null for an empty list, or one with a gap. None for any other kind of column, such as lists of IDs."""
    if (lists := _float_lists(column, name)) is None:
        return None
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    found = np.unique(lengths[lengths > 0])
    if len(found) > 1:
        log.warning("The items' column %r is not used: its lists have %d to %d numbers.", name, found[0], found[-1])
    if len(found) != 1:
        return pa.nulls(len(lists), VECTOR)
    if found[0] > limits.VECTOR_LENGTH:
        raise InputError(f"The items' {name!r} has {found[0]:,} numbers a row; the limit is {limits.VECTOR_LENGTH:,}.")
    numbers = pc.list_flatten(lists).cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    is_whole = lengths > 0
    is_whole[lengths > 0] = np.isfinite(numbers).reshape(-1, found[0]).all(1)
    offsets = pa.array(np.r_[0, (lengths * is_whole).cumsum()], pa.int32())
    return pa.ListArray.from_arrays(offsets, numbers[is_whole.repeat(lengths)], VECTOR, mask=pa.array(~is_whole))


def _float_lists(column: pa.Array, name: str) -> pa.Array | None:
    if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return column if pa.types.is_floating(column.type.value_type) else None
    if not pa.types.is_string(column.type):
        return None
    text = as_text(column)
    if matching(text, WRITTEN_LIST).null_count > text.null_count or not first_match(text, r"\.|\de"):
        return None
    if first_match(text, r"\.\.\."):
        raise InputError(f"The items' {name!r} has lists that were cut short with '...'. Save the table as Parquet.")
    lists = pc.split_pattern_regex(matching(pc.utf8_trim(text, "[]{}, \t\r\n"), "."), r"[,\s]+")
    return pa.ListArray.from_arrays(lists.offsets, as_numbers(lists.values)[0])
