"""The words in the item table's free text, such as titles."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.catalog import is_text, level_names, look_up

MAX_CHARACTERS = 1_000
BETWEEN_WORDS = r"[^\p{L}\p{M}\p{N}]+"


def text_names(items: pa.Table | None) -> list[str]:
    """The text columns that are not levels."""
    if items is None:
        return []
    others = {"item_id", *level_names(items)}
    return [name for name in items.column_names if is_text(items[name]) and name not in others]


def item_words(items: pa.Table, columns: list[str], item_ids: pa.Array) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Each distinct (item, word): the item's place in `item_ids`, and the word in lower case."""
    found = look_up(items.select(["item_id", *columns]), "item_id", item_ids)
    starts = (pc.utf8_slice_codeunits(found[name].cast(pa.string()), 0, MAX_CHARACTERS) for name in columns)
    text = pc.binary_join_element_wise(*starts, " ", null_handling="replace").combine_chunks()
    words = pc.split_pattern_regex(pc.utf8_lower(text), BETWEEN_WORDS)
    pairs = pa.table({"item": pc.list_parent_indices(words), "word": pc.list_flatten(words)})
    pairs = pairs.filter(pc.field("word") != "").group_by(["item", "word"], use_threads=False).aggregate([])
    return pairs["item"].to_numpy(), pairs["word"]
