"""Networks that score labelled rows: what they have in common, and the fine-tuned encoder."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ugl.models.encoder import Encoder, TokenInput
from ugl.models.layers import Tabular, gather_rows, mlp


class RowInput(NamedTuple):
    """Rows that share a user and a time share a history."""

    numbers: Tensor  # [rows, features]
    categories: Tensor  # [rows, columns]
    history: Tensor  # [rows]
    item: Tensor | None  # [rows, levels]: the embedding rows of the scored item


class Network(nn.Module):
    """`forward(rows, histories)` gives a logit for each row, or the logarithm of an amount."""

    prior: Tensor
    is_amount = False

    def __init__(self, numbers: int, category_sizes: list[int], width: int) -> None:
        super().__init__()
        self.tabular = Tabular(numbers, category_sizes, width)
        self.register_buffer("prior", torch.zeros(()))

    def calibrate(self, numbers: Tensor, y: Tensor) -> None:
        self.tabular.calibrate(numbers)
        self.prior.copy_((y.mean() + 1e-12 if self.is_amount else (y.sum() + 1) / (len(y) - y.sum() + 1)).log())

    def error(self, logits: Tensor, y: Tensor) -> Tensor:
        if not self.is_amount:
            return nn.functional.binary_cross_entropy_with_logits(logits, y)
        root = ((logits.float() - self.prior).clamp(-20, 20) / 2).exp()
        return (y / self.prior.exp() / root + root).mean() / 2  # Tweedie's loss, with a power of 1.5

    def steps_for(self, updates: int) -> int:
        """How many steps give the part that scores so many updates."""
        return updates

    def trained_at(self, step: int) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def loss(self, rows: RowInput, histories: Any, y: Tensor, step: int) -> Tensor:
        raise NotImplementedError


class Ranker(Network):
    """The encoder under a head that also sees the row's item, counts and extra columns."""

    def __init__(self, encoder: Encoder, numbers: int, category_sizes: list[int], frozen: bool) -> None:
        super().__init__(numbers, category_sizes, 128)
        self.encoder = encoder.requires_grad_(not frozen)
        self.match = nn.Linear(3 * encoder.width, 128)
        self.head = nn.Sequential(nn.SiLU(), nn.Dropout(0.1), mlp(128, 64, 1))
        self.history_head = nn.Sequential(nn.SiLU(), nn.Linear(128, 1))

    def _users(self, rows: RowInput, histories: TokenInput) -> Tensor:
        return gather_rows(self.encoder(histories).users, rows.history)

    def _matched(self, rows: RowInput, histories: TokenInput) -> Tensor:
        user = self._users(rows, histories)
        item = torch.zeros_like(user) if rows.item is None else self.encoder.table(rows.item)
        return self.match(torch.cat([user, item, user * item], 1))

    def _logits(self, rows: RowInput, matched: Tensor) -> Tensor:
        return self.head(matched + self.tabular(rows.numbers, rows.categories))[:, 0] + self.prior

    def forward(self, rows: RowInput, histories: TokenInput) -> Tensor:
        return self._logits(rows, self._matched(rows, histories))

    def loss(self, rows: RowInput, histories: TokenInput, y: Tensor, step: int) -> Tensor:
        matched = self._matched(rows, histories)
        # The history must also predict alone, or the counts would leave the encoder nothing to learn.
        alone = self.history_head(matched)[:, 0] + self.prior
        return self.error(self._logits(rows, matched), y) + 0.3 * self.error(alone, y)


class SummaryRanker(Ranker):
    """The rows' last numbers are a frozen summary vector, which joins the Transformer's and so meets the item.

    As plain features beside the counts, its numbers were overfitted.
    """

    vector_mean: Tensor
    vector_spread: Tensor

    def __init__(self, encoder: Encoder, numbers: int, category_sizes: list[int], frozen: bool, width: int) -> None:
        super().__init__(encoder, numbers, category_sizes, frozen)
        self.sizes = [numbers, width]
        self.summary = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, encoder.width, bias=False))
        self.register_buffer("vector_mean", torch.zeros(width))
        self.register_buffer("vector_spread", torch.ones(()))

    def calibrate(self, numbers: Tensor, y: Tensor) -> None:
        features, vectors = numbers.split(self.sizes, 1)
        super().calibrate(features, y)
        self.vector_mean = vectors.mean(0)
        self.vector_spread = (vectors - self.vector_mean).square().mean().sqrt().clamp(1e-3)

    def _users(self, rows: RowInput, histories: TokenInput) -> Tensor:
        _, vectors = rows.numbers.split(self.sizes, 1)
        return super()._users(rows, histories) + self.summary((vectors - self.vector_mean) / self.vector_spread) / 2

    def _logits(self, rows: RowInput, matched: Tensor) -> Tensor:
        features, _ = rows.numbers.split(self.sizes, 1)
        return super()._logits(rows._replace(numbers=features), matched)
