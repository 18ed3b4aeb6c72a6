"""Networks that score labelled rows: what they have in common, and the fine-tuned encoder."""

import numpy as np
import torch
from torch import Tensor, nn

from ugl.features.matrix import Examples
from ugl.models.batch import TokenBatch
from ugl.models.devices import in_batches
from ugl.models.encoder import Encoder
from ugl.models.layers import Tabular, mlp, pick
from ugl.models.vocabulary import CodedLog

log_loss = nn.functional.binary_cross_entropy_with_logits


class Network(nn.Module):
    """`forward(coded, examples)` gives logits, to which `prior` is added."""

    prior: Tensor

    def __init__(self, numbers: int, category_sizes: list[int], width: int) -> None:
        super().__init__()
        self.tabular = Tabular(numbers, category_sizes, width)
        self.register_buffer("prior", torch.zeros(()))

    def calibrate(self, numbers: np.ndarray, y: np.ndarray) -> None:
        self.tabular.calibrate(numbers)
        self.prior.fill_(np.log((y.sum() + 1) / (len(y) - y.sum() + 1)))

    def steps_for(self, updates: int) -> int:
        """How many steps give the part that scores so many updates."""
        return updates

    def trained_at(self, step: int) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def loss(self, coded: CodedLog, examples: Examples, y: Tensor, step: int, rng: np.random.Generator) -> Tensor:
        raise NotImplementedError

    def predict(self, coded: CodedLog, examples: Examples, which: np.ndarray | None = None) -> np.ndarray:
        self.eval()
        rows = np.arange(len(examples)) if which is None else which
        # In the order of histories, so that rows which share a history share its encoding.
        order = np.argsort(examples.rows[rows].distinct_histories()[1], kind="stable")
        logits = np.empty(len(rows), np.float32)
        if len(rows):
            logits[order] = in_batches(lambda part: self(coded, examples[rows[order[part]]]), len(rows), 512)
        return logits


class Ranker(Network):
    """The encoder under a head that also sees the row's item, counts and extra columns."""

    def __init__(self, encoder: Encoder, numbers: int, category_sizes: list[int], frozen: bool) -> None:
        super().__init__(numbers, category_sizes, 128)
        self.encoder = encoder.requires_grad_(not frozen)
        self.match = nn.Linear(3 * encoder.width, 128)
        self.head = nn.Sequential(nn.SiLU(), nn.Dropout(0.1), mlp(128, 64, 1))
        self.history_head = nn.Sequential(nn.SiLU(), nn.Linear(128, 1))

    def _history(self, coded: CodedLog, examples: Examples, rng: np.random.Generator | None = None) -> Tensor:
        histories, place = examples.rows.distinct_histories()
        batch = TokenBatch.of(coded, histories)
        user = pick(
            self.encoder(batch.with_item_dropout(coded.vocabulary.unknown_item, rng) if rng else batch).users, place
        )
        item = user * 0 if examples.rows.item is None else self.encoder.table(coded.candidate[examples.rows.item], 4)
        return self.match(torch.cat([user, item, user * item], 1))

    def forward(self, coded: CodedLog, examples: Examples) -> Tensor:
        return self.head(self._history(coded, examples) + self.tabular(examples))[:, 0] + self.prior

    def loss(self, coded: CodedLog, examples: Examples, y: Tensor, step: int, rng: np.random.Generator) -> Tensor:
        history = self._history(coded, examples, rng)
        # The history must also predict alone, or the counts would leave the encoder nothing to learn.
        logits = self.head(history + self.tabular(examples)), self.history_head(history)
        return log_loss(logits[0][:, 0] + self.prior, y) + 0.3 * log_loss(logits[1][:, 0] + self.prior, y)
