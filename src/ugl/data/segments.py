"""Compiled sorting and searching within the segments of an array."""

import numpy as np

from ugl.runtime.kernels import kernel

_SHORT = 24  # insertion sort wins below this length


def row_of(offsets: np.ndarray) -> np.ndarray:
    """Per element of a ragged array, its row."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def place_in_row(offsets: np.ndarray) -> np.ndarray:
    row = row_of(offsets)
    return np.arange(len(row)) - offsets[row]


@kernel
def group_order(group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: the order, and where each group begins."""
    offsets = np.zeros(groups + 1, np.int64)
    for code in group:
        offsets[code + 1] += 1
    offsets = offsets.cumsum()
    free = offsets[:-1].copy()
    order = np.empty(len(group), np.int32)
    for index, code in enumerate(group):
        order[free[code]] = index
        free[code] += 1
    return order, offsets


@kernel
def sort_segments(offsets: np.ndarray, major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    """The stable order by (major, minor) within each segment: a merge sort that skips what is in order already."""

    def after(a: int, b: int) -> bool:
        return major[a] > major[b] or (major[a] == major[b] and minor[a] > minor[b])

    order = np.arange(len(major), dtype=np.int32)
    spare = np.empty(len(major), np.int32)
    for segment in range(len(offsets) - 1):
        first = offsets[segment]
        end = offsets[segment + 1]
        for block in range(first, end, _SHORT):
            for index in range(block + 1, min(block + _SHORT, end)):
                slot = index
                while slot > block and after(order[slot - 1], index):
                    order[slot] = order[slot - 1]
                    slot -= 1
                order[slot] = index
        width = _SHORT
        while width < end - first:
            for slot in range(first, end - width, 2 * width):
                left = 0
                right = slot + width
                stop = min(slot + 2 * width, end)
                if not after(order[right - 1], order[right]):
                    continue
                for index in range(width):
                    spare[index] = order[slot + index]
                out = slot
                while left < width:
                    if right < stop and after(spare[left], order[right]):
                        order[out] = order[right]
                        right += 1
                    else:
                        order[out] = spare[left]
                        left += 1
                    out += 1
            width *= 2
    return order


@kernel
def search(values: np.ndarray, first: int, end: int, wanted: int) -> int:
    """The first index in `first:end` whose value is at least `wanted`."""
    while first < end:
        middle = (first + end) // 2
        if values[middle] < wanted:
            first = middle + 1
        else:
            end = middle
    return first


@kernel
def search_segments(values: np.ndarray, first: np.ndarray, end: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    found = np.empty(len(first), np.int64)
    for row in range(len(first)):
        found[row] = search(values, first[row], end[row], wanted[row])
    return found
