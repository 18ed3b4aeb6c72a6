"""Pieces that the networks share."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from ugl.features.matrix import Examples
from ugl.models.devices import moved, tensor
from ugl.models.embeddings import EmbeddingSum


def pick(values: Tensor, index: np.ndarray) -> Tensor:
    """`values[index]`, with a backward pass that sums in a fixed order."""
    return values.index_select(0, moved(index, values.device))


def sum_by(values: Tensor, group: np.ndarray, groups: int) -> Tensor:
    return values.new_zeros(groups, values.shape[1]).index_add_(0, moved(group, values.device), values)


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU(), nn.Dropout(dropout))]
    return nn.Sequential(*layers[:-2])


class Tabular(nn.Module):
    """Embeds a row's counts and extra columns."""

    unit: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, numbers: int, category_sizes: list[int], width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * numbers + 1, width)
        self.first_category = np.cumsum([1, *category_sizes])
        self.categories = EmbeddingSum(self.first_category[-1], width)
        for name in ("unit", "mean", "spread"):
            self.register_buffer(name, torch.ones(numbers))

    def _compressed(self, numbers: Tensor) -> Tensor:
        return numbers.sign() * (numbers.abs() / self.unit).log1p()

    def calibrate(self, numbers: np.ndarray) -> None:
        """Fit the scaling to a sample of the training rows."""
        sample = tensor(numbers, self)
        self.unit = (
            (sample.abs().masked_fill(sample == 0, torch.nan).nanmedian(0).values / 2).nan_to_num(1).clamp(1e-12)
        )
        values = self._compressed(sample)
        self.mean = values.nanmean(0).nan_to_num()
        self.spread = (values - self.mean).square().nanmean(0).sqrt().nan_to_num().clamp(1e-3)

    def forward(self, examples: Examples) -> Tensor:
        numbers = tensor(examples.numbers, self)
        standard = ((self._compressed(numbers) - self.mean) / self.spread).nan_to_num().clamp(-5, 5)
        hidden = self.linear(torch.cat([standard, numbers.isnan(), numbers.new_ones(len(numbers), 1)], 1))
        return (
            hidden + self.categories(examples.categories + self.first_category[:-1])
            if examples.categories.size
            else hidden
        )
