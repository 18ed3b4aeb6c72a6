"""What ADFM reads of a history: groups or single events at each level, and the choice among them."""

from typing import NamedTuple

import numpy as np

from ugl.data.log import Rows
from ugl.data.segments import row_of
from ugl.lifecycle.tokens import Tokenizer, Tokens
from ugl.models.batch import age_scale, bucket, count_scale
from ugl.models.vocabulary import CodedLog
from ugl.runtime.kernels import kernel

BUCKETS = 20


class Behaviours(NamedTuple):
    """Flat, latest first. Segment `level * histories + history` owns `offsets[segment]:offsets[segment + 1]`."""

    offsets: np.ndarray
    value: np.ndarray  # which item, category or brand
    codes: np.ndarray  # [n, 4]: embedding rows of the action, the value, the count and the age
    event: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    age: np.ndarray

    @property
    def segment(self) -> np.ndarray:
        return row_of(self.offsets)


def _coded(coded: CodedLog, by_level: list[Tokens], histories: Rows) -> Behaviours:
    log = coded.log
    sizes = np.concatenate([np.diff(tokens.offsets) for tokens in by_level])
    event, count, end = (np.concatenate([getattr(t, name) for t in by_level]) for name in ("event", "freq", "end"))
    age = np.tile(histories.ts, len(by_level)).repeat(sizes) - end
    items = [log.item[t.event] for t in by_level]
    codes = np.empty((len(event), 4), np.int64)
    codes[:, 0] = coded.action[log.action[event]]
    codes[:, 1] = np.concatenate([coded.item[:, level][item] for level, item in enumerate(items)])
    # The table's rows for counts and ages follow the vocabulary's.
    codes[:, 2] = bucket(count_scale(count), BUCKETS) + coded.vocabulary.size
    codes[:, 3] = bucket(age_scale(age), BUCKETS) + (coded.vocabulary.size + BUCKETS)
    value = np.concatenate([level.of_item[item] for level, item in zip(coded.levels, items, strict=True)])
    return Behaviours(np.concatenate([[0], sizes.cumsum()]), value, codes, event, count, age)


def long_history(coded: CodedLog, tokenizers: list[Tokenizer], histories: Rows, limit: int) -> Behaviours:
    return _coded(coded, [tokenize(histories, limit) for tokenize in tokenizers], histories)


def short_history(coded: CodedLog, histories: Rows, limit: int, oldest: int) -> Behaviours:
    return _coded(coded, [coded.events(histories, limit, since=histories.ts - oldest)] * len(coded.levels), histories)


@kernel
def highest(offsets: np.ndarray, key: np.ndarray, most: int) -> np.ndarray:
    """Marks each segment's `most` highest keys; of equal ones, the first."""
    marked = np.ones(len(key), np.bool_)
    best = np.empty(most, np.int64)
    for segment in range(len(offsets) - 1):
        first = offsets[segment]
        end = offsets[segment + 1]
        if end - first <= most:
            continue
        for index in range(first, end):
            marked[index] = False
            place = min(index - first, most)
            while place and key[best[place - 1]] < key[index]:
                if place < most:
                    best[place] = best[place - 1]
                place -= 1
            if place < most:
                best[place] = index
        marked[best] = True
    return marked
