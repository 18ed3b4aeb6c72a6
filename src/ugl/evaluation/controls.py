"""The hand-made vectors that an encoder has to beat: counts, and an SVD of what each user has had."""

import numpy as np
import pyarrow as pa
import scipy.sparse as sparse

from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog, Rows
from ugl.features.affinity import item_factors
from ugl.features.bags import count_by_code, events_between
from ugl.features.counts import common_actions, user_counts

SVD_WIDTH = 48
MAX_ITEMS = 20_000
HALF_LIFE_WINDOWS = 4


def counts_and_svd(log: EventLog, items: pa.Table | None, cutoff: int, rows: Rows, window: int) -> np.ndarray:
    """Like an encoder, the SVD is fitted on the events before `cutoff`."""
    actions = common_actions(log.before(cutoff))
    counts = np.column_stack([column for _, column in user_counts(log, rows, actions)])
    counts = np.nan_to_num(np.sign(counts) * np.log1p(np.abs(counts)))
    if not np.ptp(log.item):
        return counts
    levels = [log.item, *(Level.of(items, name, log.items).of_item[log.item] for name in level_names(items))]

    def bags(asked: Rows) -> sparse.csr_array:
        first, end = log.spans(asked)
        row, event = events_between(first, end)
        weights = 0.5 ** ((asked.ts[row] - log.ts[event]) / (HALF_LIFE_WINDOWS * window))
        return sparse.hstack([count_by_code(codes, first, end, weights) for codes in levels], "csr").log1p()

    fitted = bags(log.everyone(cutoff))
    users = fitted.count_nonzero(0)
    known = np.argsort(-users, kind="stable")[: min(np.count_nonzero(users), MAX_ITEMS)]
    idf = np.log1p(fitted.shape[0] / users[known])

    def tf_idf(counted: sparse.csr_array) -> sparse.csr_array:
        weighted = counted[:, known] * idf
        return (weighted / (np.sqrt(weighted.power(2).sum(1)) + 1e-9)[:, None]).tocsr()

    return np.hstack([counts, tf_idf(bags(rows)) @ item_factors(tf_idf(fitted), SVD_WIDTH)])
