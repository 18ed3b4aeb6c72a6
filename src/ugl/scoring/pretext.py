"""Rows that the log labels by itself, shaped like the labelled ones.

Labels are often few, while the log holds something like their outcome for every user at every time. The
outcome that agrees best with the training labels becomes a self-supervised task over the whole log.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from ugl.data.log import EventLog, Rows
from ugl.features.counts import FIRST_USE, novelty
from ugl.features.timelines import Timelines, own_events
from ugl.schema.time import DAY, HOUR

WINDOWS = (1, HOUR, *(days * DAY for days in (1, 2, 3, 5, 7, 10, 14, 21, 28, 30, 45, 60, 90)))
MIN_AGREEMENT = 0.3
MOSTLY = 0.9
ITEMS_A_HISTORY = 4
NEIGHBOURS = 200


@dataclass(frozen=True)
class LogOutcome:
    """Whether one of `actions` happens, on the row's item if it has one, within `window`; or whether none does."""

    actions: np.ndarray
    window: int
    inverted: bool
    agreement: float
    summed: str | None = None
    """For an amount, what is added up over those events."""
    values: np.ndarray | None = None

    def of(self, log: EventLog, events: Timelines) -> np.ndarray:
        done = events.where(self.actions[log.action[events.event]])
        if self.values is not None:
            return done.ahead(self.window, self.values[done.event]).clip(0)
        return ((done.ahead(self.window) > 0) ^ self.inverted).astype(np.int8)

    def describe(self, log: EventLog) -> str:
        names = "event" if self.actions.all() else " or ".join(log.actions.filter(self.actions).to_pylist())
        unit, name = (HOUR, "hour") if self.window < DAY else (DAY, "day")
        length = f"{self.window / unit:.3g} {name}{'' if self.window == unit else 's'}"
        when = "at that moment" if self.window < HOUR else f"within {length}"
        if self.summed:
            return f"{self.summed}, over each {names} {when}"
        return f"{'no' if self.inverted else 'any'} {names} {when}"


def closest_outcome(
    log: EventLog, rows: Rows, y: np.ndarray, cutoff: int, amounts: Mapping[str, np.ndarray] | None = None
) -> LogOutcome | None:
    """The outcome most correlated with `y`, judged on rows whose window ends by `cutoff`.

    Where `y` is an amount, it is the sum of one of the `amounts`, which have a value for each event.
    """
    common = np.argsort(-np.bincount(log.action, minlength=len(log.actions)), kind="stable")[:12]
    single = [np.arange(len(log.actions)) == code for code in common]
    # Everything; one action; everything but the commonest, which tends to be a view.
    choices = [np.ones(len(log.actions), bool), *single, *(~mask for mask in single[:1])]
    events = own_events(log, rows)
    sums: list[tuple[str | None, np.ndarray | None]] = [*amounts.items()] if amounts else [(None, None)]
    best = None
    for actions in choices:
        done = events.where(actions[log.action[events.event]])
        for (summed, values), window in product(sums, WINDOWS):
            ended = rows.ts + window <= cutoff
            found = (done.ahead(window) > 0) * 1 if values is None else done.ahead(window, values[done.event])
            outcome, label = (np.cbrt(each[ended].astype(float)) for each in (found, y))
            if ended.mean() < 0.25 or not (np.ptp(label) and np.ptp(outcome)):
                continue
            agreement = round(float(np.corrcoef(outcome, label)[0, 1]), 6)
            if (agreement if summed else abs(agreement)) > (best.agreement if best else MIN_AGREEMENT):
                best = LogOutcome(actions, window, agreement < 0, abs(agreement), summed, values)
    return best


def _at_any_time(log: EventLog, like: Rows, start: int, stop: int, size: int, rng: np.random.Generator) -> Rows:
    """Users at random times, no longer idle than the labelled ones are."""
    draws = 3 * size
    ts = rng.integers(start, stop + 1, draws)
    ts -= (ts - rng.choice(like.ts, draws)) % DAY  # at the labelled rows' times of day
    rows = Rows(rng.choice(np.flatnonzero(np.diff(log.offsets)), draws), ts)
    idle, usual = (own_events(log, Rows(r.user, r.ts)).age() for r in (rows, like))
    return rows[idle <= np.quantile(np.nan_to_num(usual), 0.99)].distinct_histories()[0]


def pretext_rows(
    log: EventLog, like: Rows, y: np.ndarray, outcome: LogOutcome, cutoff: int, size: int, rng: np.random.Generator
) -> tuple[Rows, np.ndarray]:
    """About `size` rows with their outcomes. `log` must end before `cutoff`."""
    stop = cutoff - outcome.window
    start = min(like.ts.min(), stop)
    in_range = (log.ts >= start) & (log.ts <= stop)

    def events_among(mask: np.ndarray, most: int) -> Rows:
        """Histories are equally likely, so that large baskets do not crowd out small ones."""
        events = Rows(log.user, log.ts, log.item)[rng.permutation(np.flatnonzero(mask & in_range))]
        place = events.distinct_histories()[1]
        return events[np.argsort(rng.exponential(np.bincount(place)[place]))[:most]]

    own = own_events(log, like)
    if like.item is None:
        rows = _at_any_time(log, like, start, stop, size, rng)
    elif (own.ahead(1) > 0)[y == 0].mean() > MOSTLY:
        # Each labelled row is itself an event, such as a view that may turn into something more.
        first_use = novelty(log) == FIRST_USE if (own.count == 0).mean() > MOSTLY else True
        rows = events_among(~outcome.actions[log.action] & first_use, size)
    elif (own.count > 0).mean() > MOSTLY:
        # The rows ask about items that the user has had before.
        histories = _at_any_time(log, like, start, stop, size // ITEMS_A_HISTORY, rng)
        histories = histories[np.arange(len(histories)).repeat(ITEMS_A_HISTORY)]
        firsts = log.where(novelty(log) == FIRST_USE)
        first, end = firsts.spans(histories)
        rows = Rows(histories.user, histories.ts, firsts.item[rng.integers(first, end)])
    else:
        # What users chose, against items that labelled users passed over at about the same time.
        chosen = events_among(outcome.actions[log.action], round(size * y.mean()))
        passed = np.flatnonzero(y == 0)[np.argsort(like.ts[y == 0], kind="stable")]
        histories = chosen[np.arange(len(chosen)).repeat(min(max(round(1 / y.mean()) - 1, 1), 20))]
        near = like.ts[passed].searchsorted(histories.ts)
        other = like.item[passed[rng.integers((near - NEIGHBOURS).clip(0), (near + NEIGHBOURS).clip(max=len(passed)))]]
        rows = Rows(np.r_[chosen.user, histories.user], np.r_[chosen.ts, histories.ts], np.r_[chosen.item, other])
    rows = rows[np.sort(rng.permutation(len(rows))[:size])]
    return rows, outcome.of(log, own_events(log, rows))
