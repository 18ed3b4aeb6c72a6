"""The default scorer beside its peers, with all labels and with those of a tenth of the users."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from experiments import Figures, ingested, main, test_auc
from peer_runner import run_peer

from ugl.config import Config
from ugl.steps.adfm import adfm
from ugl.steps.baselines import baselines
from ugl.steps.finetune import finetune
from ugl.steps.pretrain import pretrain
from ugl.steps.scorer import scorer
from ugl.training.fold import SCORES, TEST, split_codes

FEW = 0.1


def ugl(task: Path, seed: int, scratch: Path) -> Figures:
    """The fitting stages of `ugl run`, with the default config."""
    config = Config(seed=seed)
    data, candidates = ingested(task, config, scratch / "dataset"), [scratch / name for name in config.candidates]
    for name, out in zip(config.candidates, candidates, strict=True):
        pretrain(data.folder, config, name, out / "pretrained")
        finetune(data.folder, config, out / "pretrained", out)
    baselines(data.folder, config, scratch / "trees")
    adfm(data.folder, config, candidates, scratch / "adfm")
    scorer(data.folder, config, [*candidates, scratch / "trees", scratch / "adfm"], scratch / "scorer")
    rows = {"ugl": ("scorer", "score"), "ugl without pretraining": ("scorer", "without_pretraining")}
    rows |= {f"{name}, not refitted": (name, "score") for name in ("trees", *config.candidates, "adfm")}
    return {
        row: test_auc(data, pq.read_table(scratch / folder / SCORES)[column].to_numpy())
        for row, (folder, column) in rows.items()
        if (scratch / folder / SCORES).exists()
    }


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
    return peers(reduced, seed, scratch, ("trees",)) | ugl(reduced, seed, scratch)


if __name__ == "__main__":
    main(__doc__, {"ugl": ugl, "peers": peers, "few-labels": few_labels})
