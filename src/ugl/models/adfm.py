"""ADFM: aggregate a long history, keep its most useful groups, and attend to them from the candidate item."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ugl.config.modelling import AdfmConfig
from ugl.models.encoder import EMBEDDING_GAIN
from ugl.models.layers import EmbeddingSum, Segments, gather_rows, mlp
from ugl.models.ranker import Network, RowInput

HEADS = 2
BUCKETS = 20  # of counts, and again of ages
SELECTOR_EVERY = 4
EXPLORATION = 0.3
EXPLORATION_HALF_LIFE = 40
WORTH_GAIN = 4
# Times the groups that are kept. A twin that reads too few learns nothing, and cannot tell the selector what it missed.
TWIN_READS = 5
NO_VALUE = -1


class Behaviours(NamedTuple):
    """Events or groups of them, latest first, in a sequence for each level and history."""

    codes: Tensor  # [n, 4]: embedding rows of the action, the value, the count and the age
    value: Tensor  # [n]: which item, category or brand
    age: Tensor  # [n], in microseconds
    sequences: Segments


class AdfmInput(NamedTuple):
    short: Behaviours
    long: Behaviours
    sequence: Tensor  # [rows, levels]: which sequence each row reads
    value: Tensor  # [rows, levels]: the candidate's own item, category and so on


class Memory(NamedTuple):
    """Embedded behaviours, for attention to read."""

    vectors: Tensor
    value: Tensor
    sequences: Segments


def top_k(key: Tensor, sequences: Segments, k: int) -> Tensor:
    """Marks each sequence's `k` highest keys; of equal ones, the first."""
    order = key.argsort(descending=True, stable=True)
    order = order[sequences.owner[order].argsort(stable=True)]
    return torch.empty_like(key, dtype=torch.bool).index_copy_(0, order, sequences.position < k)


class Selector(nn.Module):
    """Additive self-attention, linear in the number of groups, and then a gate. It never sees the candidate."""

    def __init__(self, width: int, codes: int) -> None:
        super().__init__()
        # What each action, item, count and age is worth by itself. The embeddings are the extractors' to train.
        self.worth = nn.Parameter(torch.zeros(codes))
        self.own = nn.Linear(width, width)
        self.context = nn.Linear(width, width)
        self.attend = nn.Linear(width, 1)
        self.gate = nn.Linear(width, 1)
        nn.init.zeros_(self.gate.weight)  # no group starts with an advantage
        nn.init.zeros_(self.gate.bias)

    def forward(self, vectors: Tensor, groups: Behaviours) -> Tensor:
        """The gates' logits."""
        sequences = groups.sequences
        weights = (4 * self.attend(vectors).tanh()).exp()  # bounded, so the softmax cannot overflow
        summary = sequences.sum(weights * vectors) / sequences.sum(weights).clamp(1e-9)
        hidden = (self.own(vectors) + gather_rows(self.context(summary), sequences.owner)).relu()
        return self.gate(hidden).squeeze(1) + WORTH_GAIN * gather_rows(self.worth, groups.codes).sum(1)


