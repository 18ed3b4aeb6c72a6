"""Labelled rows in batches, as the networks take them."""

import math
from typing import Any

import numpy as np

from ugl.encoding.batch import TokenBatch
from ugl.encoding.vocabulary import CodedLog
from ugl.features.examples import Examples
from ugl.models.adfm import Adfm
from ugl.models.devices import device_of, to_device
from ugl.models.ranker import Network, RowInput
from ugl.scoring.behaviours import adfm_input

MAX_ROWS_A_HISTORY = 4


class Batches:
    """Shuffles histories, not rows: a slate's rows travel together, and their history is encoded once."""

    def __init__(self, history: np.ndarray, histories_a_batch: int, seed: int) -> None:
        self.history = history
        self.seed = seed
        rows = histories_a_batch * min(len(history) / (history.max() + 1), MAX_ROWS_A_HISTORY)
        self.an_epoch = math.ceil(len(history) / rows)
        self._latest: dict[int, list[np.ndarray]] = {}

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        key = np.random.default_rng([self.seed, epoch, 1]).permutation(self.history.max() + 1)[self.history]
        return np.array_split(np.argsort(key, kind="stable"), self.an_epoch)

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, self.an_epoch)
        if epoch not in self._latest:
            self._latest = {epoch: self._shuffled(epoch)}
        return self._latest[epoch][batch]


def network_input(
    network: Network, coded: CodedLog, examples: Examples, rng: np.random.Generator | None = None
) -> tuple[RowInput, Any]:
    """A network's arguments. `rng` is given in training."""
    device = device_of(network)
    histories, place = examples.rows.distinct_histories()
    item = None if examples.rows.item is None else to_device(coded.candidate[examples.rows.item], device)
    numbers, categories, history = (
        to_device(array, device) for array in (examples.numbers, examples.categories, place)
    )
    rows = RowInput(numbers, categories, history, item)
    if isinstance(network, Adfm):
        return rows, adfm_input(coded, examples.rows, network.config, device)
    batch = TokenBatch.of(coded, histories)
    return rows, (batch.with_item_dropout(coded.vocabulary.unknown_item, rng) if rng else batch).on(device)
