"""The rows that the history summary trains on, and what the log says about them."""

import numpy as np
import scipy.sparse as sparse

from ugl.data.log import EventLog, Rows
from ugl.encoding.summary import HORIZONS_A_LOG
from ugl.encoding.tastes import Usage
from ugl.encoding.vocabulary import CodedLog
from ugl.features.bags import count_by_code
from ugl.objectives.heads import base_rates
from ugl.schema.time import DAY

WINDOWS = (1 / 8, 1 / 2, 1, 2)  # in horizons
HEAVY_QUANTILES = (0.65, 0.85)
TARGETS_A_FIELD = 100
DRAWS_A_ROW = 40
DORMANT_HORIZONS = 3
DORMANT_SHARE = 0.1
LATE_BIAS = 0.7  # below 1, later times are drawn more often
MIN_ENTROPY = 0.03
LARGE_QUANTILE = 0.85
EASE_NAMES = 1_500
EASE_TARGETS = 300
EASE_PENALTY = 3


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


class Questions:
    """What the log before the cutoff says about some rows."""

    def __init__(self, past: CodedLog, cutoff: int, horizon: int, rows: Rows, usage: list[Usage]) -> None:
        self.usage = usage
        self.past = past
        self.log = past.log
        self.cutoff = cutoff
        self.horizon = horizon
        self.rows = rows
        self.first, self.now = self.log.spans(rows)

    def end(self, horizons: float) -> np.ndarray:
        return self.log.spans(Rows(self.rows.user, self.rows.ts + round(horizons * self.horizon)))[1]

    def has_passed(self, horizons: float) -> np.ndarray:
        return self.rows.ts + horizons * self.horizon <= self.cutoff

    def future_activity(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Within each window: does the user come back, on many days, do each action, and run up a large amount?"""
        log = self.log
        day = (log.ts // DAY - log.ts.min() // DAY).astype(np.int32)
        actions = list(self.past.counted_actions.values())
        numbers = [each.read(log) for each in self.past.vocabulary.properties if each.values is None]
        running = np.array([np.r_[0, np.nan_to_num(each).cumsum()] for each in numbers]).reshape(-1, len(log) + 1).T
        answers = []
        for window in WINDOWS:
            end = self.end(window)
            days = count_by_code(day, self.now, end).count_nonzero(1)
            limits = [0, *np.quantile(days, HEAVY_QUANTILES).clip(1)]
            done = count_by_code(log.action, self.now, end, len(log.actions))[:, actions].toarray()
            totals = (running[end] - running[self.now]).astype(np.float32)  # so that equal sums tie
            is_large = totals > np.quantile(totals, LARGE_QUANTILE, 0)
            answers.append(np.column_stack([days[:, None] > limits, done > 0, is_large]))
        weights = [1, 0.5, 0.5, *(1.5 / len(actions) for _ in actions), *(1 / len(numbers) for _ in numbers)]
        asked = np.column_stack([self.has_passed(window) for window in WINDOWS]).repeat(len(weights), 1)
        # A rare action has a small loss, and matters no less to whoever asks about it.
        _, entropy = base_rates(np.hstack(answers), asked)
        return np.hstack(answers), asked, np.tile(weights, len(WINDOWS)) / entropy.clip(MIN_ENTROPY)

    def future_items(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of those who come back within a horizon: what do they use? A window may be cut short by the cutoff."""
        end = self.end(1)
        return self._items(self.now, end, asked=(end > self.now) & self.has_passed(0.3))

    def past_items(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._items(self.first, self.now, asked=np.ones(len(self.rows), bool))

    def similar_items(self) -> np.ndarray:
        """How well each popular name goes with what the user has had, by EASE (Steck, 2019).

        Unlike what one user went on to choose, these answers have no noise for the network to learn by heart.
        """
        names = np.argsort(-np.concatenate([each.weight * each.popularity for each in self.usage]), kind="stable")[
            :EASE_NAMES
        ]
        of_item = sparse.hstack(self.past.item_fields, "csr")[:, names]

        def had(rows: Rows) -> sparse.csr_array:
            bags = (count_by_code(self.log.item, *self.log.spans(rows), len(self.log.items)) @ of_item).astype(bool)
            return sparse.diags_array((bags.sum(1) + 3) ** -0.5, dtype=np.float32) @ bags

        everyone = had(self.log.everyone(self.cutoff))
        gram = (everyone.T @ everyone).toarray()
        ridge = gram + EASE_PENALTY * gram.diagonal().mean() * np.eye(len(gram))
        inverse = np.linalg.solve(ridge, np.eye(len(gram))[:, :EASE_TARGETS])
        weights = (-inverse / inverse.diagonal()).astype(np.float32)
        np.fill_diagonal(weights, 0)
        scores = had(self.rows) @ weights
        return ((scores - scores.mean(0)) / (scores.std(0) + 1e-6)).clip(-5, 5)

    def _items(
        self, first: np.ndarray, end: np.ndarray, asked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        log = self.log
        used = count_by_code(log.item, first, end, len(log.items))
        answers = []
        weights = []
        for place, (field, (popular, weight)) in enumerate(zip(self.past.item_fields, self.usage, strict=True)):
            top = np.argsort(-popular, kind="stable")[:TARGETS_A_FIELD]
            answers.append((used @ field[:, top]).astype(bool).toarray())
            weights.append(np.sqrt(popular[top]) / np.sqrt(popular[top]).sum() * weight * (0.5 if place else 1))
        return np.hstack(answers), asked[:, None], np.concatenate(weights)
