"""Ranges of a log's events as sparse counts of their items, actions or days."""

import numpy as np
import scipy.sparse as sparse

from ugl.data.log import EventLog, Rows
from ugl.runtime.kernels import kernel


@kernel
def _counted(
    codes: np.ndarray, size: int, first: np.ndarray, end: np.ndarray, ts: np.ndarray, now: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arrays of a CSR matrix. With a `rate`, an event counts for less the further its `ts` is from `now`."""
    most = np.minimum(end - first, size).sum()
    values = np.zeros(most, np.float32)
    columns = np.empty(most, np.int32)
    offsets = np.zeros(len(first) + 1, np.int64)
    place = np.full(size, -1)
    filled = 0
    for row in range(len(first)):
        for event in range(first[row], end[row]):
            code = codes[event]
            if code < 0:
                continue
            if place[code] < offsets[row]:
                place[code] = filled
                columns[filled] = code
                filled += 1
            values[place[code]] += np.exp(rate * (ts[event] - now[row])) if rate else 1.0
        offsets[row + 1] = filled
    return values[:filled].copy(), columns[:filled].copy(), offsets


def count_by_code(codes: np.ndarray, first: np.ndarray, end: np.ndarray, size: int | None = None) -> sparse.csr_array:
    """[rows, codes]: the events in each row's `first:end`, given a code for each event. -1 is not counted."""
    size = size or int(codes.max(initial=0)) + 1
    no_times = np.empty(0, np.int64)
    return sparse.csr_array(_counted(codes, size, first, end, no_times, no_times, 0.0), (len(first), size))


def decayed_items(log: EventLog, rows: Rows, half_life: float) -> sparse.csr_array:
    """[rows, items]: each row's earlier events, halved for every `half_life` of their age."""
    counted = _counted(log.item, len(log.items), *log.spans(rows), log.ts, rows.ts, np.log(2) / half_life)
    return sparse.csr_array(counted, (len(rows), len(log.items)))


def one_hot(codes: np.ndarray, size: int) -> sparse.csr_array:
    """[len(codes), size]. The row of a -1 is empty."""
    each = np.arange(len(codes))
    return count_by_code(codes, each, each + 1, max(size, 1))[:, :size]


def tf_idf(counts: sparse.csr_array, idf: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Rows of length 1, and the lengths that they had."""
    weighted = counts.log1p()
    weighted.data *= idf[weighted.indices]
    lengths = np.sqrt(weighted.power(2).sum(1))
    weighted.data /= np.repeat(lengths + 1e-6, np.diff(weighted.indptr))
    return weighted, lengths