class Attention(nn.Module):
    """Multi-head attention from the candidate. Being the candidate's own item or category is part of a key."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.same_bonus = nn.Parameter(torch.tensor([6.0, 0.0]))
        # The logit of attending to nothing. So the first head starts out looking for matches alone.
        self.nothing = nn.Parameter(torch.tensor([6.0, 0.0]))

    def forward(self, memory: Memory, candidates: Tensor, inputs: AdfmInput) -> Tensor:
        """[rows, levels * (2 * width + HEADS)], from candidates of [rows * levels, width]."""
        sequence = inputs.sequence.flatten()
        own_value = inputs.value.flatten()[:, None]
        # Each sequence gets a first, empty slot, which stands for nothing.
        vectors = gather_rows(nn.functional.pad(memory.sequences.pad(memory.vectors), (0, 0, 1, 0)), sequence)
        is_real = nn.functional.pad(memory.sequences.mask, (1, 0))[sequence, None]  # [queries, 1, slots]
        values = nn.functional.pad(memory.sequences.pad(memory.value), (1, 0))[sequence]
        is_same = is_real & ((values == own_value) & (own_value != NO_VALUE))[:, None]

        # The key projection is moved to the query's side, which spares projecting every slot.
        queries = self.query(candidates).unflatten(1, (HEADS, -1))  # [queries, heads, size]
        projected = torch.einsum("qhs,hsw->qhw", queries, self.key.weight.unflatten(0, (HEADS, -1)))
        offset = (queries * self.key.bias.view(HEADS, -1)).sum(2) - self.nothing
        unread = torch.where(torch.arange(is_real.shape[2], device=is_real.device) == 0, 0, -torch.inf)
        bias = torch.where(is_real, offset[..., None] + is_same * self.same_bonus[:, None], unread)

        # A last column of the values tells how much weight fell on the candidate's own kind.
        read = torch.cat([vectors, 4 * is_same.transpose(1, 2)], 2)
        mixed = nn.functional.scaled_dot_product_attention(projected, vectors, read, bias, scale=1.0)
        interest = mixed[..., :-1].unflatten(2, (HEADS, -1)).diagonal(dim1=1, dim2=2).transpose(1, 2).flatten(1)
        return torch.cat([interest, interest * candidates, mixed[..., -1]], 1).view(len(inputs.sequence), -1)


class Extractor(nn.Module):
    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.attention = Attention(width)
        self.project = nn.Linear(levels * (2 * width + HEADS), 256)
        self.head = nn.Sequential(nn.SiLU(), mlp(256, 128, 64, 1))

    def forward(self, context: Tensor, memory: Memory, candidates: Tensor, inputs: AdfmInput) -> Tensor:
        return self.head(context + self.project(self.attention(memory, candidates, inputs))).squeeze(1)


class Adfm(Network):
    def __init__(
        self, vocabulary_size: int, levels: int, numbers: int, category_sizes: list[int], config: AdfmConfig
    ) -> None:
        super().__init__(numbers, category_sizes, 256)
        width = config.width
        self.config = config
        self.table = EmbeddingSum(vocabulary_size + 2 * BUCKETS, width, EMBEDDING_GAIN)
        self.short = Attention(width)
        self.project = nn.Linear(levels * (3 * width + HEADS), 256)
        self.selector = Selector(width, len(self.table.weight))
        self.interest = Extractor(width, levels)
        self.adversary = Extractor(width, levels)

    def steps_for(self, updates: int) -> int:
        return updates + updates // (SELECTOR_EVERY - 1) * (self.config.selection == "learned")

    def _is_selectors_turn(self, step: int) -> bool:
        return self.config.selection == "learned" and step % SELECTOR_EVERY == SELECTOR_EVERY - 1

    @cached_property
    def _extractors(self) -> list[nn.Parameter]:
        return [parameter for name, parameter in self.named_parameters() if not name.startswith("selector")]

    def trained_at(self, step: int) -> list[nn.Parameter]:
        return list(self.selector.parameters()) if self._is_selectors_turn(step) else self._extractors

    def select(self, groups: Behaviours, step: int | None = None) -> tuple[Tensor, Tensor]:
        """The gate of each group, and a mark on those that are kept. `step` is given in training."""
        if self.config.selection == "learned":
            with torch.no_grad():
                vectors = self.table(groups.codes)
            with torch.set_grad_enabled(step is not None and self._is_selectors_turn(step)):
                logits = self.selector(vectors, groups)
            gate = logits.sigmoid()
            key = logits.detach()
            if step is not None:
                # A group that is never kept could never show its worth. Later steps must see what scoring will.
                key = key + EXPLORATION * 0.5 ** (step / EXPLORATION_HALF_LIFE) * torch.randn_like(key)
        else:
            gate = torch.full_like(groups.value, 0.5, dtype=torch.float32)
            # The control must give a row the same score every time, so its chance comes from the group itself.
            arbitrary = (groups.age.double() * 12.9898 + groups.codes[:, :2].sum(1)).sin()
            key = -groups.age if self.config.selection == "latest" else arbitrary
        return gate, top_k(key, groups.sequences, self.config.keep)

    def _gated(self, groups: Behaviours, which: Tensor, gate: Tensor) -> Memory:
        """A gate of one half leaves a group as it is."""
        vectors = self.table(groups.codes[which]) * 2 * gather_rows(gate, which)[:, None]
        return Memory(vectors, groups.value[which], groups.sequences.subset(which))

    def _pooled(self, groups: Behaviours) -> Memory:
        """The ablation's baseline: each level's mean, with no selection."""
        filled = groups.sequences.lengths.nonzero()[:, 0]
        means = gather_rows(groups.sequences.mean(self.table(groups.codes)), filled)
        return Memory(means, torch.full_like(filled, NO_VALUE), Segments.of(filled, len(groups.sequences.lengths)))

    def _context(self, rows: RowInput, inputs: AdfmInput) -> tuple[Tensor, Tensor]:
        """What both extractors know of a row beside its long history, and its candidate at each level."""
        assert rows.item is not None
        candidates = self.table(rows.item.reshape(-1, 1))
        recent = Memory(self.table(inputs.short.codes), inputs.short.value, inputs.short.sequences)
        joined = torch.cat([self.short(recent, candidates, inputs), candidates.view(len(rows.item), -1)], 1)
        return self.tabular(rows.numbers, rows.categories) + self.project(joined), candidates

    def _kept(self, groups: Behaviours, gate: Tensor, kept: Tensor) -> Memory:
        if self.config.selection == "none":
            return self._pooled(groups)
        return self._gated(groups, kept.nonzero()[:, 0], gate)

    def forward(self, rows: RowInput, inputs: AdfmInput) -> Tensor:
        context, candidates = self._context(rows, inputs)
        memory = self._kept(inputs.long, *self.select(inputs.long))
        return self.interest(context, memory, candidates, inputs) + self.prior

    def loss(self, rows: RowInput, histories: AdfmInput, y: Tensor, step: int) -> Tensor:
        groups = histories.long
        context, candidates = self._context(rows, histories)
        gate, kept = self.select(groups, step)
        loss = self.error(self.interest(context, self._kept(groups, gate, kept), candidates, histories) + self.prior, y)
        if self.config.selection != "learned" or not self.config.adversary or kept.all():
            return loss

        # The twin reads a sample of the leftovers, which bounds its cost.
        drawn = top_k(torch.rand_like(gate) - kept.float(), groups.sequences, TWIN_READS * self.config.keep) & ~kept
        leftovers = self._gated(groups, drawn.nonzero()[:, 0], 1 - gate)
        has_leftovers = leftovers.sequences.lengths[histories.sequence].any(1).nonzero()[:, 0]
        twin = self.adversary(context.detach(), leftovers, candidates, histories) + self.prior
        y = y[has_leftovers]
        twin_loss = self.error(gather_rows(twin, has_leftovers), y)
        if not self._is_selectors_turn(step):
            return loss + twin_loss
        # Leftovers that do no better than the base rate are useless enough; unbounded, they would be made to mislead.
        return loss - self.config.adversary * twin_loss.minimum(self.error(self.prior.expand_as(y), y))
