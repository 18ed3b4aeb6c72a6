"""Top-10 lists from implicit's ALS and RecTools' SASRec, in each of their settings."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from pytorch_lightning import Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.models import ImplicitALSWrapperModel, SASRecModel

TOP = 10
HISTORY = 50
SASREC_STEPS = 400
BATCH = 128


def main(folder: Path, seed: int, is_test: bool) -> None:
    seed_everything(seed, verbose=False)
    events = (
        pd.DataFrame(dict(np.load(folder / "events.npz"))).astype({"datetime": "datetime64[ns]"}).assign(weight=1.0)
    )
    users = np.load(folder / "users.npy")
    lists = {}

    def add(name: str, model: ImplicitALSWrapperModel | SASRecModel, data: Dataset) -> None:
        model.fit(data)
        for kind in ("any", "new"):
            found = model.recommend(users, data, TOP, filter_viewed=kind == "new", on_unsupported_targets="ignore")
            wide = found.pivot(index="user_id", columns="rank", values="item_id")
            lists[f"{kind}/{name}"] = wide.reindex(index=users, columns=range(1, TOP + 1)).fillna(-1).to_numpy(int)

    age = (events.datetime.max() - events.datetime) / (events.datetime.max() - events.datetime.min())
    for half_life, factors, alpha in product((0.1, np.inf), (16, 64), (2, 20)):
        pairs = events.assign(weight=0.5 ** (age / half_life)).groupby(["user_id", "item_id"], as_index=False)
        counts = pairs.agg(weight=("weight", "sum"), datetime=("datetime", "max"))
        counts["weight"] = 1 + alpha * np.log1p(counts.weight)
        als = AlternatingLeastSquares(factors, regularization=30, iterations=10, random_state=seed, use_gpu=False)
        add(f"ALS/{half_life}-{factors}-{alpha}", ImplicitALSWrapperModel(als), Dataset.construct(counts))

    quiet = dict.fromkeys(("enable_checkpointing", "enable_progress_bar", "enable_model_summary", "logger"), False)
    sasrec = SASRecModel(
        n_factors=64,
        n_heads=2,
        session_max_len=HISTORY,
        batch_size=BATCH,
        loss="sampled_softmax",
        n_negatives=64,
        lr=0.003,
        get_trainer_func=lambda: Trainer(max_steps=SASREC_STEPS, max_epochs=-1, accelerator="cpu", **quiet),
    )
    if is_test:  # It has one setting, so there is nothing to choose on the window before.
        add("SASRec/", sasrec, Dataset.construct(events))
    np.savez(folder / "lists.npz", **lists)
    print("{}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), is_test=sys.argv[3] == "test")
