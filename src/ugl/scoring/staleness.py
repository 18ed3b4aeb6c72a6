"""For how long a scorer does as well with the popularity that it has stored, and no one else's later events."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ugl.data.log import Rows
from ugl.features.examples import Examples
from ugl.features.matrix import Features
from ugl.schema.time import DAY, HOUR
from ugl.scoring.targets import Target

FILE = "stale-popularity.npz"
POPULARITY_DAYS = "popularity_lasts_days"
LAGS = np.array([HOUR, DAY, 3 * DAY, 7 * DAY, 30 * DAY])
MAX_ROWS = 5_000
MAX_LOSS = 0.005


def save_stale_popularity(features: Features, rows: Rows, valid: np.ndarray, folder: Path) -> None:
    """Of some validation rows, as it was each lag before them."""
    which = np.sort(np.random.default_rng(0).permutation(valid)[:MAX_ROWS])
    asked = rows[which]
    # Further back, the log's start would pass for staleness.
    lags = LAGS[(asked.ts.min() - features.log.ts.min()) / 2 >= LAGS]
    if len(lags):
        stale = asked[np.tile(np.arange(len(asked)), len(lags))]
        names, numbers = features.popularity(replace(stale, ts=stale.ts - lags.repeat(len(asked))))
        np.savez(folder / FILE, which=which, lags=lags, names=names, numbers=numbers.reshape(len(lags), len(asked), -1))


def popularity_lasts(
    folder: Path, examples: Examples, y: np.ndarray, predict: Callable[[Examples], np.ndarray], target: Target
) -> int | None:
    """The longest lag before the first that costs AUC. None if none does."""
    if not (folder / FILE).exists():
        return None
    with np.load(folder / FILE) as stored:
        rows = examples[stored["which"]]
        y = y[stored["which"]]
        columns = [rows.names.index(name) for name in stored["names"]]
        fresh = target.quality(y, predict(rows))
        for harmless, numbers in zip([0, *stored["lags"].tolist()], stored["numbers"], strict=False):
            rows.numbers[:, columns] = numbers
            if target.quality(y, predict(rows)) < fresh - MAX_LOSS:
                return harmless
    return None
