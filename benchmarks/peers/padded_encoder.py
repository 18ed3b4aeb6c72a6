"""Masked-token pretraining as it is usually written: `nn.TransformerEncoder` over histories padded to one length.

It needs torch alone, so it runs in ugl's environment.
"""

import time
from typing import NamedTuple

import torch
from torch import Tensor, nn

MASK = 0
MASK_RATE = 0.2


class Histories(NamedTuple):
    codes: Tensor  # [rows, places, fields]
    numbers: Tensor  # [rows, places, fields]
    padding: Tensor  # [rows, places]
    item: Tensor  # [rows, places]


class PaddedEncoder(nn.Module):
    def __init__(self, codes: int, numbers: int, width: int, layers: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.codes = nn.Embedding(codes, width)
        self.numbers = nn.Linear(numbers, width)
        self.head = nn.Linear(width, codes)
        layer = nn.TransformerEncoderLayer(width, heads, 2 * width, dropout, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width), enable_nested_tensor=False)

    def forward(self, batch: Histories) -> Tensor:
        hidden = (torch.rand(batch.padding.shape, device=batch.padding.device) < MASK_RATE) & ~batch.padding
        tokens = self.codes(batch.codes.masked_fill(hidden[..., None], MASK)).sum(2) + self.numbers(batch.numbers)
        encoded = self.encoder(tokens, src_key_padding_mask=batch.padding)
        return nn.functional.cross_entropy(self.head(encoded[hidden]), batch.item[hidden])


def training_seconds(model: PaddedEncoder, batches: list[Histories], device: torch.device) -> float:
    """A step on each of the ready batches, after one to warm up. On a GPU it has bf16, as is usual there."""
    optimiser = torch.optim.AdamW(model.to(device).parameters())
    batches = [Histories(*(part.to(device) for part in batch)) for batch in batches]

    def steps(some: list[Histories]) -> None:
        for batch in some:
            optimiser.zero_grad()
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                loss = model(batch)
            loss.backward()
            optimiser.step()
        loss.item()  # waits for the device

    steps(batches[:1])
    start = time.perf_counter()
    steps(batches)
    return time.perf_counter() - start
