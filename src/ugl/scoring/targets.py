"""What a task predicts: a yes or no, or an amount. Members give a logit of the one, or the logarithm of the other."""

from typing import Any, ClassVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from ugl.evaluation.metrics import auc_or_chance, gini
from ugl.schema.results import Task

LIMIT = 30


class Target:
    """A yes or no."""

    metric = "auc"
    trees: ClassVar[dict[str, Any]] = {"objective": "binary", "metric": "auc"}

    def mean(self, z: np.ndarray) -> np.ndarray:
        return expit(z.astype(np.float64).clip(-LIMIT, LIMIT))

    def slope(self, z: np.ndarray) -> np.ndarray:
        """Of the `mean`."""
        return expit(z) * expit(-z)

    def centre(self, y: np.ndarray) -> float:
        """What to take from `z` to bring it to a usual size."""
        return 0

    def loss(self, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's, and its gradient."""
        return np.logaddexp(0, z) - y * z, expit(z) - y

    def quality(self, y: np.ndarray, z: np.ndarray) -> float:
        return auc_or_chance(y, z)

    def shift_to(self, z: np.ndarray, mean: float) -> float:
        """What to add to `z` for its predictions to have this mean."""
        return brentq(lambda shift: expit(z + shift).mean() - np.clip(mean, 1e-6, 1 - 1e-6), -100, 100)


class Amount(Target):
    """By Tweedie's loss with a power of 1.5, which suits many zeros and a long tail. It takes a net refund for 0."""

    metric = "gini"
    trees: ClassVar[dict[str, Any]] = {"objective": "tweedie", "metric": "tweedie", "tweedie_variance_power": 1.5}

    def mean(self, z: np.ndarray) -> np.ndarray:
        return np.exp(z.astype(np.float64).clip(-LIMIT, LIMIT))

    slope = mean

    def centre(self, y: np.ndarray) -> float:
        return float(np.log(y.clip(0).mean() + 1e-12))

    def loss(self, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of a centred `z`, and scaled so that a row tells about as much as a yes or no does."""
        root = self.mean(z / 2)
        relative = y.clip(0) / np.exp(self.centre(y))
        return (relative / root + root) / 2, (root - relative / root) / 4

    def quality(self, y: np.ndarray, z: np.ndarray) -> float:
        return gini(y, z) or 0

    def shift_to(self, z: np.ndarray, mean: float) -> float:
        return float(np.log(mean) - logsumexp(z) + np.log(len(z))) if mean > 0 else 0


YES_NO = Target()


def target_of(task: Task | None) -> Target:
    return Amount() if task and task.is_amount else YES_NO
