"""The history summary's objective. Its heads are linear, so what they learn stands plainly in the served vector."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ugl.data.log import EventLog, Rows
from ugl.encoding.summary import HORIZONS_A_LOG, Summariser, recent_items
from ugl.encoding.tastes import popularity
from ugl.encoding.vocabulary import CodedLog
from ugl.features.bags import count_by_code
from ugl.models.devices import to_device
from ugl.models.summary import SummaryInput, SummaryNetwork
from ugl.schema.time import DAY

WINDOWS = (1 / 8, 1 / 2, 1, 2)  # in horizons
HEAVY_QUANTILES = (0.65, 0.85)
TARGETS_A_FIELD = 100
DRAWS_A_ROW = 40
DORMANT_HORIZONS = 3
DORMANT_SHARE = 0.1
LATE_BIAS = 0.7  # below 1, later times are drawn more often
CALIBRATION_ROWS = 20_000


def draw_rows(log: EventLog, cutoff: int, horizon: int, size: int, rng: np.random.Generator) -> Rows:
    """Users with a history at random times, mostly while they are still around. The last few are at the cutoff."""
    everyone = log.everyone(cutoff)
    start = max(cutoff - HORIZONS_A_LOG * horizon, int(log.ts.min()))
    draws = DRAWS_A_ROW * size
    ts = start + ((cutoff - WINDOWS[0] * horizon - start) * rng.random(draws) ** LATE_BIAS).astype(np.int64)
    rows = Rows(rng.choice(everyone.user, draws), ts)
    first, end = log.spans(rows)
    is_around = ts - log.ts[end - 1] < DORMANT_HORIZONS * horizon
    kept = rows[(end > first) & (is_around | (rng.random(draws) < DORMANT_SHARE))][:size]
    latest = everyone[rng.permutation(len(everyone))[: size // 100 + 1]]
    return Rows(np.r_[kept.user, latest.user], np.r_[kept.ts, latest.ts])


class Outcomes(nn.Module):
    """Yes-or-no questions about each row. The loss is 1 for a model that knows only the base rates."""

    answers: Tensor
    asked: Tensor
    weights: Tensor

    def __init__(self, width: int, answers: np.ndarray, asked: np.ndarray, weights: np.ndarray) -> None:
        """`answers` are [rows, questions], `asked` the same or [rows, 1], and `weights` [questions]."""
        super().__init__()
        rate = ((answers & asked).sum(0) + 0.5) / (asked.sum(0) + 1)
        entropy = -(rate * np.log(rate) + (1 - rate) * np.log1p(-rate))
        self.register_buffer("answers", torch.tensor(answers), persistent=False)
        self.register_buffer("asked", torch.tensor(asked), persistent=False)
        self.register_buffer("weights", torch.tensor(weights / (entropy @ weights)).float(), persistent=False)
        self.head = nn.Linear(width, len(rate))
        # Without the base rates in the bias, the vector's first job would be to supply them.
        self.head.bias.data = torch.tensor(rate).logit().float()
        self.head.weight.data *= 0.1

    def forward(self, users: Tensor, batch: Tensor) -> Tensor:
        asked = self.asked[batch].float()
        losses = functional.binary_cross_entropy_with_logits(
            self.head(users), self.answers[batch].float(), reduction="none"
        )
        return (losses * asked * self.weights).sum() / (asked.mean() * len(batch) + 1)


class OwnCounts(nn.Module):
    """Give back the counts, so that the vector keeps what no other term asks about."""

    counts: Tensor

    def __init__(self, width: int, counts: Tensor) -> None:
        super().__init__()
        self.register_buffer("counts", counts, persistent=False)
        self.head = nn.Linear(width, counts.shape[1])

    def forward(self, users: Tensor, batch: Tensor) -> Tensor:
        return functional.mse_loss(self.head(users), self.counts[batch])


class _Questions:
    """What the log before the cutoff says about some rows."""

    def __init__(self, past: CodedLog, cutoff: int, horizon: int, rows: Rows) -> None:
        self.past = past
        self.log = past.log
        self.cutoff = cutoff
        self.horizon = horizon
        self.rows = rows
        self.first, self.now = self.log.spans(rows)

    def _end(self, horizons: float) -> np.ndarray:
        return self.log.spans(Rows(self.rows.user, self.rows.ts + round(horizons * self.horizon)))[1]

    def _has_passed(self, horizons: float) -> np.ndarray:
        return self.rows.ts + horizons * self.horizon <= self.cutoff

    def future_activity(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Within each window: does the user come back, on many days, and do each action?"""
        log = self.log
        day = (log.ts // DAY - log.ts.min() // DAY).astype(np.int32)
        actions = list(self.past.counted_actions.values())
        answers = []
        for window in WINDOWS:
            end = self._end(window)
            days = count_by_code(day, self.now, end).count_nonzero(1)
            limits = [0, *np.quantile(days, HEAVY_QUANTILES).clip(1)]
            done = count_by_code(log.action, self.now, end, len(log.actions))[:, actions].toarray()
            answers.append(np.column_stack([days[:, None] > limits, done > 0]))
        weights = [1, 0.5, 0.5, *(1.5 / len(actions) for _ in actions)]
        asked = np.column_stack([self._has_passed(window) for window in WINDOWS]).repeat(len(weights), 1)
        return np.hstack(answers), asked, np.tile(weights, len(WINDOWS))

    def future_items(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of those who come back within a horizon: what do they use? A window may be cut short by the cutoff."""
        end = self._end(1)
        return self._items(self.now, end, asked=(end > self.now) & self._has_passed(0.3))

    def past_items(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._items(self.first, self.now, asked=np.ones(len(self.rows), bool))

    @cached_property
    def _popularity(self) -> list[np.ndarray]:
        """Of each field's names, at the cutoff."""
        log = self.log
        everyone = log.everyone(self.cutoff)
        ever = count_by_code(log.item, *log.spans(everyone), len(log.items))
        lately = recent_items(self.past, everyone, 2 * self.horizon)
        return [popularity(ever @ field, lately @ field) for field in self.past.item_fields]

    def _items(
        self, first: np.ndarray, end: np.ndarray, asked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log = self.log
        used = count_by_code(log.item, first, end, len(log.items))
        answers = []
        weights = []
        for place, (field, popular) in enumerate(zip(self.past.item_fields, self._popularity, strict=True)):
            top = np.argsort(-popular, kind="stable")[:TARGETS_A_FIELD]
            answers.append((used @ field[:, top]).astype(bool).toarray())
            weights.append(np.sqrt(popular[top]) / np.sqrt(popular[top]).sum() * (0.5 if place else 1))
        return np.hstack(answers), asked[:, None], np.concatenate(weights)


class SummaryObjective(nn.Module):
    """Inputs and answers are worked out once, for a pool of rows, so a step is a few matrix products."""

    counts: Tensor
    tastes: Tensor

    def __init__(self, past: CodedLog, cutoff: int, summariser: Summariser, terms: Mapping[str, float]) -> None:
        super().__init__()
        config = past.config.summary
        rng = np.random.default_rng(past.config.seed)
        rows = draw_rows(past.log, cutoff, summariser.horizon, config.rows, rng)
        raw = summariser(past, rows, rng)
        self.batch_size = config.batch_size
        self.network = SummaryNetwork(raw.counts.shape[1], raw.tastes.shape[1], config)
        self.network.scales.fit(SummaryInput(raw.counts[:CALIBRATION_ROWS], raw.tastes[:CALIBRATION_ROWS]))
        for name, values in self.network.scales(raw)._asdict().items():
            self.register_buffer(name, values, persistent=False)

        questions = _Questions(past, cutoff, summariser.horizon, rows)
        if sum(field.shape[1] for field in past.item_fields) < 2:  # there is nothing to choose between
            terms = {name: weight for name, weight in terms.items() if not name.endswith("_items")} or {"own_counts": 1}
        self.weights = list(terms.values())
        self.terms = nn.ModuleList(
            OwnCounts(config.width, self.counts)
            if name == "own_counts"
            else Outcomes(config.width, *getattr(questions, name)())
            for name in terms
        )

    def forward(self, rng: np.random.Generator, part: Callable[[int], slice]) -> Tensor:
        drawn = rng.integers(len(self.counts), size=self.batch_size)[part(self.batch_size)]
        batch = to_device(drawn, self.counts.device)
        users = self.network(SummaryInput(self.counts[batch], self.tastes[batch]))
        losses = [weight * term(users, batch) for weight, term in zip(self.weights, self.terms, strict=True)]
        return torch.stack(losses).sum()
