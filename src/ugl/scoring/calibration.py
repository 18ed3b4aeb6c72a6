"""Base rates drift, so rows from after the log get the level of the latest labels, which are the test rows'."""

from datetime import datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from ugl.schema.results import Task
from ugl.schema.time import micros
from ugl.scoring.targets import target_of

# Of a shift in logits between two periods. One from few users is shrunk by it.
USUAL_DRIFT = 0.4


class Recalibration(BaseModel):
    since: datetime
    """By then every test row's outcome was known, so no reported figure has this shift in it."""
    shift: float

    @classmethod
    def fit(cls, test: pa.Table, logits: np.ndarray, log_end: datetime, task: Task) -> Self:
        target = target_of(task)
        y = test["label"].to_numpy()
        shift = target.shift_to(logits, (y.sum() + target.mean(logits).mean()) / (len(y) + 1))
        errors = target.mean(logits + shift) - y
        by_user = np.bincount(pc.rank(test["user_id"], tiebreaker="dense").to_numpy().astype(int), errors)
        variance = max(
            by_user @ by_user / (target.slope(logits + shift).sum() + 1e-12) ** 2, 1 / (np.count_nonzero(y) + 1)
        )
        known = pc.max(test["ts"]).as_py() + max(timedelta(days=task.horizon_days or 0), timedelta(microseconds=1))
        return cls(since=max(log_end, known), shift=shift * USUAL_DRIFT**2 / (USUAL_DRIFT**2 + variance))

    def __call__(self, ts: np.ndarray) -> np.ndarray:
        return self.shift * (ts >= micros(self.since))
