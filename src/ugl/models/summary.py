"""The network that turns the summary of a whole history into a user vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ugl.config.modelling import SummaryConfig
from ugl.models.layers import Scaler


class SummaryInput(NamedTuple):
    counts: Tensor  # [rows, counts]: how much, how lately and how regularly
    tastes: Tensor  # [rows, tastes]: on which items


class InputScales(Scaler):
    """Each count has a scale of its own. Tastes share one, which keeps the SVD's weak directions weak."""

    taste_mean: Tensor
    taste_spread: Tensor

    def __init__(self, counts: int, tastes: int) -> None:
        super().__init__(counts)
        self.register_buffer("taste_mean", torch.zeros(tastes))
        self.register_buffer("taste_spread", torch.ones(()))

    def fit(self, sample: SummaryInput, taste_weight: float) -> None:
        self.calibrate(sample.counts)
        self.taste_mean = sample.tastes.mean(0)
        self.taste_spread = (sample.tastes - self.taste_mean).square().mean().sqrt().clamp(1e-3) / taste_weight

    def forward(self, raw: SummaryInput) -> SummaryInput:
        return SummaryInput(self.standard(raw.counts), (raw.tastes - self.taste_mean) / self.taste_spread)


class SummaryNetwork(nn.Module):
    """Linear paths keep what a linear model could read from the inputs, and an MLP adds what it could not."""

    def __init__(self, counts: int, tastes: int, config: SummaryConfig) -> None:
        super().__init__()
        self.width = width = config.width
        self.scales = InputScales(counts, tastes)
        self.dropout = nn.Dropout(config.dropout)
        self.counts = nn.Linear(counts, width)
        self.tastes = nn.Linear(tastes, width, bias=False)
        # How far tastes can be trusted depends on how much history there is.
        self.gate = nn.Linear(counts, width)
        nn.init.zeros_(self.gate.weight)
        nn.init.zeros_(self.gate.bias)
        self.hidden_counts = nn.Linear(counts, 2 * width)
        self.hidden_tastes = nn.Linear(tastes, 2 * width, bias=False)
        self.output = nn.Sequential(nn.SiLU(), self.dropout, nn.Linear(2 * width, width))

    def forward(self, scaled: SummaryInput) -> Tensor:
        """[rows, width], from inputs that have been through `scales`."""
        counts = scaled.counts
        tastes = self.dropout(scaled.tastes)
        linear = self.counts(counts) + self.tastes(tastes) * 2 * self.gate(counts).sigmoid()
        return linear + self.output(self.hidden_counts(counts) + self.hidden_tastes(tastes) / 2)
