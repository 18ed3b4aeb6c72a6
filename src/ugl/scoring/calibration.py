"""Base rates drift, so rows from after the log get the level of the latest labels, which are the test rows'."""

from datetime import datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel
from scipy.optimize import brentq
from scipy.special import expit

# Of a shift in logits between two periods. One from few users is shrunk by it.
USUAL_DRIFT = 0.4


class Recalibration(BaseModel):
    since: datetime
    """By then every test row's outcome was known, so no reported figure has this shift in it."""
    shift: float

    @classmethod
    def fit(cls, test: pa.Table, logits: np.ndarray, log_end: datetime, horizon_days: float | None) -> Self:
        y = test["label"].to_numpy()
        shift = shift_to(logits, (y.sum() + 0.5) / (len(y) + 1))
        scores = expit(logits + shift)
        by_user = np.bincount(pc.rank(test["user_id"], tiebreaker="dense").to_numpy().astype(int), scores - y)
        variance = max(by_user @ by_user, scores @ (1 - scores)) / (scores @ (1 - scores) + 1e-9) ** 2
        known = pc.max(test["ts"]).as_py() + max(timedelta(days=horizon_days or 0), timedelta(microseconds=1))
        return cls(since=max(log_end, known), shift=shift * USUAL_DRIFT**2 / (USUAL_DRIFT**2 + variance))

    def __call__(self, rows: pa.Table) -> np.ndarray:
        return self.shift * pc.greater_equal(rows["ts"], self.since).to_numpy()


def shift_to(logits: np.ndarray, rate: float) -> float:
    """What to add to the logits for their mean probability to be `rate`."""
    return brentq(lambda shift: expit(logits + shift).mean() - np.clip(rate, 1e-6, 1 - 1e-6), -100, 100)
