"""What ADFM reads of a history: groups or single events at each level."""

from typing import NamedTuple

import numpy as np
import torch

from ugl.config.modelling import AdfmConfig
from ugl.data.log import Rows
from ugl.encoding.batch import age_scale, bucket, count_scale
from ugl.encoding.vocabulary import CodedLog
from ugl.lifecycle.tokens import Tokens
from ugl.models.adfm import BUCKETS, AdfmInput, Behaviours
from ugl.models.devices import segments_on, to_device
from ugl.schema.time import span


class BehaviourBatch(NamedTuple):
    """Flat, latest first. Sequence `level * histories + history` owns `offsets[sequence]:offsets[sequence + 1]`."""

    offsets: np.ndarray
    value: np.ndarray
    codes: np.ndarray
    event: np.ndarray
    frequency: np.ndarray
    age: np.ndarray

    def on(self, device: torch.device) -> Behaviours:
        codes, value, age = (to_device(column, device) for column in (self.codes, self.value, self.age))
        return Behaviours(codes, value, age, segments_on(self.offsets, device))


def _batch(coded: CodedLog, by_level: list[Tokens], histories: Rows) -> BehaviourBatch:
    log = coded.log
    sizes = np.concatenate([np.diff(tokens.offsets) for tokens in by_level])
    event, count, end = (np.concatenate([getattr(t, name) for t in by_level]) for name in ("event", "freq", "end"))
    age = np.tile(histories.ts, len(by_level)).repeat(sizes) - end
    items = [log.item[tokens.event] for tokens in by_level]
    codes = np.empty((len(event), 4), np.int64)
    codes[:, 0] = coded.action[log.action[event]]
    codes[:, 1] = np.concatenate([coded.item[:, level][item] for level, item in enumerate(items)])
    # The table's rows for counts and ages follow the vocabulary's.
    codes[:, 2] = bucket(count_scale(count), BUCKETS) + coded.vocabulary.size
    codes[:, 3] = bucket(age_scale(age), BUCKETS) + (coded.vocabulary.size + BUCKETS)
    value = np.concatenate([level.of_item[item] for level, item in zip(coded.levels, items, strict=True)])
    return BehaviourBatch(np.concatenate([[0], sizes.cumsum()]), value, codes, event, count, age)


def long_history(coded: CodedLog, histories: Rows, config: AdfmConfig) -> BehaviourBatch:
    tokenizers = coded.groups if config.aggregate else [coded.events] * len(coded.levels)
    return _batch(coded, [tokenize(histories, config.max_groups) for tokenize in tokenizers], histories)


def short_history(coded: CodedLog, histories: Rows, config: AdfmConfig) -> BehaviourBatch:
    events = coded.events(histories, config.short_events, since=histories.ts - span(config.short_days))
    return _batch(coded, [events] * len(coded.levels), histories)


def adfm_input(coded: CodedLog, rows: Rows, config: AdfmConfig, device: torch.device) -> AdfmInput:
    histories, place = rows.distinct_histories()
    return AdfmInput(
        short=short_history(coded, histories, config).on(device),
        long=long_history(coded, histories, config).on(device),
        sequence=to_device(place[:, None] + np.arange(len(coded.levels)) * len(histories), device),
        value=to_device(np.column_stack([level.of_item[rows.item] for level in coded.levels]), device),
    )
