"""Fits the members that read point-in-time counts alone: boosted trees and, for an amount, a linear model."""

from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.scoring.linear import LINEAR, fit_linear
from ugl.scoring.members import Fitted
from ugl.scoring.training_set import TrainingSet
from ugl.scoring.trees import fit_forest


def baselines(data: Dataset, config: Config, examples: Path, out: Path) -> None:
    rows = TrainingSet(data, examples)
    fit_forest("trees", rows.labelled, rows, config, Fitted(out / "trees"))
    if forecast := rows.forecast:
        fit_forest("forecast", forecast, rows, config, Fitted(out / "forecast"))
    if data.task.definition.is_amount and LINEAR in config.scorer.members:
        fit_linear(rows, Fitted(out / LINEAR))
