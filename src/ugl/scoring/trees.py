"""The scorer's boosted trees: one forest on the labels, and one on outcomes that the log supplies."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
import pyarrow as pa

from ugl.features.extras import joined
from ugl.features.matrix import Examples
from ugl.schema.results import ModelResult
from ugl.scoring.fold import Fold
from ugl.scoring.pretext import closest_outcome, pretext_rows

SHARED = {
    "objective": "binary", "metric": "auc", "feature_fraction": 0.3, "bagging_fraction": 0.7, "bagging_freq": 1,
    "lambda_l2": 10, "max_bin": 63, "cat_smooth": 50, "max_cat_threshold": 16,
    "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip
# Averaging two kinds of tree is steadier than choosing one on a small validation set.
SHAPES: dict[str, dict[str, dict[str, Any]]] = {
    "trees": {"random": {"extra_trees": True, "num_leaves": 31}, "greedy": {"num_leaves": 8}},
    "forecast": {"random": {"extra_trees": True, "num_leaves": 31, "bagging_fraction": 0.5}},
}
PATIENCE = 60
MIN_ROUNDS = 50
MIN_PRETEXT_ROWS = 200
BLOCK_ROWS = 4096
MANY_ROWS = 400_000


def _matrix(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """Filled in blocks, so that the rows are copied only once."""
    categories = examples.categories.shape[1]
    matrix = np.empty((len(rows), categories + len(examples.names)), np.float32)
    matrix[:, :categories] = examples.categories[rows]
    for first in range(0, len(rows), BLOCK_ROWS):
        matrix[first : first + BLOCK_ROWS, categories:] = examples.numbers[rows[first : first + BLOCK_ROWS]]
    return matrix


def _pretext(fold: Fold) -> tuple[Examples, np.ndarray, str] | None:
    like = fold.examples.rows[fold.fitted]
    y = fold.y[fold.fitted]
    log = fold.known
    if not (outcome := closest_outcome(log, like, y, fold.cutoff)):
        return None
    rng = np.random.default_rng(fold.config.seed)
    rows, y = pretext_rows(log, like, y, outcome, fold.cutoff, fold.config.trees.forecast_rows, rng)
    if len(y) < MIN_PRETEXT_ROWS or not np.ptp(y):
        return None
    # These rows have no context, so the forest never splits on it.
    table = {field.name: pa.nulls(len(y), field.type) for field in fold.data.labels.schema}
    table["user_id"] = log.users.take(rows.user)
    if rows.item is not None:
        table["item_id"] = log.items.take(rows.item)
    note = (
        f'The labels agree best with "{outcome.describe(log)}" (correlation {outcome.agreement:.2f}). '
        f"The forecast member learned that from {len(y):,} rows that the log labels itself."
    )
    return fold.features(rows, joined(pa.table(table), fold.data.items, fold.data.users)), y, note


@dataclass(frozen=True)
class Forest:
    name: str  # "trees" or "forecast"
    boosters: list[lightgbm.Booster]

    @classmethod
    def fit(cls, fold: Fold, result: ModelResult) -> tuple[Self | None, ModelResult]:
        """On a final fold, `result` holds the rounds that validation chose. Otherwise it is returned with them."""
        result = result.model_copy(deep=True)
        settings = fold.config.trees
        if result.name == "trees":
            examples = fold.examples
            y = fold.y[fold.fitted]
            fitted = np.flatnonzero(fold.fitted)
        elif pretext := _pretext(fold):
            examples, y, note = pretext
            result.notes = [note]
            fitted = np.arange(len(y))
        else:
            result.notes = ["No outcome in the log agrees with the labels, so there is no forecast member."]
            return None, result
        shared = SHARED | {"seed": fold.config.seed, "learning_rate": settings.learning_rate}
        shared["min_data_in_leaf"] = int(np.clip(len(y) ** 0.5 / 3, 5, 200))
        if len(y) > MANY_ROWS:
            shared["bin_construct_sample_cnt"] = 50_000  # LightGBM's own sample would take another gigabyte
        categorical = list(range(examples.categories.shape[1]))
        rows = lightgbm.Dataset(_matrix(examples, fitted), y, categorical_feature=categorical, params=shared)
        if not fold.final:
            valid = rows.create_valid(
                _matrix(fold.examples, np.flatnonzero(fold.valid)), fold.y[fold.valid], params=shared
            )
        boosters = []
        for shape, params in SHAPES[result.name].items():
            if fold.final:
                boosters.append(lightgbm.train(shared | params, rows, round(1.15 * result.chosen[shape])))
                continue
            booster = lightgbm.Booster(shared | params, rows)
            curve: list[float] = []
            booster.add_valid(valid, "valid")
            while len(curve) < min(settings.max_rounds, _best_round(curve) + PATIENCE):
                booster.update()
                curve.append(booster.eval_valid()[0][2])
            result.chosen[shape] = rounds = _best_round(curve)
            result.curves.setdefault("valid_auc", list(enumerate(curve, 1))[::10])
            boosters.append(lightgbm.Booster(model_str=booster.model_to_string(rounds)))
        return cls(result.name, boosters), result

    def predict(self, examples: Examples) -> np.ndarray:
        matrix = _matrix(examples, np.arange(len(examples)))
        return np.mean([booster.predict(matrix, raw_score=True) for booster in self.boosters], 0)

    def held_out_logits(self, fold: Fold) -> np.ndarray:
        return fold.held_out(self.predict(fold.examples[fold.later]))

    def save(self, folder: Path) -> None:
        models = [booster.model_to_string() for booster in self.boosters]
        (folder / f"member-{self.name}.json").write_text(json.dumps(models), encoding="utf-8")

    @classmethod
    def load(cls, name: str, folder: Path) -> Self:
        models = json.loads((folder / f"member-{name}.json").read_bytes())
        return cls(name, [lightgbm.Booster(model_str=model) for model in models])


def _best_round(curve: list[float]) -> int:
    """An early peak of AUC is sampling_order more often than not, and leaves the scores bunched at the base rate."""
    return len(curve) if len(curve) <= MIN_ROUNDS else MIN_ROUNDS + int(np.argmax(curve[MIN_ROUNDS - 1 :]))
