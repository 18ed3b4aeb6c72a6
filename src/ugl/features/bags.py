"""Ranges of a log's events as sparse counts of their items, actions or days."""

import numpy as np
import scipy.sparse as sparse

from ugl.data.log import EventLog, Rows
from ugl.features.sparse_rows import SparseRows
from ugl.runtime.kernels import kernel


@kernel
def _counted(
    codes: np.ndarray, size: int, first: np.ndarray, end: np.ndarray, ts: np.ndarray, now: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three arrays of a CSR matrix. With a `rate`, an event counts for less the further its `ts` is from `now`.

    A row that extends the range of the one before goes on from its sums, so a long history is walked once.
    """
    most = np.minimum(end - first, size).sum()
    values = np.empty(most, np.float32)
    columns = np.empty(most, np.int32)
    offsets = np.zeros(len(first) + 1, np.int64)
    # Of the codes in `had`: the sum as of the code's latest event, and that event.
    sums = np.zeros(size)
    latest = np.full(size, -1)
    had = np.empty(size, np.int32)
    count = 0
    for row in range(len(first)):
        goes_on = row > 0 and first[row] == first[row - 1] and end[row] >= end[row - 1]
        if not goes_on:
            for code in had[:count]:
                latest[code] = -1
            count = 0
        for event in range(end[row - 1] if goes_on else first[row], end[row]):
            code = codes[event]
            if code < 0:
                continue
            if latest[code] < 0:
                had[count] = code
                sums[code] = 0
                count += 1
            elif rate:
                sums[code] *= np.exp(rate * (ts[latest[code]] - ts[event]))
            sums[code] += 1
            latest[code] = event
        for place, code in enumerate(had[:count], offsets[row]):
            columns[place] = code
            values[place] = sums[code] * (np.exp(rate * (ts[latest[code]] - now[row])) if rate else 1.0)
        offsets[row + 1] = offsets[row] + count
    return values[: offsets[-1]].copy(), columns[: offsets[-1]].copy(), offsets


def count_by_code(codes: np.ndarray, first: np.ndarray, end: np.ndarray, size: int | None = None) -> sparse.csr_array:
    """[rows, codes]: the events in each row's `first:end`, given a code for each event. -1 is not counted."""
    size = size or int(codes.max(initial=0)) + 1
    no_times = np.empty(0, np.int64)
    return sparse.csr_array(_counted(codes, size, first, end, no_times, no_times, 0.0), (len(first), size))


def decayed_rows(log: EventLog, rows: Rows, half_life: float) -> SparseRows:
    """[rows, items]: each row's earlier events, halved for every `half_life` of their age."""
    counted = _counted(log.item, len(log.items), *log.spans(rows), log.ts, rows.ts, np.log(2) / half_life)
    return SparseRows(*counted[::-1], len(log.items))


def decayed_items(log: EventLog, rows: Rows, half_life: float) -> sparse.csr_array:
    offsets, columns, values, width = decayed_rows(log, rows, half_life)
    return sparse.csr_array((values, columns, offsets), (len(rows), width))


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
