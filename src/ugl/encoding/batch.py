"""Token histories laid out for the encoder, end to end and without padding."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from ugl.data.log import Rows
from ugl.data.segments import row_of
from ugl.encoding.vocabulary import FIRST_KIND, SUMMARY, CodedLog
from ugl.lifecycle.tokens import SILENCE, Tokens
from ugl.models.devices import segments_on, to_device
from ugl.models.encoder import TokenInput
from ugl.runtime.kernels import kernel
from ugl.schema.time import MINUTE

KIND_FIELD, ACTION_FIELD, SOURCE_FIELD, ITEM_FIELD = range(4)  # columns of `codes`; the item's levels follow
START_FIELD, END_FIELD, DURATION_FIELD, FREQ_FIELD = range(4)  # columns of `numbers`
ITEM_DROPOUT = 0.03


def age_scale(age: np.ndarray) -> np.ndarray:
    """About 0 for a minute and 1 for two years."""
    return np.log1p(age / MINUTE) / 14


def count_scale(count: np.ndarray) -> np.ndarray:
    return np.log1p(count) / 7


def bucket(scaled: np.ndarray, buckets: int) -> np.ndarray:
    return (scaled * buckets).astype(np.int64).clip(max=buckets - 1)


@kernel
def _slots(
    tokens: Tokens, as_of: np.ndarray, columns: tuple[np.ndarray, ...], names: tuple[np.ndarray, ...], item: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Codes, unscaled numbers and events. `names` and `item` turn the log's `columns` into embedding rows."""
    slots = len(tokens.event) + len(as_of)
    codes = np.zeros((slots, ITEM_FIELD + item.shape[1]), np.int64)
    numbers = np.zeros((slots, 4), np.float32)
    events = np.full(slots, -1)
    for row, now in enumerate(as_of):
        codes[tokens.offsets[row] + row, KIND_FIELD] = SUMMARY
        for token in range(tokens.offsets[row], tokens.offsets[row + 1]):
            slot = token + row + 1
            event = tokens.event[token]
            start = tokens.start[token]
            end = tokens.end[token]
            events[slot] = event
            codes[slot, KIND_FIELD] = FIRST_KIND + tokens.kind[token]
            numbers[slot, FREQ_FIELD] = tokens.freq[token]
            numbers[slot, START_FIELD] = now - start
            numbers[slot, END_FIELD] = now - end
            numbers[slot, DURATION_FIELD] = end - start
            if tokens.kind[token] != SILENCE:
                codes[slot, ACTION_FIELD] = names[0][columns[0][event]]
                codes[slot, SOURCE_FIELD] = names[1][columns[1][event]]
                for level in range(item.shape[1]):
                    codes[slot, ITEM_FIELD + level] = item[columns[2][event], level]
    return codes, numbers, events


@dataclass(frozen=True)
class TokenBatch:
    """One flat run of slots. Each history opens with a summary slot, so that none is empty."""

    codes: np.ndarray  # [slots, fields]
    numbers: np.ndarray  # [slots, 4]
    event: np.ndarray  # [slots], -1 on summaries
    offsets: np.ndarray  # [rows + 1]

    @classmethod
    def of(cls, coded: CodedLog, rows: Rows) -> Self:
        log = coded.log
        tokens = coded.tokens(rows, coded.config.encoder.max_tokens)
        columns = (log.action, log.source, log.item)
        names = (coded.action, coded.source)
        codes, raw, event = _slots(tokens, rows.ts, columns, names, coded.item)
        numbers = age_scale(raw)
        numbers[:, FREQ_FIELD] = count_scale(raw[:, FREQ_FIELD])
        return cls(codes, numbers, event, tokens.offsets + np.arange(len(rows) + 1))

    @cached_property
    def row(self) -> np.ndarray:
        return row_of(self.offsets)

    def on(self, device: torch.device) -> TokenInput:
        return TokenInput(
            to_device(self.codes, device), to_device(self.numbers, device), segments_on(self.offsets, device)
        )

    def without(self, slots: np.ndarray) -> Self:
        kept = np.flatnonzero(~slots | (self.event < 0))
        codes = self.codes.take(kept, 0)
        numbers = self.numbers.take(kept, 0)
        return type(self)(codes, numbers, self.event[kept], kept.searchsorted(self.offsets))

    def with_item_dropout(self, unknown_item: int, rng: np.random.Generator) -> Self:
        """With a few items made unknown, so that the code of unseen items is trained."""
        codes = self.codes.copy()
        codes[(codes[:, ITEM_FIELD] > 0) & (rng.random(len(codes)) < ITEM_DROPOUT), ITEM_FIELD] = unknown_item
        return replace(self, codes=codes)
