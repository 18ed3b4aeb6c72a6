"""ADFM: aggregate a long history, keep its most useful groups, and attend to them from the candidate item."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ugl.config.modelling import AdfmConfig
from ugl.data.log import Rows
from ugl.data.segments import ragged, sort_segments
from ugl.lifecycle.features import Examples
from ugl.lifecycle.tokens import Tokenizer, span
from ugl.models.batch import age_scale, bucket, count_scale
from ugl.models.layers import Table, mlp, pick, sum_by, tensor
from ugl.models.ranker import Network, log_loss
from ugl.models.vocabulary import CodedLog

HEADS, BUCKETS, SELECTOR_EVERY = 2, 20, 4
EXPLORATION, EXPLORATION_HALF_LIFE = 0.3, 40


class Behaviours(NamedTuple):
    """Groups or events, flat. A segment is one moment at one level, latest first."""

    segment: np.ndarray
    level: np.ndarray
    value: np.ndarray  # which item, category or brand
    codes: np.ndarray  # [n, 2]: embedding rows of the action and the value
    event: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    age: np.ndarray

    def take(self, which: np.ndarray) -> "Behaviours":
        return Behaviours(*(column[which] for column in self))

    def ranks(self, key: np.ndarray) -> np.ndarray:
        """Each behaviour's place in its segment, by falling `key`."""
        offsets = np.r_[0, np.flatnonzero(np.diff(self.segment)) + 1, len(key)]
        ranks = np.empty(len(key), np.int64)
        ranks[sort_segments(offsets, -key, self.age)] = ragged(offsets)[1]
        return ranks


