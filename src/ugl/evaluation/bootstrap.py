"""Intervals for AUCs and their differences, by resampling users: one user's rows are not independent."""

import numpy as np

from ugl.config.promotion import PromotionConfig
from ugl.evaluation.metrics import group_aucs
from ugl.runtime.kernels import kernel
from ugl.schema.evaluation import Interval

# More users than this are dealt at random into as many groups, which bounds memory and keeps the variance.
MAX_GROUPS = 10_000
# With fewer, resampling says nothing about other users.
MIN_USERS = 5


class UserBootstrap:
    """Every model meets the same resamples, so differences are paired."""

    def __init__(
        self, y: np.ndarray, users: np.ndarray, config: PromotionConfig, seed: int = 0, is_amount: bool = False
    ) -> None:
        self._amounts = np.asarray(y, float) if is_amount else None
        random = np.random.default_rng(seed)
        distinct, user = np.unique(users, return_inverse=True)
        self._positive = np.asarray(y) == 1
        self._user = user
        self._group_of_user = random.permutation(len(distinct)) % MAX_GROUPS
        self._group = self._group_of_user[user]
        self._quantiles = [(1 - config.confidence) / 2, (1 + config.confidence) / 2]
        groups = min(len(distinct), MAX_GROUPS)
        # [groups, 1 + resamples]: how often each group is drawn. Column 0 is the sample itself.
        self._draws = np.ones((groups, 1 + config.resamples), np.float32)
        for column in self._draws.T[1:]:
            column[:] = np.bincount(random.integers(groups, size=groups), minlength=groups)

    def auc(self, score: np.ndarray) -> Interval | None:
        """Or, of amounts, the Gini. None when the labels are all alike or the users too few."""
        return self.interval(self._qualities(score))

    def _qualities(self, score: np.ndarray) -> np.ndarray:
        if (amounts := self._amounts) is None:
            return self.aucs(score)

        def by_rank(key: np.ndarray) -> np.ndarray:
            order = np.argsort(key)
            return _rank_covariances(np.asarray(key, float)[order], amounts[order], self._group[order], self._draws)

        best = by_rank(amounts)
        return by_rank(score) / np.where(best > 1e-9 * np.abs(amounts).sum(), best, np.nan)

    def difference(self, score: np.ndarray, against: np.ndarray) -> Interval | None:
        return self.interval(self._qualities(score) - self._qualities(against))

    def aucs(self, score: np.ndarray, y: np.ndarray | None = None, asked: np.ndarray | None = None) -> np.ndarray:
        """Of the sample and then of each resample. `y` is another target, which only the `asked` rows have."""
        positive = self._positive if y is None else y
        order = np.argsort(score)
        order = order if asked is None else order[asked[order]]
        return _weighted_aucs(np.asarray(score, float)[order], positive[order], self._group[order], self._draws)

    def user_aucs(self, score: np.ndarray) -> np.ndarray:
        """Like `aucs`, of the mean of each user's own AUC."""
        aucs, sizes = group_aucs(self._positive, score, self._user)
        if np.count_nonzero(sizes) < MIN_USERS:
            return np.full(self._draws.shape[1], np.nan)
        total, weight = (np.bincount(self._group_of_user, each) @ self._draws for each in (aucs * sizes, sizes))
        return total / np.where(weight > 0, weight, np.nan)

    def interval(self, values: np.ndarray) -> Interval | None:
        if len(self._draws) < MIN_USERS or np.isnan(values[0]):
            return None
        low, high = np.nanquantile(values[1:], self._quantiles)
        return Interval(value=values[0], low=low, high=high)


@kernel
def _weighted_aucs(score: np.ndarray, positive: np.ndarray, group: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """One pass over rows in ascending score serves all resamples. NaN for a resample with one class."""
    resamples = draws.shape[1]
    wins = np.zeros(resamples)
    positives = np.zeros(resamples)
    negatives = np.zeros(resamples)
    tied = np.zeros((2, resamples))  # the weight of negatives and of positives at the current score
    for row in range(len(score)):
        label = int(positive[row])
        drawn = group[row]
        for k in range(resamples):
            tied[label, k] += draws[drawn, k]
        if row + 1 == len(score) or score[row + 1] != score[row]:
            for k in range(resamples):
                wins[k] += tied[1, k] * (negatives[k] + tied[0, k] / 2)
                negatives[k] += tied[0, k]
                positives[k] += tied[1, k]
                tied[0, k] = tied[1, k] = 0
    return wins / (positives * negatives)


@kernel
def _rank_covariances(score: np.ndarray, y: np.ndarray, group: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Of `y` with the rank of the ascending `score`, in each resample and up to a factor."""
    total, rows, products, tied_total, tied_rows = np.zeros((5, draws.shape[1]))
    for row in range(len(score)):
        for k, weight in enumerate(draws[group[row]]):
            tied_rows[k] += weight
            tied_total[k] += weight * y[row]
        if row + 1 == len(score) or score[row + 1] != score[row]:
            for k in range(len(rows)):
                products[k] += tied_total[k] * (rows[k] + tied_rows[k] / 2)
                rows[k] += tied_rows[k]
                total[k] += tied_total[k]
                tied_rows[k] = tied_total[k] = 0
    return products - total * rows / 2
