"""The bidirectional Transformer that turns a token history into a user vector."""

import numpy as np
import torch
from torch import Tensor, nn

from ugl.config.modelling import EncoderConfig
from ugl.data.log import Rows
from ugl.models.attention import Links, fused_self_attention, mix, scores, softmax
from ugl.models.batch import TokenBatch
from ugl.models.devices import has_fast_bf16, in_batches, tensor
from ugl.models.embeddings import EmbeddingSum, PiecewiseLinear
from ugl.models.layers import pick, sum_by
from ugl.models.vocabulary import CodedLog

ROWS_AT_ONCE = 256


class Block(nn.Module):
    """Only attention knows the histories' bounds; the rest runs on all slots at once."""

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

    def forward(
        self, slots: Tensor, batch: TokenBatch, links: Links | None, wanted: np.ndarray | None = None
    ) -> Tensor:
        """The output of every slot, or of the `wanted` ones alone. Without links, attention is the GPU's."""
        norm, (weight, bias) = self.project[0], self.project[1].parameters()
        use_bf16 = self.training and has_fast_bf16(slots.device)
        asking = normed = norm(slots).to(torch.bfloat16 if use_bf16 else slots.dtype)
        if wanted is not None:
            slots = pick(slots, wanted)
            asking = pick(normed, wanted)
        with torch.autocast(slots.device.type, torch.bfloat16, enabled=use_bf16):
            query, key, value = (
                nn.functional.linear(*parts).unflatten(1, (self.heads, -1))
                for parts in zip((asking, normed, normed), weight.chunk(3), bias.chunk(3), strict=True)
            )
            query = query * query.shape[-1] ** -0.5
            if links is None:
                mixed = fused_self_attention(query, key, value, batch.offsets)
            else:
                mixed = mix(softmax(scores(query, key, links), links), value, links)
            slots = slots + self.merge(mixed.flatten(1))
            return slots + self.feed(slots)


class Encoding:
    """A batch up to the last block, which runs when outputs are asked for: filling in masked tokens needs few."""

    def __init__(self, encoder: "Encoder", batch: TokenBatch) -> None:
        self.encoder = encoder
        self.batch = batch
        self._fused = encoder.table.weight.is_cuda
        every = self._filled(np.arange(len(batch.event)))
        self._links = None if self._fused else self._links_from(every, len(batch.event))
        self._hidden = encoder.table(batch.codes.take(every, 0), 4) + encoder.scales(batch.numbers.take(every, 0))
        for block in list(encoder.blocks)[:-1]:
            self._hidden = block(self._hidden, batch, self._links)
        self._slots: Tensor | None = None  # Python 3.11's cached_property would let one thread in at a time

    def _filled(self, slots: np.ndarray) -> np.ndarray:
        """Topped up to a round number in training: on a CPU, bf16 products are compiled anew for each shape."""
        step = 2 ** max(len(slots).bit_length() - 5, 5) if self.encoder.training and not self._fused else 1
        return np.concatenate([slots, np.zeros(-len(slots) % step, np.int64)])

    def _links_from(self, slots: np.ndarray, real: int) -> Links:
        links = Links.to(self.batch.offsets, self.batch.row[slots])
        links.offsets[real:] = links.offsets[real]  # what tops up reads nothing
        return links

    @property
    def slots(self) -> Tensor:
        """[slots, width]"""
        if self._slots is None:
            hidden = self.encoder.blocks[-1](self._hidden, self.batch, self._links)
            self._slots = self.encoder.norm(hidden[: len(self.batch.event)])
        return self._slots

    def at(self, slots: np.ndarray) -> Tensor:
        if self._fused or self._slots is not None or not len(slots):
            return pick(self.slots, slots)
        wanted = self._filled(slots)
        hidden = self.encoder.blocks[-1](self._hidden, self.batch, self._links_from(wanted, len(slots)), wanted)
        return self.encoder.norm(hidden[: len(slots)])

    @property
    def users(self) -> Tensor:
        """[rows, width]: halfway between the mean output and the summary's."""
        lengths = np.diff(self.batch.offsets)
        shares = (0.5 / lengths).astype(np.float32).repeat(lengths)
        shares[self.batch.offsets[:-1]] += 0.5
        return sum_by(self.slots * tensor(shares[:, None], self.encoder), self.batch.row, len(lengths))


class Encoder(nn.Module):
    def __init__(self, vocabulary_size: int, config: EncoderConfig) -> None:
        super().__init__()
        self.width = config.width
        self.table = EmbeddingSum(vocabulary_size, self.width)
        self.scales = PiecewiseLinear(4, self.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(self.width)

    def forward(self, batch: TokenBatch) -> Encoding:
        return Encoding(self, batch)

    def embed(self, coded: CodedLog, rows: Rows) -> np.ndarray:
        self.eval()
        histories, place = rows.distinct_histories()
        if not len(histories):
            return np.empty((0, self.width), np.float32)
        return in_batches(lambda part: self(TokenBatch.of(coded, histories[part])).users, len(histories), ROWS_AT_ONCE)[
            place
        ]
