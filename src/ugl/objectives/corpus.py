"""What pretraining may see, and the examples drawn from it."""

from functools import cached_property

import numpy as np

from ugl.data.log import Rows
from ugl.encoding.vocabulary import CodedLog
from ugl.lifecycle.tokens import ACTION
from ugl.runtime.kernels import kernel
from ugl.schema.time import DAY, span

MIN_MASK_RATE = 0.05
MAX_MASK_RATE = 0.40


def mask_rates(events: np.ndarray, tokens: np.ndarray, mean_rate: float, alpha: float) -> np.ndarray:
    """Per item, clip(c · events^-alpha), with c such that `mean_rate` of all tokens are masked."""
    rarity = np.maximum(events, 1.0) ** -alpha
    low = np.log(MIN_MASK_RATE)
    high = np.log(MAX_MASK_RATE / rarity.min())
    for _ in range(50):
        middle = (low + high) / 2
        rates = (np.exp(middle) * rarity).clip(MIN_MASK_RATE, MAX_MASK_RATE)
        low, high = (middle, high) if np.average(rates, weights=tokens) < mean_rate else (low, middle)
    return rates


@kernel
def _count_ahead(
    ts: np.ndarray, behaviour: np.ndarray, behaviours: int, first: np.ndarray, stop: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    counts = np.zeros((*ends.shape, behaviours + 1), np.float32)
    for row in range(len(first)):
        for window, end in enumerate(ends[row]):
            for event in range(first[row], stop[row]):
                if ts[event] >= end:
                    break
                counts[row, window, 0] += 1
                if behaviour[event]:
                    counts[row, window, behaviour[event]] += 1
    return counts


class Corpus:
    """`coded.log` holds the events before `cutoff`, and no others."""

    def __init__(self, coded: CodedLog, cutoff: int) -> None:
        self.coded = coded
        self.log = coded.log
        self.cutoff = cutoff
        self.config = coded.config.pretrain
        # Half the log is left for histories.
        self.max_window = max(min(span(self.config.max_window_days), int(cutoff - self.log.ts.min()) // 2), 1)
        self.min_window = min(span(self.config.min_window_days), self.max_window // 4 + 1)
        _, self.ends = self.log.spans(
            Rows(np.arange(len(self.log.users)), np.full(len(self.log.users), self.last_time))
        )
        # The square root keeps bots from filling the batches and one-event users from emptying them.
        self.user_weights = np.sqrt(self.ends - self.log.offsets[:-1]).cumsum()

    @property
    def last_time(self) -> int:
        return self.cutoff - self.min_window + 1

    @property
    def notes(self) -> list[str]:
        if self.max_window == span(self.config.max_window_days):
            return []
        return [f"The log is short, so pretraining looks at most {self.max_window / DAY:.3g} days ahead."]

    def draw(self, rng: np.random.Generator) -> Rows:
        """Fresh (user, T) rows: half at one of the user's events, half at any time, quiet stretches included."""
        size = self.config.batch_size
        user = self.user_weights.searchsorted(rng.random(size) * self.user_weights[-1], "right")
        first = self.log.offsets[user]
        begins = self.log.ts[first]
        at_event = np.maximum(self.log.ts[rng.integers(first, self.ends[user])], begins + 1)
        ts = np.where(np.arange(size) % 2, at_event, rng.integers(begins, self.last_time) + 1)
        return Rows(user, ts.clip(max=self.last_time - 1))

    def draw_windows(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        """[rows, windows], none of which passes the cutoff."""
        longest = np.minimum(self.max_window, self.cutoff - rows.ts)[:, None]
        return rng.integers(self.min_window, longest + 1, (len(rows), self.config.windows))

    @cached_property
    def _behaviour(self) -> np.ndarray:
        """Per event, its (action, item)'s rank among the most frequent ones, from 1; 0 for the others."""
        _, pair, counts = np.unique(self.log.pair, return_inverse=True, return_counts=True)
        rank = np.argsort(np.argsort(-counts, kind="stable")) + 1
        return np.where(rank <= self.config.behaviours, rank, 0)[pair]

    @cached_property
    def behaviours(self) -> int:
        """How many are predicted. The first is "any activity"."""
        return int(self._behaviour.max()) + 1

    def ahead(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Per row, the range of its user's events from its time on."""
        return self.log.spans(rows)[1], self.log.offsets[rows.user + 1]

    def count_ahead(self, rows: Rows, windows: np.ndarray) -> np.ndarray:
        """[rows, windows, behaviours]: how often each occurs within each window."""
        ends = rows.ts[:, None] + windows
        return _count_ahead(self.log.ts, self._behaviour, self.behaviours - 1, *self.ahead(rows), ends)

    def mask_rates(self, alpha: float) -> np.ndarray:
        log = self.log
        items = len(self.log.items)
        seen = self.coded.tokens(log.everyone(self.cutoff), self.coded.config.encoder.max_tokens)
        tokens = np.bincount(log.item[seen.event[seen.kind == ACTION]], minlength=items)
        events = np.bincount(log.item, minlength=items)
        rates = np.zeros(items)
        rates[events > 0] = mask_rates(events[events > 0], tokens[events > 0] + 1e-9, self.config.mask_rate, alpha)
        return rates
