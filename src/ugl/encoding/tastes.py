"""What a user has had, in a few hundred numbers: decayed counts of items and their attributes, through an SVD."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sparse

from ugl.features.affinity import item_factors
from ugl.features.bags import tf_idf

RANK = 96
HITS = 48
MIN_USERS = 2
# Scales that put these beside the SVD's columns.
LENGTH_SCALE = 0.1
HIT_SCALE = 0.15


@dataclass(frozen=True)
class TasteBasis:
    """For one field of the items: their IDs, or an attribute."""

    idf: np.ndarray  # [names]
    factors: np.ndarray  # [names, rank]
    hits: np.ndarray  # the most popular names, which also get a column each

    @classmethod
    def fit(cls, counts: sparse.csr_array, popularity: np.ndarray) -> Self:
        """`counts` are [users, names]."""
        users = counts.count_nonzero(0)
        idf = (np.log1p(counts.shape[0] / users.clip(1)) * (users >= MIN_USERS)).astype(np.float32)
        if len(idf) <= RANK:
            return cls(idf, np.eye(len(idf), dtype=np.float32), np.empty(0, np.int64))
        factors = item_factors(tf_idf(counts, idf)[0], RANK)
        factors /= np.linalg.norm(factors, axis=0) + 1e-6
        return cls(idf, factors, np.argsort(-popularity, kind="stable")[:HITS].copy())

    def project(self, counts: sparse.csr_array) -> np.ndarray:
        directions, lengths = tf_idf(counts, self.idf)
        return np.column_stack([directions @ self.factors, LENGTH_SCALE * np.log1p(lengths)])

    def on_hits(self, counts: sparse.csr_array) -> np.ndarray:
        return HIT_SCALE * np.sqrt(np.log1p(counts[:, self.hits].toarray()))
