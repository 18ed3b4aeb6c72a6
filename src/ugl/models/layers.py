"""Pieces that the networks share."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from ugl.lifecycle.features import Examples


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: np.ndarray, beside: nn.Module) -> Tensor:
    return torch.as_tensor(array, device=next(beside.parameters()).device)


def pick(values: Tensor, index: np.ndarray) -> Tensor:
    """`values[index]`, with a backward pass that sums in a fixed order."""
    flat = torch.as_tensor(index.reshape(-1), device=values.device)
    return values.index_select(0, flat).unflatten(0, index.shape)


def sum_by(values: Tensor, group: np.ndarray, groups: int) -> Tensor:
    return values.new_zeros(groups, values.shape[1]).index_add(0, torch.as_tensor(group, device=values.device), values)


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU(), nn.Dropout(dropout))]
    return nn.Sequential(*layers[:-2])


class Table(nn.Module):
    """Embeddings, summed over the last axis of the codes. Code 0 fills a field that does not apply."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size, width) * 0.05)

    def forward(self, codes: np.ndarray) -> Tensor:
        flat = tensor(codes.reshape(-1, codes.shape[-1]), self)
        summed = nn.functional.embedding_bag(flat, self.weight, mode="sum")
        return summed.unflatten(0, codes.shape[:-1])


class Scales(nn.Module):
    """Embeds numbers in [0, 1] piecewise linearly: as flexible as buckets, but neighbours share what they learn."""

    def __init__(self, fields: int, width: int, bins: int = 12) -> None:
        super().__init__()
        self.bins, self.linear = bins, nn.Linear(fields * bins, width, bias=False)

    def forward(self, numbers: np.ndarray) -> Tensor:
        scaled = tensor(numbers.astype(np.float32, copy=False), self)[..., None] * self.bins
        return self.linear((scaled - torch.arange(self.bins, device=scaled.device)).clamp_(0, 1).flatten(-2))


class Tabular(nn.Module):
    """Embeds a row's counts and extra columns."""

    unit: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, numbers: int, category_sizes: list[int], width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * numbers + 1, width)
        self.first_category = np.cumsum([1, *category_sizes])
        self.categories = Table(self.first_category[-1], width)
        for name in ("unit", "mean", "spread"):
            self.register_buffer(name, torch.ones(numbers))

    def _compressed(self, numbers: Tensor) -> Tensor:
        return numbers.sign() * (numbers.abs() / self.unit).log1p()

    def calibrate(self, numbers: np.ndarray) -> None:
        """Fit the scaling to the training rows."""
        sample = tensor(numbers[:: len(numbers) // 20_000 + 1], self)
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
