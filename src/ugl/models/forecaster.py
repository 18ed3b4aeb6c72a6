"""Pretrained heads that read the user vector: what a user will do next, and with an item."""

import torch
from torch import Tensor, nn

from ugl.models.layers import Scaler, mlp

WINDOWS = (1 / 8, 1 / 2, 1)  # in horizons
MATCH_WIDTH = 32
# Through more, the head would know users apart, and remember what each went on to do.
USER_BOTTLENECK = 2


class Forecaster(nn.Module):
    """Its last layers start at zero, so that an untrained one tells a scorer nothing, and adds no noise either."""

    def __init__(self, width: int, item_width: int, pair_counts: int) -> None:
        super().__init__()
        self.comes_back = nn.Linear(width, len(WINDOWS))
        self.user = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, MATCH_WIDTH))
        self.wanted = nn.Sequential(nn.Linear(MATCH_WIDTH, item_width, bias=False), nn.Dropout(0.3))
        self.pair_scales = Scaler(pair_counts)
        self.pair_user = nn.Linear(width, USER_BOTTLENECK)
        self.pair = mlp(pair_counts + USER_BOTTLENECK, 64, 64, len(WINDOWS))
        for last in (self.comes_back, self.user[-1], self.pair[-1]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)

    def match(self, users: Tensor, items: Tensor) -> Tensor:
        """[rows, items]: how much likelier than others the user is to try each of their [rows, items, width]."""
        return (items * self.wanted(self.user(users))[:, None]).sum(2)

    def repeats(self, users: Tensor, scaled_counts: Tensor) -> Tensor:
        """[rows, windows]: logits that the user has an item again, from their counts with it."""
        return self.pair(torch.cat([scaled_counts, self.pair_user(users)], 1))