def _behaviours(coded: CodedLog, tokenizers: list[Tokenizer], moments: Rows, limit: int) -> Behaviours:
    log, parts = coded.log, []
    for level, tokenize in enumerate(tokenizers):
        tokens = tokenize(moments, limit)
        moment, item = ragged(tokens.offsets)[0], log.item[tokens.event]
        codes = np.column_stack([coded.action[log.action[tokens.event]], coded.item[item, level]])
        place = moment * len(tokenizers) + level, np.full(len(item), level), coded.levels[level].of_item[item]
        parts.append((*place, codes, tokens.event, tokens.freq, moments.ts[moment] - tokens.end))
    return Behaviours(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Shelf:
    """Behaviours in padded form, [moments, levels, places]."""

    vectors: Tensor
    value: np.ndarray
    real: np.ndarray


class Selector(nn.Module):
    """Additive self-attention, linear in the number of groups, and then a gate. It never sees the candidate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.context = nn.Linear(width, width), nn.Linear(width, width)
        self.attend, self.gate = nn.Linear(width, 1), nn.Linear(width, 1)
        nn.init.zeros_(self.gate.weight)  # no group starts with an advantage
        nn.init.zeros_(self.gate.bias)

    def forward(self, vectors: Tensor, segment: np.ndarray) -> Tensor:
        weights = (4 * self.attend(vectors).tanh()).exp()
        segments = segment.max(initial=0) + 1
        means = sum_by(weights * vectors, segment, segments) / sum_by(weights, segment, segments).clamp(1e-6)
        return self.gate(self.own(vectors).add_(pick(self.context(means), segment)).relu_())[:, 0].sigmoid()


class Attention(nn.Module):
    """Multi-head attention from the candidate. Being the candidate's own item or category is part of a key."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.same_bonus = nn.Parameter(torch.tensor([6.0, 0.0]))
        # What a head attends to when nothing fits; the first looks for matches alone.
        self.nothing = nn.Parameter(torch.tensor([6.0, 0.0]))

    def forward(self, shelf: Shelf, place: np.ndarray, candidate: Tensor, value: np.ndarray) -> Tensor:
        """Rows `place` of the shelf, for candidates [rows, levels, width] whose values are [rows, levels]."""
        keys, values = (pick(x, place).unflatten(-1, (HEADS, -1)) for x in (self.key(shelf.vectors), shelf.vectors))
        same = tensor((shelf.value[place] == value[..., None]) & (value[..., None] >= 0), self)[..., None]
        logits = (keys * self.query(candidate).unflatten(-1, (HEADS, -1))[:, :, None]).sum(-1) + same * self.same_bonus
        logits = logits.masked_fill(~tensor(shelf.real[place], self)[..., None], -1e4)
        weights = torch.cat([logits, self.nothing.expand(*logits.shape[:2], 1, HEADS)], 2).softmax(2)[:, :, :-1]
        interest = (weights[..., None] * values).sum(2).flatten(2)
        return torch.cat([interest, interest * candidate, 4 * (weights * same).sum(2)], 2).flatten(1)


class Extractor(nn.Module):
    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.attention, self.project = Attention(width), nn.Linear(levels * (2 * width + HEADS), 256)
        self.head = nn.Sequential(nn.SiLU(), mlp(256, 128, 64, 1))

    def forward(self, context: Tensor, shelf: Shelf, *candidates: np.ndarray | Tensor) -> Tensor:
        return self.head(context + self.project(self.attention(shelf, *candidates)))[:, 0]


class Adfm(Network):
    def __init__(
        self, vocabulary_size: int, levels: int, numbers: int, category_sizes: list[int], config: AdfmConfig
    ) -> None:
        super().__init__(numbers, category_sizes, 256)
        self.config, self.levels, width = config, levels, config.width
        self.table, self.first_bucket = Table(vocabulary_size + 2 * BUCKETS, width), vocabulary_size
        self.short = Attention(width)
        self.project = nn.Linear(levels * (3 * width + HEADS), 256)
        self.selector = Selector(width)
        self.interest, self.adversary = Extractor(width, levels), Extractor(width, levels)

    def steps_for(self, updates: int) -> int:
        return updates + updates // (SELECTOR_EVERY - 1) * (self.config.selection == "learned")

    def _selects_at(self, step: int) -> bool:
        return self.config.selection == "learned" and step % SELECTOR_EVERY == SELECTOR_EVERY - 1

    def trained_at(self, step: int) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if name.startswith("selector") == self._selects_at(step)]

    def _embed(self, behaviours: Behaviours) -> Tensor:
        count, age = bucket(count_scale(behaviours.count), BUCKETS), bucket(age_scale(behaviours.age), BUCKETS)
        buckets = self.first_bucket + count, self.first_bucket + BUCKETS + age
        return self.table(np.column_stack([behaviours.codes, *buckets])).mul_(4)

    def _shelve(self, behaviours: Behaviours, places: np.ndarray, moments: int, gate: Tensor | None = None) -> Shelf:
        vectors = self._embed(behaviours) if gate is None else self._embed(behaviours) * 2 * gate[:, None]
        index = np.full((moments * self.levels, places.max(initial=0) + 1), len(places))
        index[behaviours.segment, places] = np.arange(len(places))
        index = index.reshape(moments, self.levels, -1)
        padded = nn.functional.pad(vectors, (0, 0, 0, 1))
        return Shelf(pick(padded, index), np.r_[behaviours.value, -1][index], index < len(places))

    def select(
        self, coded: CodedLog, moments: Rows, step: int = 0, rng: np.random.Generator | None = None
    ) -> tuple[Behaviours, Tensor, np.ndarray]:
        """The long history's groups, with the gate and the rank of each. Ranks below `keep` are kept."""
        config = self.config
        tokenizers = coded.groups if config.aggregate else [coded.events] * self.levels
        groups = _behaviours(coded, tokenizers, moments, config.max_groups)
        if config.selection == "learned":
            with torch.no_grad():
                vectors = self._embed(groups)
            with torch.set_grad_enabled(self._selects_at(step)):
                gate = self.selector(vectors, groups.segment)
            key = gate.detach().float().logit(1e-6).cpu().numpy()
            if rng:
                # A group that is never kept could never show its worth. Later steps must see what scoring will.
                key = key + EXPLORATION * 0.5 ** (step / EXPLORATION_HALF_LIFE) * rng.standard_normal(
                    len(key), np.float32
                )
            return groups, gate, groups.ranks(key)
        key = -groups.age if config.selection == "latest" else np.sin(groups.age * 12.9898 + groups.codes.sum(1))
        return groups, tensor(np.full(len(key), 0.5, np.float32), self), groups.ranks(key)

    def _logits(self, coded: CodedLog, examples: Examples, step: int, rng: np.random.Generator | None) -> list[Tensor]:
        """The main logits; with `rng`, also the twin's, which are NaN for rows with no leftovers."""
        config, item = self.config, examples.rows.item
        moments, place = examples.rows.moments()
        candidate = 4 * self.table(coded.candidate[item][..., None])
        asked = place, candidate, np.column_stack([level.of_item[item] for level in coded.levels])

        recent = _behaviours(coded, [coded.events] * self.levels, moments, config.short_events)
        recent = recent.take(recent.age <= span(config.short_days))
        short = self.short(self._shelve(recent, recent.ranks(-recent.age), len(moments)), *asked)
        context = self.tabular(examples) + self.project(torch.cat([short, candidate.flatten(1)], 1))

        groups, gate, ranks = self.select(coded, moments, step, rng)
        if config.selection == "none":
            return [self.interest(context, self._pooled(groups, len(moments)), *asked) + self.prior]
        kept = np.flatnonzero(ranks < config.keep)
        shelf = self._shelve(groups.take(kept), ranks[kept], len(moments), pick(gate, kept))
        logits = [self.interest(context, shelf, *asked) + self.prior]
        if rng and config.selection == "learned" and config.adversary:
            # The twin reads a sample of the leftovers, which bounds its cost.
            left = np.flatnonzero(ranks >= config.keep)
            places = groups.take(left).ranks(rng.random(len(left)))
            left, places = left[places < config.keep], places[places < config.keep]
            shelf = self._shelve(groups.take(left), places, len(moments), 1 - pick(gate, left))
            twin = self.adversary(context.detach(), shelf, *asked) + self.prior
            logits.append(twin.masked_fill(tensor(shelf.real.sum((1, 2))[place] == 0, self), torch.nan))
        return logits

    def _pooled(self, groups: Behaviours, moments: int) -> Shelf:
        """The ablation's baseline: each level's mean, with no selection."""
        shape, sizes = (moments, self.levels, 1), np.bincount(groups.segment, minlength=moments * self.levels)
        means = sum_by(self._embed(groups), groups.segment, len(sizes)) / tensor(sizes.clip(1), self)[:, None]
        return Shelf(means.view(*shape, -1), np.full(shape, -1), sizes.reshape(shape) > 0)

    def forward(self, coded: CodedLog, examples: Examples) -> Tensor:
        return self._logits(coded, examples, 0, None)[0]

    def loss(self, coded: CodedLog, examples: Examples, y: Tensor, step: int, rng: np.random.Generator) -> Tensor:
        main, *twin = self._logits(coded, examples, step, rng)
        loss = log_loss(main, y)
        if not twin or not (usable := ~twin[0].isnan()).any():
            return loss
        leftover = log_loss(twin[0][usable], y[usable])
        if not self._selects_at(step):
            return loss + leftover
        # Leftovers that do no better than the base rate are useless enough; unbounded, they would be made to mislead.
        return loss - self.config.adversary * leftover.minimum(log_loss(self.prior.expand_as(y)[usable], y[usable]))
