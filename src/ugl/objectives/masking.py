"""Inverse probability masking: the rarer an item, the likelier its tokens are hidden."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ugl.encoding.batch import KIND_FIELD, START_FIELD, TokenBatch
from ugl.encoding.vocabulary import FIRST_KIND, MASKED, PADDING
from ugl.lifecycle import tokens
from ugl.objectives.corpus import Corpus


class Masked(NamedTuple):
    users: Tensor  # [rows, width]: the vectors of the partly hidden histories
    outputs: Tensor  # [targets, width]
    targets: np.ndarray  # the slots of the original batch that were hidden


class Masker:
    """Hides all of a history's tokens of one item together, since each would give the others away.

    With one item in the log the unit is the action, and with one action as well, the run.
    """

    def __init__(self, corpus: Corpus, alpha: float) -> None:
        log = corpus.log
        self.alpha = alpha
        self.rate = corpus.mask_rates(alpha)[log.item]
        self.by_run = not np.ptp(log.pair)
        self.unit = np.arange(len(log)) if self.by_run else log.item if np.ptp(log.item) else log.action

    def __call__(self, batch: TokenBatch, rng: np.random.Generator) -> tuple[TokenBatch, np.ndarray]:
        kind = batch.codes[:, KIND_FIELD] - FIRST_KIND
        slots = np.flatnonzero((batch.event >= 0) & (self.by_run | (kind != tokens.SILENCE)))
        event = batch.event[slots]
        _, unit = np.unique(batch.row[slots] * 2**32 + self.unit[event], return_inverse=True)
        hidden = np.zeros(len(kind), bool)
        hidden[slots] = rng.random(len(slots))[unit] < self.rate[event]
        targets = np.flatnonzero(hidden & (kind == tokens.ACTION))
        codes = batch.codes.copy()
        numbers = batch.numbers.copy()
        codes[targets] = PADDING
        numbers[targets, START_FIELD + 1 :] = 0  # the start is left, as the token's position
        codes[targets, KIND_FIELD] = MASKED
        return replace(batch, codes=codes, numbers=numbers).without(hidden & (kind != tokens.ACTION)), targets
