"""Products of sparse rows. SciPy spends a tenth of a millisecond on each step, and a served request takes hundreds."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sparse

from ugl.runtime.kernels import kernel


class SparseRows(NamedTuple):
    """The three arrays of a CSR matrix."""

    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
        return cls(*arrays, int(matrix.shape[1]))

    @classmethod
    def one_hot(cls, columns: np.ndarray, width: int) -> Self:
        return cls(np.arange(len(columns) + 1), columns.astype(np.int32), np.ones(len(columns), np.float32), width)


@kernel
def product(left: SparseRows, right: SparseRows) -> SparseRows:
    rows = len(left.offsets) - 1
    most = 0
    for row in range(rows):
        inner = left.columns[left.offsets[row] : left.offsets[row + 1]]
        most += min((right.offsets[inner + 1] - right.offsets[inner]).sum(), right.width)
    out = SparseRows(np.zeros(rows + 1, np.int64), np.empty(most, np.int32), np.zeros(most, np.float32), right.width)
    place = np.full(right.width, -1)
    filled = 0
    for row in range(rows):
        for entry in range(left.offsets[row], left.offsets[row + 1]):
            for other in range(right.offsets[left.columns[entry]], right.offsets[left.columns[entry] + 1]):
                column = right.columns[other]
                if place[column] < out.offsets[row]:
                    place[column] = filled
                    out.columns[filled] = column
                    filled += 1
                out.values[place[column]] += left.values[entry] * right.values[other]
        out.offsets[row + 1] = filled
    return SparseRows(out.offsets, out.columns[:filled], out.values[:filled], out.width)


@kernel
def dense_product(left: SparseRows, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the lengths of the `left` rows."""
    out = np.zeros((len(left.offsets) - 1, right.shape[1]), np.float32)
    squares = np.zeros(len(out))
    for row in range(len(out)):
        for entry in range(left.offsets[row], left.offsets[row + 1]):
            value = left.values[entry]
            squares[row] += value * value
            for axis in range(right.shape[1]):
                out[row, axis] += value * right[left.columns[entry], axis]
    return out, np.sqrt(squares).astype(np.float32)


@kernel
def dense_columns(matrix: SparseRows, wanted: np.ndarray) -> np.ndarray:
    place = np.full(matrix.width, len(wanted))
    for at, column in enumerate(wanted):
        place[column] = at
    out = np.zeros((len(matrix.offsets) - 1, len(wanted) + 1), np.float32)
    for row in range(len(out)):
        for entry in range(matrix.offsets[row], matrix.offsets[row + 1]):
            out[row, place[matrix.columns[entry]]] = matrix.values[entry]
    return out[:, :-1]


@kernel
def cosines(left: SparseRows, left_row: np.ndarray, unit: SparseRows, unit_row: np.ndarray) -> np.ndarray:
    """Of pairs of rows. Those of `unit` have the length 1."""
    out = np.zeros(len(left_row))
    dense = np.zeros(left.width, np.float32)
    own = slice(0, 0)
    length = 0.0
    for pair, row in enumerate(left_row):
        if not pair or row != left_row[pair - 1]:
            for column in left.columns[own]:
                dense[column] = 0
            own = slice(left.offsets[row], left.offsets[row + 1])
            for place, column in enumerate(left.columns[own]):
                dense[column] = left.values[own][place]
            length = np.sqrt((left.values[own] ** 2).sum())
        for entry in range(unit.offsets[unit_row[pair]], unit.offsets[unit_row[pair] + 1]):
            out[pair] += unit.values[entry] * dense[unit.columns[entry]] / (length + 1e-6)
    return out
