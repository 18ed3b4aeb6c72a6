"""The default scorer beside its peers, with all labels and with those of a tenth of the users."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from experiments import Figures, main
from one_process import task_files
from peer_runner import run_peer

import ugl
from ugl.data.tasks.splits import TEST, split_codes

FEW = 0.1


def default_run(task: Path, seed: int, scratch: Path) -> Figures:
    os.environ["UGL_HOME"] = str(scratch / "home")
    start = time.perf_counter()
    result = ugl.run(**task_files(task), config={"seed": seed})
    models = (result.scorer, *result.models, *result.candidates)
    aucs = {"the winner" if m.name == result.winner else m.name: m.test_auc for m in models if m.test_auc}
    return aucs | {"minutes": (time.perf_counter() - start) / 60}


def added_task(task: Path, seed: int, scratch: Path) -> Figures:
    """A whole run, and then its labels as a second task on the encoder that it registered."""
    whole = default_run(task, seed, scratch)
    start = time.perf_counter()
    added = ugl.run(**task_files(task), config={"seed": seed}, task="added", encoder="champion").scorer
    minutes = (time.perf_counter() - start) / 60
    return whole | {"added task": added.test_auc, "added task: share of the time": minutes / whole["minutes"]}


def peers(task: Path, seed: int, scratch: Path, names: tuple[str, ...] = ("trees", "coles", "din")) -> Figures:
    figures = {row: value for name in names for row, value in run_peer(name, task, seed).items()}
    return {row: value for row, value in figures.items() if not row.endswith(("_seconds", "_per_second"))}


def few_labels(task: Path, seed: int, scratch: Path) -> Figures:
    """Every event and test row is kept, and both sides get the same labels."""
    reduced = Path(shutil.copytree(task, scratch / "task", copy_function=shutil.copyfile))
    reduced.chmod(0o700)
    labels = pq.read_table(task / "labels.parquet")
    user = np.unique(labels["user_id"].to_numpy(), return_inverse=True)[1]
    kept = np.random.default_rng(seed).random(user.max() + 1)[user] < FEW
    pq.write_table(labels.filter(kept | (split_codes(labels) == TEST)), reduced / "labels.parquet")
    return peers(reduced, seed, scratch, ("trees",)) | default_run(reduced, seed, scratch)


if __name__ == "__main__":
    main(__doc__, {"ugl": default_run, "added-task": added_task, "peers": peers, "few-labels": few_labels})
