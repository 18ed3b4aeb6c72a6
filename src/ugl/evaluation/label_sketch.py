"""Whether two label tables agree on the rows that they share, told from sums that hold no row.

Each row gets random signs from its key. Signed sums of two tables correlate as far as the tables do.
"""

from typing import Self

import numpy as np
import pyarrow as pa

from ugl.data.log import times
from ugl.data.sampling import sampling_hash
from ugl.schema.results import Record
from ugl.schema.time import DAY

SUMS = 256
PERIOD = 7 * DAY
MAX_PERIODS = 12
MIN_ROWS = 100  # in a period, so that no one row shows in its sums
MIN_OVERLAP = 0.5


class LabelSketch(Record):
    file_name = "label-sketch.json"

    # By period: signed sums of the rows, and of their labels less the mean.
    rows: dict[int, list[int]]
    labels: dict[int, list[float]]

    @classmethod
    def of(cls, table: pa.Table, most_periods: int | None = MAX_PERIODS) -> Self:
        keys = table.select([name for name in ("user_id", "item_id", "ts") if name in table.column_names])
        place, upper_half = np.divmod((sampling_hash(keys) * 2 * SUMS).astype(int), 2)
        sign = 2 * upper_half - 1
        y = np.cbrt(table["label"].to_numpy().astype(float))  # or a few large amounts would be all that counts
        period = times(table["ts"]) // PERIOD
        periods, sizes = np.unique(period, return_counts=True)
        sketch = cls(rows={}, labels={})
        for each in periods[sizes >= MIN_ROWS][::-1][:most_periods].tolist():
            own = period == each
            rows, positives = (np.bincount(place[own], weights[own], SUMS) for weights in (sign, sign * y))
            sketch.rows[each] = rows.astype(int).tolist()
            sketch.labels[each] = (positives - y[own].mean() * rows).round(2).tolist()
        return sketch

    def agreement(self, other: Self) -> float | None:
        """The correlation of the labels on shared rows. None if the tables share too few."""
        shared = [
            each
            for each in self.rows.keys() & other.rows.keys()
            if _cosine(self.rows[each], other.rows[each]) > MIN_OVERLAP
        ]
        if not shared:
            return None
        overlap = _cosine(*([sketch.rows[each] for each in shared] for sketch in (self, other)))
        mine, theirs = (np.array([sketch.labels[each] for each in shared]) for sketch in (self, other))
        return float(np.clip(_cosine(mine, theirs) / overlap, -1, 1)) if mine.any() or theirs.any() else None


def _cosine(a: list | np.ndarray, b: list | np.ndarray) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))
