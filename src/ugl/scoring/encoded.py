"""What the scorer's members read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ugl.data.log import EventLog
from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import CodedLog
from ugl.features.examples import Examples


@dataclass(frozen=True)
class Encoded:
    """Rows, and what an encoder makes of them. That is worked out once for all the networks on it."""

    encoder: UserEncoder
    log: EventLog
    examples: Examples

    @cached_property
    def coded(self) -> CodedLog:
        return self.encoder.coded(self.log)

    @cached_property
    def _vectors(self) -> np.ndarray:
        """For a history summary, its forecasts and then its vectors."""
        rows = self.examples.rows
        vectors = self.encoder.encode(self.coded, rows)
        summary = self.encoder.summary
        return np.hstack([summary.forecasts(self.coded, rows, vectors), vectors]) if summary else vectors

    def inputs(self, name: str) -> Examples:
        encoder = self.encoder
        config = encoder.info.config
        inputs = self.examples.with_counts((config.adfm if name == "adfm" else config.finetune).counts)
        if name == "adfm":
            return inputs.with_vectors(self._vectors[:, : -encoder.width] if encoder.summary else self._vectors)
        # A fine-tuned Transformer computes its vectors itself.
        return inputs.with_vectors(self._vectors) if encoder.summary else inputs
