"""Token histories laid out for the encoder, grouped by length so that little is padding."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ugl.data.log import Rows
from ugl.data.segments import ragged
from ugl.lifecycle.counts import MINUTE
from ugl.lifecycle.tokens import SILENCE
from ugl.models.vocabulary import FIRST_KIND, SUMMARY, CodedLog

KIND, ACTION, SOURCE, ITEM = range(4)  # columns of `codes`; the item's levels follow
START, END, DURATION, FREQ = range(4)  # columns of `numbers`
LENGTH_RATIO = 1.5  # the most by which histories of one group differ


def age_scale(age: np.ndarray) -> np.ndarray:
    """About 0 for a minute and 1 for two years."""
    return np.log1p(age / MINUTE) / 14


def count_scale(count: np.ndarray) -> np.ndarray:
    return np.log1p(count) / 7


def bucket(scaled: np.ndarray, buckets: int) -> np.ndarray:
    return (scaled * buckets).astype(np.int64).clip(max=buckets - 1)


@dataclass(frozen=True)
class TokenBatch:
    """One flat run of slots. Each history opens with a summary slot, so that none is empty."""

    codes: np.ndarray  # [slots, fields]
    numbers: np.ndarray  # [slots, 4]
    real: np.ndarray  # [slots], False on padding
    event: np.ndarray  # [slots], -1 on padding and summaries
    row: np.ndarray  # [slots]
    summary: np.ndarray  # [rows], each history's first slot
    groups: list[tuple[int, int]]  # (histories, length) of each block of slots

    @classmethod
    def of(cls, coded: CodedLog, rows: Rows) -> Self:
        log, tokens = coded.log, coded.tokens(rows, coded.config.encoder.max_tokens)
        lengths = np.diff(tokens.offsets) + 1
        order = np.argsort(-lengths, kind="stable")
        rungs = (np.log(lengths.max() / lengths[order]) / np.log(LENGTH_RATIO)).astype(int)
        _, first, sizes = np.unique(rungs, return_index=True, return_counts=True)
        longest = lengths[order[first]]
        padded = np.repeat(longest, sizes)
        summary = np.empty(len(rows), np.int64)
        summary[order] = padded.cumsum() - padded

        row, place = ragged(tokens.offsets)
        slot, event, as_of = summary[row] + 1 + place, tokens.event, rows.ts[row]
        named = np.column_stack(
            [coded.action[log.action[event]], coded.source[log.source[event]], coded.item[log.item[event]]]
        )
        codes = np.zeros((padded.sum(), 1 + named.shape[1]), np.int64)
        codes[summary, KIND], codes[slot, KIND] = SUMMARY, FIRST_KIND + tokens.kind
        codes[slot, ACTION:] = named * (tokens.kind != SILENCE)[:, None]
        numbers = np.zeros((len(codes), 4), np.float32)
        ages = np.column_stack([as_of - tokens.start, as_of - tokens.end, tokens.end - tokens.start])
        numbers[slot, :FREQ], numbers[slot, FREQ] = age_scale(ages), count_scale(tokens.freq)
        events = np.full(len(codes), -1)
        events[slot] = event
        groups = list(zip(sizes.tolist(), longest.tolist(), strict=True))
        return cls(codes, numbers, codes[:, KIND] > 0, events, np.repeat(order, padded), summary, groups)

    def without(self, slots: np.ndarray) -> Self:
        return replace(self, real=self.real & ~(slots & (self.event >= 0)))

    def forgetting(self, unknown_item: int, rng: np.random.Generator) -> Self:
        """With a few items made unknown, so that the code of unseen items is trained."""
        codes = self.codes.copy()
        codes[(codes[:, ITEM] > 0) & (rng.random(len(codes)) < 0.03), ITEM] = unknown_item
        return replace(self, codes=codes)
