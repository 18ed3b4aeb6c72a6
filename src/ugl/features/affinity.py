"""How well an item goes with a user's past, judged by which items other users had together."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from ugl.data.log import Rows
from ugl.data.segments import place_in_row
from ugl.lifecycle.tokens import Tokenizer, Tokens
from ugl.runtime.kernels import kernel

RANK = 32
NEIGHBOURS = 128
HISTORY = 100
MAX_ITEMS = 100_000
NEIGHBOURED_ITEMS = 4_000
NAMES = (
    "taste", "cosine", "recent_cosine", "best_cosine", "together", "recent_together", "most_together", "mainstream",
)  # fmt: skip


class Similarity(NamedTuple):
    """Fitted on the events before one time. Row i of each array is about the log's item `item[i]`."""

    item: np.ndarray
    users: np.ndarray
    factors: np.ndarray
    neighbour_offsets: np.ndarray
    neighbour: np.ndarray
    strength: np.ndarray


def _normalised(offsets: np.ndarray, item: np.ndarray, users: np.ndarray) -> sparse.csr_array:
    """Users by items, damped for heavy users and for hits."""
    sizes = np.diff(offsets)
    values = ((np.repeat(sizes, sizes) + 1.0) * (users[item] + 3.0)) ** -0.5
    return sparse.csr_array((values.astype(np.float32), item, offsets), (len(sizes), len(users)))


def item_factors(matrix: sparse.csr_array | np.ndarray, rank: int) -> np.ndarray:
    """A randomised truncated SVD's item side."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], rank + 8), np.float32)
    for _ in range(3):
        basis = matrix.T @ np.linalg.qr(matrix @ basis)[0]
    return basis @ np.linalg.eigh(basis.T @ basis)[1][:, -rank:]


@kernel
def _strongest(offsets: np.ndarray, column: np.ndarray, values: np.ndarray) -> np.ndarray:
    keep = np.zeros(len(values), np.bool_)
    for row in range(len(offsets) - 1):
        first = offsets[row]
        end = offsets[row + 1]
        floor = np.partition(values[first:end], -NEIGHBOURS)[-NEIGHBOURS] if end - first > NEIGHBOURS else 0.0
        keep[first:end] = (values[first:end] >= floor) & (column[first:end] != row)
    return keep


def fit_similarity(by_item: Tokenizer, as_of: int) -> Similarity:
    """`by_item` yields a token per item that a user has had."""
    log = by_item.log
    everyone = log.everyone(as_of)
    had = by_item(everyone, 10 * HISTORY)
    owned = log.item[had.event]
    users = np.bincount(owned)
    rank = np.argsort(np.argsort(-users, kind="stable"))
    item = np.flatnonzero((users > 0) & (rank < MAX_ITEMS))
    users = users[item]

    def matrix(wanted: np.ndarray) -> sparse.csr_array:
        kept = np.flatnonzero(wanted)
        return _normalised(kept.searchsorted(had.offsets), item.searchsorted(owned[kept]), users)

    factors = item_factors(matrix(rank[owned] < MAX_ITEMS), RANK)
    # Pairs grow with the square of a history, so they are counted on its recent, common items alone.
    recent = matrix((rank[owned] < NEIGHBOURED_ITEMS) & (place_in_row(had.offsets) < 2 * HISTORY))
    pairs = (recent.T @ recent).tocsr()
    strongest = np.flatnonzero(_strongest(pairs.indptr, pairs.indices, pairs.data))
    offsets = strongest.searchsorted(pairs.indptr)
    neighbour = pairs.indices[strongest].astype(np.int32)
    return Similarity(item, users, np.ascontiguousarray(factors), offsets, neighbour, pairs.data[strongest])


@kernel
def _compare(
    similarity: Similarity,
    sizes: tuple[np.ndarray, np.ndarray],
    had: Tokens,
    own: np.ndarray,
    history: np.ndarray,
    asked: np.ndarray,
) -> np.ndarray:
    """`own` and `asked` are rows of `similarity`, per token and per row; -1 for an item that it lacks."""
    out = np.full((len(asked), len(NAMES)), np.nan, np.float32)
    factors = similarity.factors
    fame, lengths = sizes
    together = np.zeros(len(factors), np.float32)
    for row, item in enumerate(asked):
        first = had.offsets[history[row]]
        end = had.offsets[history[row] + 1]
        if item < 0 or first == end:
            continue
        near = slice(similarity.neighbour_offsets[item], similarity.neighbour_offsets[item + 1])
        together[similarity.neighbour[near]] = similarity.strength[near]
        taste = cosine = recent_cosine = best = joint = recent_joint = most = mainstream = total = recent_total = 0.0
        for token in range(first, end):
            other = own[token]
            if other < 0 or other == item:
                continue
            dot = np.float32(0)
            for axis in range(factors.shape[1]):
                dot += factors[item, axis] * factors[other, axis]
            angle = dot / (lengths[item] * lengths[other])
            weight = had.freq[token] ** 0.5
            recency = 1 / (1 + token - first)
            taste = taste + weight * dot
            cosine = cosine + weight * angle
            joint = joint + weight * together[other]
            recent_cosine = recent_cosine + recency * angle
            recent_joint = recent_joint + recency * together[other]
            best = max(best, angle)
            most = max(most, together[other])
            mainstream = mainstream + weight * fame[other]
            total = total + weight
            recent_total = recent_total + recency
        together[similarity.neighbour[near]] = 0
        if total:
            out[row, :4] = taste / (total + 1), cosine / total, recent_cosine / recent_total, best
            out[row, 4:] = joint / (total + 1), recent_joint, most, mainstream / total
    return out


class Affinity:
    def __init__(self, similarity: Similarity, place: np.ndarray) -> None:
        """`place` is the row of `similarity` for each of a log's items, or -1."""
        self.similarity = similarity
        self.place = place
        self.sizes = np.log1p(similarity.users), np.sqrt((similarity.factors**2).sum(1)) + 1e-9

    def __call__(self, by_item: Tokenizer, rows: Rows) -> np.ndarray:
        """A column for each of `NAMES`."""
        histories, history = rows.distinct_histories()
        had = by_item(histories, HISTORY)
        own = self.place[by_item.log.item[had.event]]
        return _compare(self.similarity, self.sizes, had, own, history, self.place[rows.item])
