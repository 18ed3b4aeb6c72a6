"""The hand-made vectors that an encoder has to beat: counts, and an SVD of what each user has had."""

import numpy as np
import pyarrow as pa
import scipy.sparse as sparse

from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog, Rows
from ugl.features.affinity import item_factors
from ugl.features.bags import decayed_items, one_hot, tf_idf
from ugl.features.counts import common_actions, user_counts
from ugl.features.timelines import own_events

SVD_WIDTH = 48
MAX_ITEMS = 20_000
HALF_LIFE_WINDOWS = 4


def counts_and_svd(log: EventLog, items: pa.Table | None, cutoff: int, rows: Rows, window: int) -> np.ndarray:
    """Like an encoder, the SVD is fitted on the events before `cutoff`."""
    actions = common_actions(log.before(cutoff))
    counts = np.column_stack(
        [column for _, column in user_counts(log, own_events(log, Rows(rows.user, rows.ts)), actions)]
    )
    counts = np.nan_to_num(np.sign(counts) * np.log1p(np.abs(counts)))
    if not np.ptp(log.item):
        return counts
    levels = [Level.of(items, name, log.items) for name in level_names(items)]
    columns = [sparse.eye_array(len(log.items)), *(one_hot(level.of_item, len(level.values)) for level in levels)]
    of_item = sparse.hstack(columns, "csr", np.float32)
    fitted, asked = (
        decayed_items(log, each, HALF_LIFE_WINDOWS * window) @ of_item for each in (log.everyone(cutoff), rows)
    )
    users = fitted.count_nonzero(0)
    known = np.argsort(-users, kind="stable")[: min(np.count_nonzero(users), MAX_ITEMS)]
    idf = np.log1p(fitted.shape[0] / users[known])
    factors = item_factors(tf_idf(fitted[:, known], idf)[0], SVD_WIDTH)
    return np.hstack([counts, tf_idf(asked[:, known], idf)[0] @ factors])
