"""Counts + LightGBM."""

import time

import lightgbm
import numpy as np
from counts import all_counts
from task import Figures, Task, report

LEAVES = (4, 15, 63)
MAX_ROUNDS = 1000
PATIENCE = 50
SETTINGS = {
    "objective": "binary",
    "metric": "auc",
    "learning_rate": 0.05,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.6,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 5,
    "verbose": -1,
}


def boosted_auc(task: Task, features: np.ndarray, seed: int) -> float:
    """Test AUC. Validation rows choose the trees' size and number, and then join the training rows."""

    def dataset(*splits: str) -> lightgbm.Dataset:
        return lightgbm.Dataset(features[task.within(*splits)], task.labels[task.within(*splits)])

    train = dataset("train")
    valid = dataset("valid")

    def trial(leaves: int) -> lightgbm.Booster:
        settings = SETTINGS | {"num_leaves": leaves, "seed": seed}
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        return lightgbm.train(settings, train, MAX_ROUNDS, [valid], ["valid"], callbacks=[stopping])

    best = max(map(trial, LEAVES), key=lambda model: model.best_score["valid"]["auc"])
    settings = SETTINGS | {"num_leaves": best.params["num_leaves"], "seed": seed}
    final = lightgbm.train(settings, dataset("train", "valid"), best.best_iteration)
    return task.auc("test", final.predict(features[task.within("test")]))


def quality(task: Task, seed: int) -> Figures:
    start = time.perf_counter()
    auc = boosted_auc(task, all_counts(task), seed)
    return {"counts + LightGBM": auc, "total_seconds": time.perf_counter() - start}


if __name__ == "__main__":
    report(quality)
