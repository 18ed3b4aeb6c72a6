"""The bidirectional Transformer that turns a token history into a user vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ugl.config.modelling import EncoderConfig
from ugl.models.layers import EmbeddingSum, PiecewiseLinear, Segments, gather_rows

TOKEN_NUMBERS = 4
EMBEDDING_GAIN = 4


class TokenInput(NamedTuple):
    """Histories end to end. Each opens with a summary slot."""

    codes: Tensor  # [slots, fields]
    numbers: Tensor  # [slots, TOKEN_NUMBERS]
    histories: Segments


class Encoding(NamedTuple):
    users: Tensor  # [histories, width]
    slots: Tensor  # [slots, width]


class Block(nn.Module):
    """A pre-norm Transformer layer. Only its attention sees padding."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        width = config.width
        self.heads = config.heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(config.dropout))
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.Dropout(config.dropout),
        )

    def forward(self, slots: Tensor, histories: Segments) -> Tensor:
        padded = histories.pad(self.project(slots)).unflatten(2, (3 * self.heads, -1))
        query, key, value = padded.transpose(1, 2).chunk(3, 1)  # each [histories, heads, longest, size]
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, histories.mask[:, None, None])
        slots = slots + self.merge(histories.unpad(mixed.transpose(1, 2).flatten(2)))
        return slots + self.feed(slots)


class Encoder(nn.Module):
    def __init__(self, vocabulary_size: int, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.table = EmbeddingSum(vocabulary_size, self.width, EMBEDDING_GAIN)
        self.scales = PiecewiseLinear(TOKEN_NUMBERS, self.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(self.width)

    def forward(self, tokens: TokenInput) -> Encoding:
        histories = tokens.histories
        slots = self.table(tokens.codes) + self.scales(tokens.numbers)
        use_bf16 = self.training and slots.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda" if slots.is_cuda else "cpu", torch.bfloat16, enabled=use_bf16):
            for block in self.blocks:
                slots = block(slots, histories)
        slots = self.norm(slots)
        return Encoding((histories.mean(slots) + gather_rows(slots, histories.starts)) / 2, slots)
