"""The loss terms from which UGL, MSDP and their rivals are made."""

import pkgutil
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ugl.encoding.batch import END_FIELD, FREQ_FIELD, age_scale, bucket
from ugl.models.devices import to_device
from ugl.models.layers import PiecewiseLinear, gather_rows, mlp
from ugl.objectives.corpus import Corpus
from ugl.objectives.masking import Masker
from ugl.objectives.objective import Draw, TermFactory
from ugl.schema.errors import InputError

BUCKETS = 12
RANDOM_ITEMS = 64
NEXT_EVENTS = 2
BASE_RATE_BATCHES = 16
FIXED_WINDOWS = (1 / 18, 1 / 6, 1 / 3, 2 / 3, 1)  # 5, 15, 30, 60 and 90 days, as shares of the longest


def _cross_entropy(logits: Tensor, target: np.ndarray) -> Tensor:
    """Zero, not NaN, when nothing is asked."""
    total = functional.cross_entropy(logits, to_device(target, logits.device), reduction="sum")
    return total / max(len(target), 1)


class NameEvents(nn.Module):
    """Predicts events' actions and items. Items compete with the batch's others and a few random ones."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.action = nn.Linear(width, len(corpus.coded.vocabulary.actions) + 1)
        self.item = nn.Linear(width, width)

    def forward(self, draw: Draw, hidden: Tensor, event: np.ndarray) -> Tensor:
        coded = draw.corpus.coded
        log = draw.corpus.log
        offered = np.r_[log.item[event], log.item[draw.rng.integers(len(log), size=RANDOM_ITEMS)]]
        items, target = np.unique(offered, return_inverse=True)
        item_logits = self.item(hidden) @ draw.encoder.table(draw.tensor(coded.item[items])).T / draw.encoder.table.gain
        action = coded.action[log.action[event]] - coded.vocabulary.unknown[0]
        return _cross_entropy(item_logits, target[: len(event)]) + _cross_entropy(self.action(hidden), action)


class MaskedTokens(nn.Module):
    """Fill in hidden tokens: their action, item, frequency and end."""

    def __init__(self, corpus: Corpus, width: int, by_rarity: bool) -> None:
        super().__init__()
        self.masker = Masker(corpus, corpus.config.mask_alpha if by_rarity else 0)
        self.name = NameEvents(corpus, width)
        self.numbers = nn.Linear(width, 2 * BUCKETS)

    def forward(self, draw: Draw) -> Tensor:
        masked = draw.masked(self.masker)
        hidden = masked.outputs
        targets = masked.targets
        buckets = bucket(draw.batch.numbers[targets][:, [END_FIELD, FREQ_FIELD]], BUCKETS)
        numbers = _cross_entropy(self.numbers(hidden).view(-1, BUCKETS), buckets.ravel())
        return self.name(draw, hidden, draw.batch.event[targets]) + numbers


def _occurrence_loss(logits: Tensor, counts: Tensor) -> Tensor:
    """Per window. Most behaviours are rare, so a plain mean would leave almost no gradient."""
    losses = functional.binary_cross_entropy_with_logits(logits, (counts > 0).float(), reduction="none")
    return losses.sum(-1) / counts.shape[-1] ** 0.5


def _frequency_loss(logits: Tensor, counts: Tensor) -> Tensor:
    # The first class stands for "any activity" in counts; here it takes what no frequent behaviour does.
    shares = torch.cat([counts[..., :1] - counts[..., 1:].sum(-1, keepdim=True), counts[..., 1:]], -1).log1p()
    return -(functional.normalize(shares, 1, -1) * logits.log_softmax(-1)).sum(-1)


def _window_head(corpus: Corpus, width: int, windows: np.ndarray) -> nn.Sequential:
    """With each behaviour's base rate as its bias. Left to supply those, all users' vectors would point one way."""
    rng = np.random.default_rng(0)
    counts = np.concatenate([corpus.count_ahead(corpus.draw(rng), windows) for _ in range(BASE_RATE_BATCHES)])
    rates = ((counts > 0).sum(0) + 0.5) / (len(counts) + 1)
    head = mlp(width, 2 * width, rates.size)
    head[-1].bias = nn.Parameter(torch.tensor(rates, dtype=torch.float32).logit().flatten())
    return head


class PromptedOccurrence(nn.Module):
    """MSDP: which behaviours occur within a random window. The window enters the head, not the encoder."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.prompt = PiecewiseLinear(1, width, bins=32)
        self.head = _window_head(corpus, width, np.array([corpus.max_window // 2]))

    def logits(self, users: Tensor, windows: np.ndarray) -> Tensor:
        return self.head(
            users[:, None] + self.prompt(to_device(age_scale(windows).astype(np.float32)[..., None], users.device))
        )

    def forward(self, draw: Draw) -> Tensor:
        windows = draw.corpus.draw_windows(draw.rows, draw.rng)
        counts = draw.tensor(draw.corpus.count_ahead(draw.rows, windows))
        return _occurrence_loss(self.logits(draw.users, windows), counts).mean()


class FixedWindows(nn.Module):
    """A head for each fixed window, of occurrence (DP) or of frequencies (SUMN)."""

    def __init__(self, corpus: Corpus, width: int, shares: tuple[float, ...], occurrence: bool) -> None:
        super().__init__()
        self.windows = (np.array(shares) * corpus.max_window).astype(np.int64)
        self.head = _window_head(corpus, width, self.windows)
        self.loss = _occurrence_loss if occurrence else _frequency_loss

    def forward(self, draw: Draw) -> Tensor:
        counts = draw.tensor(draw.corpus.count_ahead(draw.rows, self.windows))
        ended = draw.tensor(draw.rows.ts[:, None] + self.windows <= draw.corpus.cutoff)
        return (self.loss(self.head(draw.users).view_as(counts), counts) * ended).sum() / ended.sum().clamp(1)


class Consistency(nn.Module):
    """MSDP's regulariser: pull the vector of a partly hidden history toward the whole one's."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.masker = Masker(corpus, corpus.config.mask_alpha)
        self.predictor = mlp(width, width // 2 + 1, width)

    def forward(self, draw: Draw) -> Tensor:
        predicted = self.predictor(draw.masked(self.masker).users)
        return 1 - functional.cosine_similarity(predicted, draw.users.detach()).mean()


class NextEvents(nn.Module):
    """PTUM's second task: name the next few events."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.ahead = nn.Linear(width, NEXT_EVENTS * width)
        self.name = NameEvents(corpus, width)

    def forward(self, draw: Draw) -> Tensor:
        first, stop = draw.corpus.ahead(draw.rows)
        event = first[:, None] + np.arange(NEXT_EVENTS)
        exists = np.flatnonzero(event < stop[:, None])
        hidden = gather_rows(self.ahead(draw.users).view(event.size, -1), draw.tensor(exists))
        return self.name(draw, hidden, event.ravel()[exists])


class PeriodContrast(nn.Module):
    """UserBERT's second task: match the earlier half of a history with its later half."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width)

    def forward(self, draw: Draw) -> Tensor:
        batch = draw.batch
        tokens = np.bincount(batch.row, batch.event >= 0)
        later = np.arange(len(batch.row)) - batch.offsets[batch.row] <= tokens[batch.row] / 2
        both = draw.tensor(np.flatnonzero(tokens > 1))
        halves = (self.project(gather_rows(draw.encode(batch.without(half)).users, both)) for half in (later, ~later))
        earlier_half, later_half = (functional.normalize(half) for half in halves)
        return _cross_entropy(10 * earlier_half @ later_half.T, np.arange(len(both)))


TERMS: dict[str, TermFactory] = {
    "masked_by_rarity": partial(MaskedTokens, by_rarity=True),
    "masked_uniformly": partial(MaskedTokens, by_rarity=False),
    "prompted_occurrence": PromptedOccurrence,
    "consistency": Consistency,
    "next_events": NextEvents,
    "period_contrast": PeriodContrast,
    "static_occurrence": partial(FixedWindows, shares=(1 / 3,), occurrence=True),
    "static_frequency": partial(FixedWindows, shares=(1 / 3,), occurrence=False),
    "multi_occurrence": partial(FixedWindows, shares=FIXED_WINDOWS, occurrence=True),
    "multi_frequency": partial(FixedWindows, shares=FIXED_WINDOWS, occurrence=False),
}


def find_term(term: str | TermFactory) -> TermFactory:
    """A built-in term by name, or the user's own, itself or as `module:attribute`."""
    if not isinstance(term, str):
        return term
    try:
        return TERMS.get(term) or pkgutil.resolve_name(term)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The term {term!r} is none of {', '.join(TERMS)}, and cannot be imported: {error}.") from None
