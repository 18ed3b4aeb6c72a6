"""A log-linear model of an amount. Trees predict no more than they have seen, and the largest spenders count most."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.optimize import minimize

from ugl.features.examples import Examples
from ugl.schema.results import ModelResult
from ugl.scoring.members import Fitted, recency_weights
from ugl.scoring.training_set import TrainingSet

if TYPE_CHECKING:
    from ugl.scoring.encoded import Encoded

LINEAR = "linear"
FILE = f"member-{LINEAR}.safetensors"
PENALTY = 75
MAX_ROWS = 100_000


class Linear(NamedTuple):
    """On each feature's logarithm, near enough: `arcsinh` also takes zeros and refunds."""

    unit: np.ndarray
    mean: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, rows: TrainingSet, which: np.ndarray) -> Self:
        which = which[:: len(which) // MAX_ROWS + 1]
        examples = rows.labelled.examples[which]
        y = rows.y[which]
        numbers = np.nan_to_num(examples.numbers.astype(float))
        unit = np.array([np.median(np.abs(column[column != 0])) / 4 if column.any() else 1 for column in numbers.T])
        x = np.arcsinh(numbers / unit)
        mean = x.mean(0)
        spread = x.std(0).clip(1e-3)
        x = (x - mean) / spread
        importance = recency_weights(examples.rows.ts)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            losses, slopes = rows.target.loss(x @ weights[1:] + weights[0], y)
            slopes *= importance
            total = importance @ losses + PENALTY * weights[1:] @ weights[1:]
            return total, np.r_[slopes.sum(), slopes @ x + 2 * PENALTY * weights[1:]]

        best = minimize(loss, np.zeros(len(unit) + 1), jac=True, method="L-BFGS-B").x
        return cls(unit, mean, best[1:] / spread, best[:1] + rows.target.centre(y))

    def _terms(self, examples: Examples) -> np.ndarray:
        return (np.arcsinh(np.nan_to_num(examples.numbers) / self.unit) - self.mean) * self.weights

    def predict(self, examples: Examples) -> np.ndarray:
        return self._terms(examples).sum(1) + self.intercept

    def logits(self, encoded: Encoded) -> np.ndarray:
        return self.predict(encoded.examples)

    def contributions(self, encoded: Encoded) -> np.ndarray:
        return np.hstack([np.zeros(encoded.examples.categories.shape), self._terms(encoded.examples)])

    def save(self, folder: Path) -> None:
        save_file(self._asdict(), folder / FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**load_file(folder / FILE))


def fit_linear(rows: TrainingSet, out: Fitted) -> None:
    examples = rows.labelled.examples
    valid = Linear.fit(rows, rows.train).predict(examples[rows.valid])
    final = Linear.fit(rows, rows.before_test)
    out.write(rows, ModelResult(name=LINEAR, role="baseline"), valid, final.predict(examples[rows.test]), final)
