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
USUAL_SHARE = 0.9


def as_vectors(column: pa.Array, name: str, is_expected: bool = False) -> pa.Array | None:
    """Null for an empty list, or one with a gap. None for any other kind of column, such as lists of IDs.

    Where a vector `is_expected`, whole numbers make one too.
    """
    if (lists := _float_lists(column, name, is_expected)) is None:
        return None
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    sizes, counts = np.unique(lengths[lengths > 0], return_counts=True)
    if not len(sizes):
        return pa.nulls(len(lists), VECTOR)
    size = int(sizes[counts.argmax()])
    if counts.max() < USUAL_SHARE * counts.sum():
        if is_expected:
            raise InputError(f"The items' {name!r} has lists of {sizes[0]} to {sizes[-1]} numbers. Give all as many.")
        log.warning("The items' column %r is not used: its lists have %d to %d numbers.", name, sizes[0], sizes[-1])
        return pa.nulls(len(lists), VECTOR)
    if size > limits.VECTOR_LENGTH:
        raise InputError(f"The items' {name!r} has {size:,} numbers a row; the limit is {limits.VECTOR_LENGTH:,}.")
    if odd := counts.sum() - counts.max():
        log.warning("%d of the items' %r do not have %d numbers, and count as missing.", odd, name, size)
    numbers = pc.list_flatten(lists).cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    is_whole = lengths == size
    is_whole[lengths == size] = np.isfinite(numbers[is_whole.repeat(lengths)]).reshape(-1, size).all(1)
    offsets = pa.array(np.r_[0, (lengths * is_whole).cumsum()], pa.int32())
    return pa.ListArray.from_arrays(offsets, numbers[is_whole.repeat(lengths)], VECTOR, mask=pa.array(~is_whole))


def _float_lists(column: pa.Array, name: str, is_expected: bool) -> pa.Array | None:
    if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return column if is_expected or pa.types.is_floating(column.type.value_type) else None
    if not pa.types.is_string(column.type):
        return None
    text = as_text(column)
    if matching(text, WRITTEN_LIST).null_count > text.null_count or not (is_expected or first_match(text, r"\.|\de")):
        return None
    if first_match(text, r"\.\.\."):
        raise InputError(f"The items' {name!r} has lists that were cut short with '...'. Save the table as Parquet.")
    lists = pc.split_pattern_regex(matching(pc.utf8_trim(text, "[]{}, \t\r\n"), "."), r"[,\s]+")
    return pa.ListArray.from_arrays(lists.offsets, as_numbers(lists.values)[0])
