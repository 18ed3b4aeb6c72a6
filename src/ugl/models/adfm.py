"""ADFM: aggregate a long history, keep its most useful groups, and attend to them from the candidate item."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ugl.config.modelling import AdfmConfig
from ugl.data.log import Rows
from ugl.features.matrix import Examples
from ugl.models.attention import Links, mix, scores, softmax
from ugl.models.behaviours import BUCKETS, Behaviours, highest, long_history, short_history
from ugl.models.devices import tensor
from ugl.models.embeddings import EmbeddingSum
from ugl.models.layers import mlp, pick
from ugl.models.ranker import Network, log_loss
from ugl.models.vocabulary import CodedLog
from ugl.schema.time import span

HEADS = 2
SELECTOR_EVERY = 4
EXPLORATION = 0.3
EXPLORATION_HALF_LIFE = 40


class Shelf(NamedTuple):
    """Embedded behaviours, in segments."""

    offsets: np.ndarray
    value: np.ndarray
    vectors: Tensor


class Candidates(NamedTuple):
    """One entry for each row and level, row by row."""

    segment: np.ndarray
    value: np.ndarray
    vectors: Tensor


def _segment_means(logits: Tensor, vectors: Tensor, offsets: np.ndarray) -> Tensor:
    links = Links(offsets[:-1], offsets)
    return mix(softmax(logits, links), vectors.unsqueeze(1), links).squeeze(1)


class Selector(nn.Module):
    """Additive self-attention, linear in the number of groups, and then a gate. It never sees the candidate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, width)
        self.context = nn.Linear(width, width)
        self.attend = nn.Linear(width, 1)
        self.gate = nn.Linear(width, 1)
        nn.init.zeros_(self.gate.weight)  # no group starts with an advantage
        nn.init.zeros_(self.gate.bias)

    def forward(self, vectors: Tensor, groups: Behaviours) -> Tensor:
        """The gates' logits."""
        context = self.context(_segment_means(4 * self.attend(vectors).tanh(), vectors, groups.offsets)) + self.own.bias
        hidden = pick(context, groups.segment).addmm_(vectors, self.own.weight.T)
        return self.gate(hidden.relu_()).squeeze(1)


