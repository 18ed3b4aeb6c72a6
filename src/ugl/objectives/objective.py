"""An objective: a weighted sum of loss terms over one draw of examples."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ugl.encoding.batch import KIND_FIELD, TokenBatch
from ugl.encoding.vocabulary import MASKED
from ugl.models.devices import device_of, to_device
from ugl.models.encoder import Encoder, Encoding
from ugl.models.layers import gather_rows
from ugl.objectives.corpus import Corpus
from ugl.objectives.masking import Masked, Masker


class Draw:
    """One step's examples. Terms share its encoder passes, each made when first asked for."""

    def __init__(self, corpus: Corpus, encoder: Encoder, rng: np.random.Generator, part: slice) -> None:
        self.corpus = corpus
        self.encoder = encoder
        self.rng = rng
        self.rows = corpus.draw(rng)[part]
        self.batch = TokenBatch.of(corpus.coded, self.rows).with_item_dropout(corpus.coded.vocabulary.unknown_item, rng)
        self._masked: dict[float, Masked] = {}

    @cached_property
    def users(self) -> Tensor:
        """[rows, width]: the vectors of the whole histories."""
        return self.encode(self.batch).users

    def encode(self, batch: TokenBatch) -> Encoding:
        return self.encoder(batch.on(device_of(self.encoder)))

    def tensor(self, array: np.ndarray) -> Tensor:
        """On the encoder's device."""
        return to_device(array, device_of(self.encoder))

    def masked(self, masker: Masker) -> Masked:
        if masker.alpha not in self._masked:
            batch, targets = masker(self.batch, self.rng)
            encoding = self.encode(batch)
            hidden = self.tensor(np.flatnonzero(batch.codes[:, KIND_FIELD] == MASKED))
            self._masked[masker.alpha] = Masked(encoding.users, gather_rows(encoding.slots, hidden), targets)
        return self._masked[masker.alpha]


# Given the corpus and the encoder's width, builds a module that turns a Draw into a loss.
TermFactory = Callable[[Corpus, int], nn.Module]


class Objective(nn.Module):
    def __init__(self, corpus: Corpus, encoder: Encoder, terms: Mapping[TermFactory, float]) -> None:
        super().__init__()
        self.corpus = corpus
        self.encoder = encoder
        self.weights = list(terms.values())
        self.terms = nn.ModuleList(term(corpus, encoder.width) for term in terms)

    def forward(self, rng: np.random.Generator, part: Callable[[int], slice] = slice) -> Tensor:
        draw = Draw(self.corpus, self.encoder, rng, part(self.corpus.config.batch_size))
        return torch.stack([weight * term(draw) for weight, term in zip(self.weights, self.terms, strict=True)]).sum()
