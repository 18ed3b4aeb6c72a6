"""Weights for the scorer's members, which also calibrate it."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy.optimize import minimize

from ugl.schema.results import Record

# The shares that members are expected to have, and how far from them a weight may well be.
PRIOR_SHARES = {"trees": 2, "forecast": 1.5}  # a network has 1
PRIOR_SPREAD = 0.2


class Blend(Record):
    file_name = "blend.json"

    weights: dict[str, float]
    intercept: float

    @classmethod
    def fit(cls, logits: Mapping[str, np.ndarray], y: np.ndarray) -> Self:
        """Logistic regression with no negative weight, pulled toward the usual shares as far as rows are few."""
        x = np.column_stack([*logits.values(), np.ones(len(y))])
        shares = np.array([PRIOR_SHARES.get(name, 1) for name in logits])
        usual = np.r_[shares / shares.sum(), 0]
        stiffness = np.r_[np.full(len(logits), PRIOR_SPREAD**-2), 1]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            z = x @ weights
            pull = stiffness * (weights - usual)
            total = (np.logaddexp(0, z) - y * z).sum() + pull @ (weights - usual) / 2
            return total, x.T @ (np.exp(-np.logaddexp(0, -z)) - y) + pull

        *weights, intercept = minimize(loss, usual, jac=True, bounds=[(0, None)] * len(logits) + [(None, None)]).x
        return cls(weights=dict(zip(logits, weights, strict=True)), intercept=intercept)

    def __call__(self, logits: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.sum([weight * logits[name] for name, weight in self.weights.items()], 0) + self.intercept
