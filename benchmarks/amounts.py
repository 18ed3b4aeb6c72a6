"""The normalised Gini and the predicted total of a task of amounts, whose events have a column `amount`."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from experiments import Figures, main
from one_process import task_files
from peer_runner import run_peer

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.metrics import gini, total_ratio
from ugl.pipelines.in_process import FITTING, run_in_process
from ugl.scoring.members import Fitted


def figures(name: str, y: np.ndarray, scores: np.ndarray) -> Figures:
    return {f"{name}, Gini": gini(y, scores) or np.nan, f"{name}, total": total_ratio(y, scores) or np.nan}


def ugl_amounts(task: Path, seed: int, scratch: Path) -> Figures:
    outputs = run_in_process(scratch, Config(seed=seed), task_files(task), FITTING)
    labels = Dataset(outputs / "ingest/dataset").labels
    is_test = pc.equal(labels["split"], "test").to_numpy()
    return figures(
        "ugl", labels["label"].to_numpy()[is_test], Fitted(outputs / "scorer/blended/scorer").scores[is_test]
    )


def peers(task: Path, seed: int, scratch: Path) -> Figures:
    for file in task_files(task).values():
        shutil.copyfile(file, scratch / file.name)
    run_peer("trees", scratch, seed, measure="amounts")
    y = pq.read_table(task / "labels.parquet", filters=pc.field("split") == "test")["label"].to_numpy()
    with np.load(scratch / "predictions.npz") as found:
        return {row: value for name in found for row, value in figures(name, y, found[name]).items()}


if __name__ == "__main__":
    main(__doc__, {"amounts": ugl_amounts, "amount-peers": peers}, "test rows")
