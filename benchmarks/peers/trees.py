"""Counts + LightGBM."""

import time

import lightgbm
import numpy as np
import polars as pl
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


def _boosted(task: Task, features: np.ndarray, labels: np.ndarray, settings: dict, direction: int) -> np.ndarray:
    """Test predictions. Validation rows choose the trees' size and number, and then join the training rows."""

    def dataset(*splits: str) -> lightgbm.Dataset:
        return lightgbm.Dataset(features[task.within(*splits)], labels[task.within(*splits)])

    train = dataset("train")
    valid = dataset("valid")

    def trial(leaves: int) -> lightgbm.Booster:
        stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
        return lightgbm.train(
            settings | {"num_leaves": leaves}, train, MAX_ROUNDS, [valid], ["valid"], callbacks=[stopping]
        )

    best = max(map(trial, LEAVES), key=lambda model: direction * model.best_score["valid"][settings["metric"]])
    final = lightgbm.train(
        settings | {"num_leaves": best.params["num_leaves"]}, dataset("train", "valid"), best.best_iteration
    )
    return final.predict(features[task.within("test")])


def boosted_auc(task: Task, features: np.ndarray, seed: int) -> float:
    return task.auc("test", _boosted(task, features, task.labels, SETTINGS | {"seed": seed}, 1))


def quality(task: Task, seed: int) -> Figures:
    start = time.perf_counter()
    auc = boosted_auc(task, all_counts(task), seed)
    return {"counts + LightGBM": auc, "total_seconds": time.perf_counter() - start}


def amounts(task: Task, seed: int) -> Figures:
    """By Tweedie's loss, with sums of the events' `amount` among the features. Saves the test rows' predictions."""
    spent = pl.read_parquet(task.folder / "events.parquet", columns=["user_id", "ts", "amount"]).sort("ts")
    spent = spent.with_columns(pl.col("amount").fill_null(0).cum_sum().over("user_id"))
    rows = pl.read_parquet(task.folder / "labels.parquet", columns=["user_id", "ts"]).with_row_index().sort("ts")

    def total(days_before: int) -> np.ndarray:
        then = rows.with_columns(pl.col("ts") - pl.duration(days=days_before))
        found = then.join_asof(spent, on="ts", by="user_id", allow_exact_matches=False, check_sortedness=False)
        return found.sort("index")["amount"].fill_null(0).to_numpy()

    sums = [total(0), *(total(0) - total(days) for days in (7, 28, 90, 180))]
    features = np.column_stack([all_counts(task), *sums])
    tweedie = SETTINGS | {"objective": "tweedie", "metric": "tweedie", "learning_rate": 0.03, "seed": seed}
    predictions = _boosted(task, features, task.labels.clip(0), tweedie, -1)
    np.savez(
        task.folder / "predictions.npz", **{"spend + LightGBM": predictions, "past spend": sums[0][task.within("test")]}
    )
    return {}


if __name__ == "__main__":
    report(quality, amounts)
