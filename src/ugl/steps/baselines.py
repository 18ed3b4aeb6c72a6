"""Fits boosted trees on point-in-time counts: on the labels, and on the log's own outcome if one is like them."""

from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.scoring.members import Fitted
from ugl.scoring.training_set import TrainingSet
from ugl.scoring.trees import fit_forest


def baselines(data: Dataset, config: Config, examples: Path, out: Path) -> None:
    rows = TrainingSet(data, examples)
    fit_forest("trees", rows.labelled, rows, config, Fitted(out / "trees"))
    if forecast := rows.forecast:
        fit_forest("forecast", forecast, rows, config, Fitted(out / "forecast"))
