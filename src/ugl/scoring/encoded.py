"""What the scorer's members read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ugl.data.log import EventLog
from ugl.encoding.summary import count_names
from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import CodedLog
from ugl.features.examples import Examples


@dataclass(frozen=True)
class Coding:
    """What holds for any events under one log's names, and is thus worked out once."""

    coded: CodedLog
    feature_names: list[str]

    @cached_property
    def shared_counts(self) -> list[list[int] | None]:
        """Where the features have the summary's own counts and its pair counts. None if they lack any."""
        place = {name: at for at, name in enumerate(self.feature_names)}
        return [
            [place[name] for name in names] if place.keys() >= set(names) else None for names in count_names(self.coded)
        ]


@dataclass(frozen=True)
class Encoded:
    """Rows, and what an encoder makes of them. That is worked out once for all the networks on it."""

    encoder: UserEncoder
    log: EventLog
    examples: Examples
    earlier: Coding | None = None

    @cached_property
    def coding(self) -> Coding:
        return self.earlier or Coding(self.encoder.coded(self.log), self.examples.names)

    @cached_property
    def coded(self) -> CodedLog:
        return self.coding.coded.on(self.log) if self.earlier else self.coding.coded

    @cached_property
    def _vectors(self) -> np.ndarray:
        """For a history summary, its forecasts and then its vectors."""
        rows = self.examples.rows
        if not (summary := self.encoder.summary):
            return self.encoder.encode(self.coded, rows)
        histories, place = rows.distinct_histories()
        one_row = np.empty(len(histories), np.int64)
        one_row[place] = np.arange(len(rows))
        own, pairs = self.coding.shared_counts
        numbers = self.examples.numbers
        vectors = summary.encode(self.coded, histories, numbers[one_row[:, None], own] if own else None)[place]
        return np.hstack([summary.forecasts(self.coded, rows, vectors, numbers[:, pairs] if pairs else None), vectors])

    def inputs(self, name: str) -> Examples:
        encoder = self.encoder
        config = encoder.info.config
        inputs = self.examples.with_counts((config.adfm if name == "adfm" else config.finetune).counts)
        if name == "adfm":
            return inputs.with_vectors(self._vectors[:, : -encoder.width] if encoder.summary else self._vectors)
        # A fine-tuned Transformer computes its vectors itself.
        return inputs.with_vectors(self._vectors) if encoder.summary else inputs
