"""What a user has had, in a few hundred numbers: decayed counts of items and their attributes, through an SVD."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sparse

from ugl.features.affinity import item_factors
from ugl.features.bags import tf_idf
from ugl.features.sparse_rows import SparseRows, dense_columns, dense_product

RANK = 96
HITS = 48
MIN_USERS = 2
# Scales that put these beside the SVD's columns.
LENGTH_SCALE = 0.1
HIT_SCALE = 0.15
LASTING_SHARE = 0.5
MIN_WEIGHT = 0.2


class Usage(NamedTuple):
    """Of one field's names, at the cutoff."""

    popularity: np.ndarray
    """It favours what is still in use."""
    weight: float
    """1 where names last. Tastes in yesterday's news say little about tomorrow, and would crowd the vector."""

    @classmethod
    def of(cls, earlier: sparse.csr_array, lately: sparse.csr_array) -> Self:
        """Both are [users, names]."""
        recent = lately.count_nonzero(0)
        lasting = (recent[earlier.count_nonzero(0) > 0].sum() + 1) / (recent.sum() + 1)
        return cls(
            recent + 0.1 * (earlier + lately).count_nonzero(0), float(np.clip(lasting / LASTING_SHARE, MIN_WEIGHT, 1))
        )


@dataclass(frozen=True)
class TasteBasis:
    """For one field of the items: their IDs, or an attribute."""

    idf: np.ndarray  # [names]
    factors: np.ndarray  # [names, rank]
    hits: np.ndarray  # the most popular names, which also get a column each
    weight: np.ndarray  # [1]

    @classmethod
    def fit(cls, counts: sparse.csr_array, usage: Usage) -> Self:
        """`counts` are [users, names]."""
        users = counts.count_nonzero(0)
        idf = (np.log1p(counts.shape[0] / users.clip(1)) * (users >= MIN_USERS)).astype(np.float32)
        weight = np.array([usage.weight], np.float32)
        if len(idf) <= RANK:
            return cls(idf, np.eye(len(idf), dtype=np.float32), np.empty(0, np.int64), weight)
        factors = item_factors(tf_idf(counts, idf)[0], RANK)
        factors /= np.linalg.norm(factors, axis=0) + 1e-6
        return cls(
            idf, np.ascontiguousarray(factors), np.argsort(-usage.popularity, kind="stable")[:HITS].copy(), weight
        )

    def project(self, counts: SparseRows) -> np.ndarray:
        """Of the rows' TF-IDF: their directions, and their lengths."""
        weighted = counts._replace(values=np.log1p(counts.values) * self.idf[counts.columns])
        projected, lengths = dense_product(weighted, self.factors)
        lengths = lengths[:, None]
        return self.weight * np.concatenate([projected / (lengths + 1e-6), LENGTH_SCALE * np.log1p(lengths)], 1)

    def on_hits(self, counts: SparseRows) -> np.ndarray:
        return self.weight * HIT_SCALE * np.sqrt(np.log1p(dense_columns(counts, self.hits)))
