"""The one sampling hash. A row's place depends on its key alone: not on its outcome, its file or other rows."""

from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.shards.shard import by_name

_PLACES = 2**32


def sampling_hash(keys: pa.Table) -> np.ndarray:
    """Per row, a place in [0, 1), from columns of text, integers or times."""
    first, *others = map(_hashed, keys.columns)
    for column in others:
        first = _mixed(first << np.uint64(32) | column)
    return first / _PLACES


def in_sample(users: pa.Array | pa.ChunkedArray, share: float) -> np.ndarray:
    """Stored scorers rely on this choosing the same users in every release."""
    return np.ones(len(users), bool) if share >= 1 else sampling_hash(pa.table({"user_id": users})) < share


def sampled(table: pa.Table, share: float) -> pa.Table:
    """All rows of a share of the users."""
    return table if share >= 1 else table.filter(in_sample(table["user_id"], share))


def in_sampling_order(table: pa.Table, keys: list[str]) -> pa.Table:
    """Shuffled, so that the first rows are a sample. Rows with the same key keep their order."""
    order = table.select(keys).append_column("place", [sampling_hash(table.select(keys))])
    return table.take(pc.sort_indices(order, [(name, "ascending") for name in ("place", *keys)]))


def _hashed(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_primitive(column.type):
        return _mixed(column.cast(pa.int64()).to_numpy().view(np.uint64))
    return by_name(column, _hashed_text).astype(np.uint64)


def _hashed_text(names: pa.Array) -> np.ndarray:
    digests = (blake2b(name, digest_size=4).digest() for name in names.cast(pa.binary()).to_pylist())
    return np.frombuffer(b"".join(digests), "<u4")


def _mixed(values: np.ndarray) -> np.ndarray:
    """64 bits to 32, by SplitMix64's finaliser."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values >> np.uint64(32)
