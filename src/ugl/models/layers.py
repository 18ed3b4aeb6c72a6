"""Pieces that the networks share."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn


def mlp(*widths: int, dropout: float = 0.0) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU(), nn.Dropout(dropout))]
    return nn.Sequential(*layers[:-2])


def gather_rows(values: Tensor, index: Tensor) -> Tensor:
    """`values[index]`, with a backward pass that is faster and sums in a fixed order."""
    return values.index_select(0, index.flatten()).view(*index.shape, *values.shape[1:])


class Segments(NamedTuple):
    """How a flat run of rows falls into sequences, each of which is in one piece."""

    owner: Tensor  # [rows]: the sequence of each row, ascending
    lengths: Tensor  # [sequences]
    longest: int

    @classmethod
    def of(cls, owner: Tensor, sequences: int) -> Segments:
        lengths = torch.bincount(owner, minlength=sequences)
        return cls(owner, lengths, int(lengths.max()))

    @property
    def starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    @property
    def position(self) -> Tensor:
        """[rows]: each row's place in its sequence."""
        return torch.arange(len(self.owner), device=self.owner.device) - self.starts[self.owner]

    @property
    def mask(self) -> Tensor:
        """[sequences, longest]: false where `pad` fills."""
        return torch.arange(self.longest, device=self.owner.device) < self.lengths[:, None]

    def subset(self, rows: Tensor) -> Segments:
        return Segments.of(self.owner[rows], len(self.lengths))

    def pad(self, flat: Tensor) -> Tensor:
        """[rows, ...] to [sequences, longest, ...], filled with zeros."""
        padded = flat.new_zeros(len(self.lengths) * self.longest, *flat.shape[1:])
        padded.index_copy_(0, self.owner * self.longest + self.position, flat)
        return padded.view(len(self.lengths), self.longest, *flat.shape[1:])

    def unpad(self, padded: Tensor) -> Tensor:
        return gather_rows(padded.flatten(0, 1), self.owner * self.longest + self.position)

    def sum(self, flat: Tensor) -> Tensor:
        """[rows, width] to [sequences, width]."""
        return flat.new_zeros(len(self.lengths), flat.shape[1]).index_add_(0, self.owner, flat)

    def mean(self, flat: Tensor) -> Tensor:
        return self.sum(flat) / self.lengths.clamp(1)[:, None]


class EmbeddingSum(nn.Module):
    """Embeddings, summed over the last axis of the codes. Code 0 fills a field that does not apply."""

    def __init__(self, size: int, width: int, gain: float = 1) -> None:
        """Adam moves each weight by about the learning rate, so a `gain` makes a table learn that much faster."""
        super().__init__()
        self.gain = gain
        self.weight = nn.Parameter(torch.randn(size, width) * 0.05)

    def forward(self, codes: Tensor) -> Tensor:
        return self.gain * gather_rows(self.weight, codes).sum(-2)


class PiecewiseLinear(nn.Module):
    """Embeds numbers in [0, 1]: as flexible as buckets, but neighbours share what they learn."""

    def __init__(self, fields: int, width: int, bins: int = 12) -> None:
        super().__init__()
        self.bins = bins
        self.linear = nn.Linear(fields * bins, width, bias=False)

    def forward(self, numbers: Tensor) -> Tensor:
        filled = (numbers[..., None] * self.bins - torch.arange(self.bins, device=numbers.device)).clamp(0, 1)
        return self.linear(filled.flatten(-2))


class Scaler(nn.Module):
    """Brings numbers of any scale, with long tails and gaps, to mean 0 and spread 1."""

    unit: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, numbers: int) -> None:
        super().__init__()
        for name in ("unit", "mean", "spread"):
            self.register_buffer(name, torch.ones(numbers))

    def _compressed(self, numbers: Tensor) -> Tensor:
        return numbers.sign() * (numbers.abs() / self.unit).log1p()

    def calibrate(self, sample: Tensor) -> None:
        """Fit the scaling to a sample of the training rows."""
        typical = sample.abs().masked_fill(sample == 0, torch.nan).nanmedian(0).values
        self.unit = (typical / 2).nan_to_num(1).clamp(1e-12)
        values = self._compressed(sample)
        self.mean = values.nanmean(0).nan_to_num()
        self.spread = (values - self.mean).square().nanmean(0).sqrt().nan_to_num().clamp(1e-3)

    def standard(self, numbers: Tensor) -> Tensor:
        return ((self._compressed(numbers) - self.mean) / self.spread).nan_to_num().clamp(-5, 5)


class Tabular(Scaler):
    """Embeds a row's numbers and its categories."""

    first_code: Tensor

    def __init__(self, numbers: int, category_sizes: list[int], width: int) -> None:
        super().__init__(numbers)
        self.linear = nn.Linear(2 * numbers + 1, width)
        self.categories = EmbeddingSum(1 + sum(category_sizes), width)
        self.register_buffer("first_code", torch.tensor([1, *category_sizes]).cumsum(0)[:-1], persistent=False)

    def forward(self, numbers: Tensor, categories: Tensor | None = None) -> Tensor:
        inputs = [self.standard(numbers), numbers.isnan(), numbers.new_ones(len(numbers), 1)]
        hidden = self.linear(torch.cat(inputs, 1))
        if categories is None or not categories.numel():
            return hidden
        return hidden + self.categories(categories + self.first_code)
