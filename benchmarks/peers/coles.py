"""User vectors from pytorch-lifestream's CoLES, as LightGBM's input."""

import logging
import time
import warnings
from functools import partial

import numpy as np
import polars as pl
import pytorch_lightning as lightning
import torch
from counts import all_counts, idle_seconds, item_counts
from ptls.data_load.datasets import MemoryMapDataset
from ptls.data_load.utils import collate_feature_dict
from ptls.frames import PtlsDataModule
from ptls.frames.coles import ColesDataset, CoLESModule
from ptls.frames.coles.split_strategy import SampleSlices
from ptls.nn import RnnSeqEncoder, TrxEncoder
from task import DAY, Figures, Task, report
from trees import boosted_auc

WIDTH = 128
MAX_EVENTS = 100
MAX_ITEMS = 5000
STEPS = 400
USERS_A_STEP = 64
SLICES_A_USER = 5
HISTORIES_AT_ONCE = 512
RARE_ITEM = 1  # 0 is padding


class Coles:
    """Everything is fitted on the events before the first test row."""

    def __init__(self, task: Task, seed: int) -> None:
        lightning.seed_everything(seed, verbose=False)
        self.task = task
        self.cutoff = task.rows.filter(split="test")["second"].min()
        items = task.events.filter(pl.col("second") < self.cutoff).group_by("item").len()
        frequent = items.sort("len", "item", descending=True)["item"][:MAX_ITEMS]
        codes = task.events.select(
            pl.col("item").replace_strict(frequent, np.arange(len(frequent)) + RARE_ITEM + 1, default=RARE_ITEM),
            "action",
            *[pl.col("category") + 1] * task.has_category,
            weekday=pl.col("ts").dt.weekday(),
            hour=pl.col("ts").dt.hour() + 1,
        ).cast(pl.Int64)
        pause = pl.col("second").diff().over("user").fill_null(0) / DAY
        numbers = task.events.select(event_time="second", pause=pause.log1p().cast(pl.Float32))
        self.fields = {column.name: torch.tensor(column.to_numpy()) for column in codes.hstack(numbers)}
        tables = {column.name: {"in": column.max() + 2, "out": 32 if column.name == "item" else 8} for column in codes}
        events = TrxEncoder(embeddings=tables, numeric_values={"pause": "identity"})
        self.encoder = RnnSeqEncoder(events, hidden_size=WIDTH, type="gru")

    def _sequences(self, histories: np.ndarray) -> list[dict[str, torch.Tensor]]:
        return [{name: field[first:stop] for name, field in self.fields.items()} for first, stop in histories.tolist()]

    def pretrain(self) -> None:
        histories = self.task.histories(np.unique(self.task.events["user"]), self.cutoff)
        histories = histories[np.diff(histories)[:, 0] >= 3]
        shortest_slice = int(np.clip(np.median(np.diff(histories)) // 4, 1, 15))
        slices = SampleSlices(SLICES_A_USER, cnt_min=shortest_slice, cnt_max=MAX_EVENTS)
        corpus = ColesDataset(MemoryMapDataset(self._sequences(histories)), slices)
        module = CoLESModule(
            self.encoder,
            optimizer_partial=partial(torch.optim.Adam, lr=0.004),
            lr_scheduler_partial=partial(torch.optim.lr_scheduler.StepLR, step_size=10, gamma=0.9),
        )
        trainer = lightning.Trainer(accelerator="cpu", max_steps=STEPS, barebones=True)
        trainer.fit(module, PtlsDataModule(corpus, train_batch_size=USERS_A_STEP, train_num_workers=0))

    @torch.inference_mode()
    def embed(self, histories: np.ndarray) -> np.ndarray:
        """Zeros for an empty history."""
        self.encoder.eval()
        vectors = np.zeros((len(histories), WIDTH), np.float32)
        filled = np.flatnonzero(np.diff(histories))
        for first in range(0, len(filled), HISTORIES_AT_ONCE):
            part = filled[first : first + HISTORIES_AT_ONCE]
            vectors[part] = self.encoder(collate_feature_dict(self._sequences(histories[part]))).numpy()
        return vectors


def quality(task: Task, seed: int) -> Figures:
    start = time.perf_counter()
    model = Coles(task, seed)
    model.pretrain()
    pretrained = time.perf_counter()
    distinct, place = np.unique(task.row_histories(MAX_EVENTS), axis=0, return_inverse=True)
    vectors = model.embed(distinct)[place]
    with_counts = boosted_auc(task, np.hstack([vectors, all_counts(task)]), seed)
    timings = {"pretraining_seconds": pretrained - start, "with_counts_seconds": time.perf_counter() - start}
    # The vector ends at the last event, so even alone it is told how long ago that was.
    alone = boosted_auc(task, np.hstack([vectors, idle_seconds(task), item_counts(task)]), seed)
    return {"CoLES alone": alone, "CoLES + counts": with_counts, **timings}


def vectors(task: Task, seed: int) -> Figures:
    """Writes one for each row. A vector ends at the last event, so it gets the ages of that and of the first."""
    model = Coles(task, seed)
    model.pretrain()
    first, stop = task.histories(task.rows["user"].to_numpy(), task.rows["second"].to_numpy()).T
    days = (task.rows["second"].to_numpy() - task.events["second"].to_numpy()[[first, stop - 1]]) / DAY
    ages = np.vstack([np.log(days + 0.1), np.log1p(days / 14)]).T
    np.save(task.folder / "vectors.npy", np.hstack([model.embed(task.row_histories(MAX_EVENTS)), ages]))
    return {}


def speed(task: Task, seed: int) -> Figures:
    """Embeds every user from events that are already sorted and coded. Untrained weights cost the same."""
    model = Coles(task, seed)
    events = task.events
    histories = task.histories(np.unique(events["user"]), events["second"].max() + 1, MAX_EVENTS)
    model.embed(histories[:HISTORIES_AT_ONCE])
    start = time.perf_counter()
    model.embed(histories)
    return {"users_per_second": len(histories) / (time.perf_counter() - start)}


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", module="pytorch_lightning")
    report(quality, vectors, speed)
