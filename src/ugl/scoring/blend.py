"""Weights for the scorer's members, from the validation rows."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy.optimize import minimize

from ugl.schema.results import Record
from ugl.scoring.targets import YES_NO, Target

# The shares that members are expected to have, and how far from them a weight may well be.
PRIOR_SHARES = {"trees": 2, "forecast": 1.5, "linear": 2}  # a network has 1
PRIOR_SPREAD = 0.2
# It learns an outcome of the log, whose rate need not be the labels'.
UNCALIBRATED = "forecast"
# Members whose weights sum to within this of 1 are taken as calibrated, and the rest as one period's luck.
CALIBRATED_SCALE = 0.25
NEGLIGIBLE = 0.02
PAIRS_A_ROW = 2
CLEAR_Z = 2.5


class Blend(Record):
    file_name = "blend.json"

    weights: dict[str, float]
    intercept: float

    @classmethod
    def fit(
        cls,
        logits: Mapping[str, np.ndarray],
        y: np.ndarray,
        users: np.ndarray | None = None,
        slates: np.ndarray | None = None,
        target: Target = YES_NO,
    ) -> Self:
        """On validation rows. A member that is clearly better there, and worse in nothing, takes the blend's place.

        With a number for each row's `slates`, the order within those counts too.
        """
        given = np.column_stack(list(logits.values()))
        y = np.asarray(y, float)
        x = given - target.centre(y)
        users = np.arange(len(y)) if users is None else users
        pairs = np.empty((2, 0), int) if slates is None else _pairs_within(slates, (y > 0).astype(int))
        prior = np.array([PRIOR_SHARES.get(name, 1) for name in logits])
        weights = _regression(x, y, pairs, prior / prior.sum(), target)
        parts = weights * x.std(0)
        weights[parts < NEGLIGIBLE * parts.sum()] = 0
        own, *members = (_losses(z, y, users, pairs, target) for z in (x @ weights, *x.T))
        by_measure = np.array([_z_scores(own - member) for member in members])
        gains = np.where(by_measure.min(1) >= 0, by_measure.max(1), 0)
        if max(gains) > CLEAR_Z or not weights.any():
            weights = np.eye(len(logits))[np.argmax(gains)]
        weights /= weights.sum()
        # Pairs say how to mix, and the rows alone how sure to be.
        scale = _regression((x @ weights)[:, None], y, pairs[:, :0], np.ones(1), target)[0] or 1
        level = y.mean()
        if abs(scale - 1) > CALIBRATED_SCALE or target is not YES_NO:  # trees shrink the largest amounts
            weights *= scale
        else:
            # The refit members have learned these rows' rate. A shift fitted to them would count it twice.
            level = np.mean([target.mean(z).mean() for name, z in logits.items() if name != UNCALIBRATED] or level)
        return cls(weights=dict(zip(logits, weights, strict=True)), intercept=target.shift_to(given @ weights, level))

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.sum([weight * logits[name] for name, weight in self.weights.items() if weight], 0) + self.intercept


def _regression(x: np.ndarray, y: np.ndarray, pairs: np.ndarray, usual: np.ndarray, target: Target) -> np.ndarray:
    """On the rows and on the pairs' differences. No weight is negative, and few rows leave them `usual`."""
    x = np.column_stack([x, np.ones(len(x))])
    differences = x[pairs[0]] - x[pairs[1]]
    stiffness = np.r_[np.full(len(usual), PRIOR_SPREAD**-2), 1]
    start = np.r_[usual, 0]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        of_rows, row_slopes = target.loss(x @ weights, y)
        of_pairs, pair_slopes = YES_NO.loss(differences @ weights, np.ones(len(differences)))
        pull = stiffness * (weights - start)
        total = of_rows.sum() + of_pairs.sum() + pull @ (weights - start) / 2
        return total, row_slopes @ x + pair_slopes @ differences + pull

    return minimize(loss, start, jac=True, bounds=[(0, None)] * len(usual) + [(None, None)]).x[:-1]


def _pairs_within(slates: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[2, pairs]: a positive and a negative row of one slate. Each row is drawn some partners of the other class."""
    group = np.unique(slates, return_inverse=True)[1] * 2 + y
    order = np.argsort(group, kind="stable")
    rows = np.tile(np.arange(len(y)), PAIRS_A_ROW)
    first, end = (group[order].searchsorted(group[rows] ^ 1, side) for side in ("left", "right"))
    rows, first, end = rows[end > first], first[end > first], end[end > first]
    partners = order[np.random.default_rng(0).integers(first, end)]
    return np.where(y[rows] == 1, [rows, partners], [partners, rows])


def _losses(z: np.ndarray, y: np.ndarray, users: np.ndarray, pairs: np.ndarray, target: Target) -> np.ndarray:
    """[2, users]: the loss at the right level, and the pairs that are in the wrong order."""
    user = np.unique(users, return_inverse=True)[1]
    losses, _ = target.loss(z + target.shift_to(z, y.mean()) - target.centre(y), y)
    misordered = np.sign(z[pairs[1]] - z[pairs[0]])
    return np.array([np.bincount(user, losses), np.bincount(user[pairs[0]], misordered, user.max() + 1)])


def _z_scores(differences: np.ndarray) -> np.ndarray:
    return differences.sum(1) / (np.linalg.norm(differences, axis=1) + 1e-9)