class Attention(nn.Module):
    """Multi-head attention from the candidate. Being the candidate's own item or category is part of a key."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.same_bonus = nn.Parameter(torch.tensor([6.0, 0.0]))
        # What a head attends to when nothing fits; the first looks for matches alone.
        self.nothing = nn.Parameter(torch.tensor([6.0, 0.0]))

    def forward(self, shelf: Shelf, asked: Candidates) -> Tensor:
        """[rows * levels, 2 * width + HEADS]"""
        links = Links.to(shelf.offsets, asked.segment)
        same = tensor(links.matches(asked.value, shelf.value)[:, None], self)
        queries, keys, values = (
            x.unflatten(1, (HEADS, -1)) for x in (self.query(asked.vectors), self.key(shelf.vectors), shelf.vectors)
        )
        weights = softmax(torch.addcmul(scores(queries, keys, links), same, self.same_bonus) - self.nothing, links, 0.0)
        interest = mix(weights, values, links).flatten(1)
        matched = mix(weights, (4 * same).expand(-1, HEADS).unsqueeze(2), Links(links.offsets[:-1], links.offsets))
        return torch.cat([interest, interest * asked.vectors, matched.squeeze(2)], 1)


class Extractor(nn.Module):
    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.attention = Attention(width)
        self.project = nn.Linear(levels * (2 * width + HEADS), 256)
        self.head = nn.Sequential(nn.SiLU(), mlp(256, 128, 64, 1))

    def forward(self, context: Tensor, shelf: Shelf, asked: Candidates) -> Tensor:
        return self.head(context + self.project(self.attention(shelf, asked).view(len(context), -1))).squeeze(1)


class Adfm(Network):
    def __init__(
        self, vocabulary_size: int, levels: int, numbers: int, category_sizes: list[int], config: AdfmConfig
    ) -> None:
        super().__init__(numbers, category_sizes, 256)
        self.config = config
        self.levels = levels
        width = config.width
        self.table = EmbeddingSum(vocabulary_size + 2 * BUCKETS, width)
        self.short = Attention(width)
        self.project = nn.Linear(levels * (3 * width + HEADS), 256)
        self.selector = Selector(width)
        self.interest = Extractor(width, levels)
        self.adversary = Extractor(width, levels)

    def steps_for(self, updates: int) -> int:
        return updates + updates // (SELECTOR_EVERY - 1) * (self.config.selection == "learned")

    def _selects_at(self, step: int) -> bool:
        return self.config.selection == "learned" and step % SELECTOR_EVERY == SELECTOR_EVERY - 1

    @cached_property
    def _turns(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        others = [parameter for name, parameter in self.named_parameters() if not name.startswith("selector")]
        return others, list(self.selector.parameters())

    def trained_at(self, step: int) -> list[nn.Parameter]:
        return self._turns[self._selects_at(step)]

    def _shelve(self, behaviours: Behaviours) -> Shelf:
        return Shelf(behaviours.offsets, behaviours.value, self.table(behaviours.codes, 4))

    def _gated(self, groups: Behaviours, which: np.ndarray, gate: Tensor) -> Shelf:
        vectors = self.table(groups.codes.take(which, 0), 8) * pick(gate, which).unsqueeze(1)
        return Shelf(which.searchsorted(groups.offsets), groups.value[which], vectors)

    def select(
        self, coded: CodedLog, histories: Rows, step: int = 0, rng: np.random.Generator | None = None
    ) -> tuple[Behaviours, Tensor, np.ndarray]:
        """The long history's groups, the gate of each, and a mark on those that are kept."""
        config = self.config
        tokenizers = coded.groups if config.aggregate else [coded.events] * self.levels
        groups = long_history(coded, tokenizers, histories, config.max_groups)
        if config.selection == "learned":
            with torch.no_grad():
                vectors = self.table(groups.codes, 4)
            with torch.set_grad_enabled(self._selects_at(step)):
                logits = self.selector(vectors, groups)
            gate = logits.sigmoid()
            key = logits.detach().cpu().numpy()
            if rng:
                # A group that is never kept could never show its worth. Later steps must see what scoring will.
                spread = EXPLORATION * 0.5 ** (step / EXPLORATION_HALF_LIFE)
                key = key + spread * rng.standard_normal(len(key), np.float32)
        else:
            gate = tensor(np.full(len(groups.age), 0.5, np.float32), self)
            latest = config.selection == "latest"
            key = -groups.age if latest else np.sin(groups.age * 12.9898 + groups.codes[:, :2].sum(1))
        return groups, gate, highest(groups.offsets, key, config.keep)

    def _logits(
        self, coded: CodedLog, examples: Examples, step: int, rng: np.random.Generator | None
    ) -> tuple[Tensor, tuple[Tensor, np.ndarray] | None]:
        """The main logits; with `rng`, also the twin's, and the rows that have leftovers for it."""
        config = self.config
        item = examples.rows.item
        rows = len(examples)
        histories, place = examples.rows.distinct_histories()
        asked = Candidates(
            (place[:, None] + np.arange(self.levels) * len(histories)).ravel(),
            np.column_stack([level.of_item[item] for level in coded.levels]).ravel(),
            self.table(coded.candidate[item].reshape(-1, 1), 4),
        )
        recent = short_history(coded, histories, config.short_events, span(config.short_days))
        short = self.short(self._shelve(recent), asked).view(rows, -1)
        context = self.tabular(examples) + self.project(torch.cat([short, asked.vectors.view(rows, -1)], 1))

        groups, gate, kept = self.select(coded, histories, step, rng)
        shelf = self._pooled(groups) if config.selection == "none" else self._gated(groups, np.flatnonzero(kept), gate)
        logits = self.interest(context, shelf, asked) + self.prior
        if not (rng and config.selection == "learned" and config.adversary) or kept.all():
            return logits, None
        # The twin reads a sample of the leftovers, which bounds its cost.
        left = np.flatnonzero(~kept)
        left = left[highest(left.searchsorted(groups.offsets), rng.random(len(left), np.float32), config.keep)]
        shelf = self._gated(groups, left, 1 - gate)
        usable = np.flatnonzero(np.diff(shelf.offsets)[asked.segment].reshape(rows, -1).any(1))
        return logits, (self.adversary(context.detach(), shelf, asked) + self.prior, usable)

    def _pooled(self, groups: Behaviours) -> Shelf:
        """The ablation's baseline: each level's mean, with no selection."""
        vectors = self.table(groups.codes, 4)
        filled = np.flatnonzero(np.diff(groups.offsets))
        means = pick(_segment_means(vectors.new_zeros(len(vectors), 1), vectors, groups.offsets), filled)
        return Shelf(filled.searchsorted(np.arange(len(groups.offsets))), np.full(len(filled), -1), means)

    def forward(self, coded: CodedLog, examples: Examples) -> Tensor:
        return self._logits(coded, examples, 0, None)[0]

    def loss(self, coded: CodedLog, examples: Examples, y: Tensor, step: int, rng: np.random.Generator) -> Tensor:
        main, twin = self._logits(coded, examples, step, rng)
        loss = log_loss(main, y)
        if not twin:
            return loss
        y = pick(y, twin[1])
        leftover = log_loss(pick(*twin), y)
        if not self._selects_at(step):
            return loss + leftover
        # Leftovers that do no better than the base rate are useless enough; unbounded, they would be made to mislead.
        return loss - self.config.adversary * leftover.minimum(log_loss(self.prior.expand_as(y), y))
