"""The scorer's boosted trees: one forest on the labels, and one on outcomes that the log supplies."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import lightgbm
import numpy as np

from ugl.config import Config
from ugl.features.examples import Examples
from ugl.features.matrix import FeatureSpec
from ugl.schema.results import ModelResult
from ugl.schema.time import DAY
from ugl.scoring.members import Fitted, recency_weights
from ugl.scoring.staleness import POPULARITY_DAYS, popularity_lasts
from ugl.scoring.state import without_ranges
from ugl.scoring.training_set import Supervised, TrainingSet

if TYPE_CHECKING:  # it loads torch, which the trees do not need
    from ugl.scoring.encoded import Encoded

SHARED = {
    "feature_fraction": 0.3, "bagging_fraction": 0.7, "bagging_freq": 1,
    "lambda_l2": 10, "max_bin": 63, "cat_smooth": 50, "max_cat_threshold": 16,
    "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip
# Averaging two kinds of tree is steadier than choosing one on a small validation set.
SHAPES: dict[str, dict[str, dict[str, Any]]] = {
    "trees": {"random": {"extra_trees": True, "num_leaves": 31}, "greedy": {"num_leaves": 8}},
    "forecast": {"random": {"extra_trees": True, "num_leaves": 31, "bagging_fraction": 0.5}},
}
# The forecast has rows to spare, so larger steps cost it nothing.
PACE = {"trees": 1, "forecast": 2}
PATIENCE = 60
MIN_ROUNDS = 50
REFIT_ROUNDS = 1.15  # times those of the first fit, which had fewer rows
CURVE_POINTS = 8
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


@dataclass(frozen=True)
class Forest:
    name: str  # "trees" or "forecast"
    boosters: list[lightgbm.Booster]

    def logits(self, encoded: Encoded) -> np.ndarray:
        return self.predict(encoded.examples)

    def predict(self, examples: Examples) -> np.ndarray:
        return _logits(self.boosters, _matrix(examples, np.arange(len(examples))))

    def contributions(self, encoded: Encoded) -> np.ndarray:
        matrix = _matrix(encoded.examples, np.arange(len(encoded.examples)))
        return np.mean([booster.predict(matrix, pred_contrib=True) for booster in self.boosters], 0)[:, :-1]

    def save(self, folder: Path) -> None:
        models = [without_ranges(booster.model_to_string()) for booster in self.boosters]
        (folder / f"member-{self.name}.json").write_text(json.dumps(models), encoding="utf-8")

    @classmethod
    def load(cls, name: str, folder: Path) -> Self:
        models = json.loads((folder / f"member-{name}.json").read_bytes())
        return cls(name, [lightgbm.Booster(model_str=model) for model in models])


def fit_forest(name: str, source: Supervised, rows: TrainingSet, config: Config, out: Fitted) -> None:
    """Fitted on `source`, for as many rounds as the labelled validation rows choose."""
    result = ModelResult(name=name, role="baseline")
    valid_matrix = _matrix(rows.labelled.examples, rows.valid)
    shared = _parameters(name, len(source.first), config) | rows.target.trees
    first = _binned(source, source.first, shared, rows.spec)
    valid = first.create_valid(valid_matrix, rows.y[rows.valid].clip(0), params=shared)
    boosters = []
    for shape, params in SHAPES[name].items():
        booster, curve = _stopped_early(shared | params, first, valid, -(-config.trees.max_rounds // PACE[name]))
        boosters.append(booster)
        result.chosen[shape] = _best_round(curve)
    valid_logits = _logits(boosters, valid_matrix)
    quality = partial(rows.target.quality, rows.y[rows.valid])
    result.curves[f"valid_{rows.target.metric}"] = _curve(boosters, valid_matrix, quality)
    if name == "trees":
        lasts = popularity_lasts(rows.folder, source.examples, rows.y, Forest(name, boosters).predict, rows.target)
        result.chosen |= {} if lasts is None else {POPULARITY_DAYS: lasts / DAY}
    del first, valid, valid_matrix  # the refit needs their memory

    shared = _parameters(name, len(source.final), config) | rows.target.trees
    final = _binned(source, source.final, shared, rows.spec)
    boosters = [
        lightgbm.train(shared | params, final, round(REFIT_ROUNDS * result.chosen[shape]))
        for shape, params in SHAPES[name].items()
    ]
    test_logits = _logits(boosters, _matrix(rows.labelled.examples, rows.test))
    out.write(rows, result, valid_logits, test_logits, Forest(name, boosters))


def _parameters(name: str, rows: int, config: Config) -> dict[str, Any]:
    params = SHARED | {"seed": config.seed, "learning_rate": PACE[name] * config.trees.learning_rate}
    params["min_data_in_leaf"] = int(np.clip(rows**0.5 / 3, 5, 200))
    if rows > MANY_ROWS:
        params["bin_construct_sample_cnt"] = 50_000  # LightGBM's own sample would take another gigabyte
    return params


def _binned(source: Supervised, which: np.ndarray, params: dict[str, Any], spec: FeatureSpec) -> lightgbm.Dataset:
    categorical = list(range(source.examples.categories.shape[1]))
    matrix = _matrix(source.examples, which)
    weights = recency_weights(source.examples.rows.ts[which])
    # LightGBM refuses JSON's punctuation, and names that are alike.
    plain = (re.sub(r"[^\w/.=-]", "_", name)[:80] for name in (*spec.category_names, *source.examples.names))
    names = [f"{name}#{place}" for place, name in enumerate(plain)]
    labels = source.y[which].clip(0)
    return lightgbm.Dataset(
        matrix, labels, weight=weights, feature_name=names, categorical_feature=categorical, params=params
    )


def _stopped_early(
    params: dict[str, Any], rows: lightgbm.Dataset, valid: lightgbm.Dataset, max_rounds: int
) -> tuple[lightgbm.Booster, list[float]]:
    """The booster at its best round, and how good every round was on the validation rows."""
    booster = lightgbm.Booster(params, rows)
    booster.add_valid(valid, "valid")
    curve: list[float] = []
    while len(curve) < min(max_rounds, _best_round(curve) + PATIENCE):
        booster.update()
        value, is_higher_better = booster.eval_valid()[0][2:4]
        curve.append(value if is_higher_better else -value)
    return lightgbm.Booster(model_str=booster.model_to_string(_best_round(curve))), curve


def _logits(boosters: list[lightgbm.Booster], matrix: np.ndarray) -> np.ndarray:
    return np.mean([booster.predict(matrix, raw_score=True) for booster in boosters], 0)


def _curve(
    boosters: list[lightgbm.Booster], matrix: np.ndarray, quality: Callable[[np.ndarray], float]
) -> list[tuple[int, float]]:
    """The quality of their mean, by round, so that it ends at the figure that is reported."""
    last = max(booster.current_iteration() for booster in boosters)
    total = np.zeros(len(matrix))
    curve = []
    for first, end in pairwise(np.unique(np.linspace(0, last, CURVE_POINTS + 1, dtype=int)).tolist()):
        for booster in boosters:
            if first < booster.current_iteration():
                total += booster.predict(matrix, first, end - first, raw_score=True)
        curve.append((end, quality(total)))
    return curve


def _best_round(curve: list[float]) -> int:
    """An early peak of AUC is luck more often than not, and leaves the scores bunched at the base rate."""
    return len(curve) if len(curve) <= MIN_ROUNDS else MIN_ROUNDS + int(np.argmax(curve[MIN_ROUNDS - 1 :]))
