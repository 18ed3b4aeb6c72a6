"""Ranges of a log's events as sparse counts of their items, actions or days."""

import numpy as np
import scipy.sparse as sparse

from ugl.data.segments import place_in_row, row_of


def events_between(first: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For all events in each row's `first:end`: the row, and the event."""
    offsets = np.r_[0, (end - first).cumsum()]
    row = row_of(offsets)
    return row, first[row] + place_in_row(offsets)


def count_by_code(
    codes: np.ndarray, first: np.ndarray, end: np.ndarray, weights: np.ndarray | None = None
) -> sparse.csr_array:
    """[rows, codes], from a code for each event; -1 is not counted. `weights` follow `events_between`."""
    row, event = events_between(first, end)
    weights = np.ones(len(event), np.float32) if weights is None else weights
    known = codes[event] >= 0
    shape = len(first), codes.max(initial=0) + 1
    return sparse.csr_array((weights[known], (row[known], codes[event[known]])), shape)
