"""The bidirectional Transformer that turns a token history into a user vector."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ugl.config.modelling import EncoderConfig
from ugl.data.log import Rows
from ugl.models.batch import TokenBatch
from ugl.models.layers import Scales, Table, pick, sum_by, tensor
from ugl.models.vocabulary import CodedLog

ROWS_AT_ONCE = 512


class Encoding(NamedTuple):
    slots: Tensor  # [slots, width]
    users: Tensor  # [rows, width]


class Block(nn.Module):
    """Only attention knows the histories' bounds; the rest runs on all slots at once."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Sequential(nn.Linear(width, width), nn.Dropout(config.dropout))
        self.feed = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(inplace=True),
            nn.Linear(2 * width, width),
            nn.Dropout(config.dropout),
        )

    def forward(self, slots: Tensor, masks: list[Tensor]) -> Tensor:
        attended = []
        for group, mask in zip(self.project(slots).split([mask.numel() for mask in masks]), masks, strict=True):
            query, key, value = group.view(len(mask), mask.shape[-1], 3, self.heads, -1).transpose(1, 3).unbind(2)
            mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask)
            attended.append(mixed.transpose(1, 2).reshape(len(group), -1))
        slots = slots + self.merge(torch.cat(attended))
        return slots + self.feed(slots)


class Encoder(nn.Module):
    def __init__(self, vocabulary_size: int, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.table, self.scales = Table(vocabulary_size, self.width), Scales(4, self.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(self.width)

    def forward(self, batch: TokenBatch) -> Encoding:
        real = tensor(batch.real, self)
        blocks = real.split([histories * length for histories, length in batch.groups])
        masks = [block.view(size, 1, 1, length) for block, (size, length) in zip(blocks, batch.groups, strict=True)]
        slots = 4 * self.table(batch.codes) + self.scales(batch.numbers)
        for block in self.blocks:
            slots = block(slots, masks)
        slots = self.norm(slots)
        share = batch.real / np.bincount(batch.row, batch.real)[batch.row]
        mean = sum_by(slots * tensor(share.astype(np.float32), self)[:, None], batch.row, len(batch.summary))
        return Encoding(slots, (mean + pick(slots, batch.summary)) / 2)

    @torch.inference_mode()
    def embed(self, coded: CodedLog, rows: Rows) -> np.ndarray:
        self.eval()
        moments, place = rows.moments()
        vectors = np.empty((len(moments), self.width), np.float32)
        for first in range(0, len(moments), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            vectors[part] = self(TokenBatch.of(coded, moments[part])).users.cpu().numpy()
        return vectors[place]
