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
    return {m.name: m.test_auc for m in models if m.test_auc} | {"minutes": (time.perf_counter() - start) / 60}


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
    main(__doc__, {"ugl": default_run, "peers": peers, "few-labels": few_labels})
