"""How good the lists are beside the bestsellers, on a window that the ranker has not seen."""

import numpy as np
import pyarrow as pa
import scipy.sparse as sparse

from ugl.data.log import EventLog
from ugl.data.segments import row_of
from ugl.schema.evaluation import TopItemsEvaluation
from ugl.schema.time import instant
from ugl.scoring.top_items.candidates import bestsellers
from ugl.scoring.top_items.catalogue import Catalogue
from ugl.scoring.top_items.histories import Histories
from ugl.scoring.top_items.ranker import ItemRanker, returning

TOP = 10
MAX_USERS = 3_000
GAINS = 1 / np.log2(np.arange(2, TOP + 2))


def measure_lists(ranker: ItemRanker, log: EventLog, items: pa.Table | None, window: int) -> TopItemsEvaluation:
    users, ahead = returning(log, ranker.cutoff, window, MAX_USERS)
    figures = dict[str, float | None].fromkeys(("any", "new", "bestsellers_any", "bestsellers_new"))
    if len(users):
        catalogue = Catalogue.of(log, items, ranker.cutoff, ranker.horizon)
        had = Histories.of(log, users, ranker.cutoff, ranker.horizon).matrix()
        for name, seen in (("any", 0 * had), ("new", had)):
            wanted = (ahead > 0) > (seen > 0)
            row, rank, item, _ = map(
                np.concatenate, zip(*ranker.lists(catalogue, log, users, TOP, name == "new"), strict=True)
            )
            figures[name] = ndcg(row, rank, item, wanted)
            ranks = bestsellers(catalogue, seen, TOP)
            figures[f"bestsellers_{name}"] = ndcg(row_of(ranks.indptr), ranks.data.astype(int), ranks.indices, wanted)
    return TopItemsEvaluation(start=instant(ranker.cutoff), users=len(users), **figures)


def ndcg(row: np.ndarray, rank: np.ndarray, item: np.ndarray, wanted: sparse.csr_array) -> float | None:
    """The mean over the rows that want anything."""
    counts = wanted.count_nonzero(1)
    if not counts.any():
        return None
    gains = np.bincount(row, wanted[row, item] * GAINS[rank - 1], len(counts)) if len(row) else np.zeros(len(counts))
    return float((gains / GAINS.cumsum()[counts.clip(1, TOP) - 1])[counts > 0].mean())
