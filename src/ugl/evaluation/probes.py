"""How useful frozen vectors are to another team: linear probes on outcomes that the log supplies.

Each probe is a logistic regression. A user's score comes from one that was fitted on other users.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch

from ugl.config.promotion import PromotionConfig
from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog, Rows
from ugl.data.sampling import sampling_hash
from ugl.evaluation.bootstrap import UserBootstrap
from ugl.evaluation.metrics import auc_or_chance
from ugl.features.bags import count_by_code
from ugl.schema.evaluation import Interval, ProbeMetrics
from ugl.schema.time import DAY

WINDOWS = 2
LONGEST_WINDOW = 30 * DAY
ACTIVE_WINDOWS = 3  # a user is asked about if seen in so many windows before
USERS_A_WINDOW = 3_000
TARGETS_A_LEVEL = 20
HEAVY_QUANTILE = 0.8
FEWEST = 20  # rows of each class, for a target to count
FOLDS = 3
PENALTIES = (30.0, 300.0)
MAX_RESAMPLES = 200


class Targets(NamedTuple):
    y: np.ndarray  # [rows, targets]
    asked: np.ndarray  # [rows, targets]: the rows that a target applies to

    @property
    def has_enough(self) -> np.ndarray:
        return np.minimum((self.y & self.asked).sum(0), (~self.y & self.asked).sum(0)) >= FEWEST

    def take(self, rows: np.ndarray | slice = slice(None), targets: np.ndarray | slice = slice(None)) -> Targets:
        return Targets(self.y[rows][:, targets], self.asked[rows][:, targets])

    def auc(self, scores: np.ndarray) -> float:
        columns = zip(self.y.T, self.asked.T, scores.T, strict=True)
        return fmean(auc_or_chance(y[asked], score[asked]) for y, asked, score in columns)


# By family: [rows, targets].
Scores = dict[str, np.ndarray]


@dataclass(frozen=True)
class Probes:
    """`activity`: comes back, is a heavy user, does each action. `taste`: of those who come back, who uses a
    popular item or category. `new`: the same, of those who never have.
    """

    rows: Rows
    window: int
    fold: np.ndarray
    families: dict[str, Targets]

    @classmethod
    def of(cls, log: EventLog, items: pa.Table | None, start: int, end: int) -> Self | None:
        """On the period from `start` to `end`. None if it is too short or too quiet."""
        window = min((end - start) // WINDOWS, LONGEST_WINDOW)
        return cls.at(log, items, start + window * np.arange(WINDOWS), window) if window > 0 else None

    @classmethod
    def latest(cls, log: EventLog, items: pa.Table | None, start: int, end: int) -> Self | None:
        return cls.of(log, items, max(start, end - WINDOWS * LONGEST_WINDOW), end)

    @classmethod
    def at(
        cls, log: EventLog, items: pa.Table | None, dates: np.ndarray, window: int, most_users: int = USERS_A_WINDOW
    ) -> Self | None:
        place = sampling_hash(pa.table({"user_id": log.users}))
        users = [_active_users(log, place, date, window, most_users) for date in dates.tolist()]
        rows = Rows(np.concatenate(users), dates.repeat(list(map(len, users))))
        if not len(rows):
            return None
        families = {
            name: each.take(targets=each.has_enough) for name, each in _families(log, items, rows, window).items()
        }
        families = {name: targets for name, targets in families.items() if targets.y.size}
        # The hash's low digits, since its high ones have chosen the users.
        fold = (place[rows.user] * 2**32).astype(np.int64) % FOLDS
        return cls(rows, window, fold, families) if families else None

    def scores(self, vectors: np.ndarray) -> Scores:
        return {
            name: max((cross_fitted(vectors, targets, self.fold, each) for each in PENALTIES), key=targets.auc)
            for name, targets in self.families.items()
        }

    def metrics(self, name: str, scores: Scores) -> ProbeMetrics:
        families = {family: targets.auc(scores[family]) for family, targets in self.families.items()}
        return ProbeMetrics(name=name, auc=fmean(families.values()), families=families)

    def gains(self, scores: Scores, rivals: Sequence[Scores | None], config: PromotionConfig) -> list[Interval | None]:
        """The mean AUC of `scores` less that of each rival, with its interval over users. A rival of None counts 0."""
        fewer = config.model_copy(update={"resamples": min(config.resamples, MAX_RESAMPLES)})
        bootstrap = UserBootstrap(np.zeros(len(self.rows)), self.rows.user, fewer)

        def resampled(each: Scores) -> np.ndarray:
            means = [
                np.nanmean(list(map(bootstrap.aucs, each[family].T, targets.y.T, targets.asked.T, strict=True)), 0)
                for family, targets in self.families.items()
            ]
            return np.mean(means, 0)

        own = resampled(scores)
        return [bootstrap.interval(own - (resampled(rival) if rival else 0)) for rival in rivals]


def effective_rank(vectors: np.ndarray) -> float:
    """How many directions the vectors really use: the exponential of the entropy of their variances."""
    variances = np.linalg.svd(vectors - vectors.mean(0), compute_uv=False).astype(np.float64) ** 2
    shares = variances[variances > 0] / variances.sum()
    return float(np.exp(-(shares * np.log(shares)).sum()))


def _active_users(log: EventLog, place: np.ndarray, date: int, window: int, most: int) -> np.ndarray:
    everyone = log.everyone(date)
    _, end = log.spans(everyone)
    active = everyone.user[log.ts[end - 1] >= date - ACTIVE_WINDOWS * window]
    return np.sort(active[np.argsort(place[active], kind="stable")[:most]])


def _families(log: EventLog, items: pa.Table | None, rows: Rows, window: int) -> dict[str, Targets]:
    first, now = log.spans(rows)
    _, end = log.spans(Rows(rows.user, rows.ts + window))
    days = count_by_code(log.ts // DAY - log.ts.min() // DAY, now, end).count_nonzero(1)
    came_back = (days > 0)[:, None]
    is_heavy = (days > max(np.quantile(days, HEAVY_QUANTILE), 1))[:, None]
    actions = _most_used(log.action, first, now, end)[1] if np.ptp(log.action) else np.empty((len(rows), 0), bool)
    activity = np.hstack([came_back, is_heavy, actions])
    families = {"activity": Targets(activity, np.ones_like(activity))}
    if np.ptp(log.item):
        groups = [Level.of(items, name, log.items).of_item[log.item] for name in level_names(items)[:1]]
        used = [_most_used(codes, first, now, end) for codes in (log.item, *groups)]
        before, after = map(np.hstack, zip(*used, strict=True))
        families["taste"] = Targets(after, came_back & np.ones_like(after))
        families["new"] = Targets(after, came_back & ~before)
    return families


def _most_used(codes: np.ndarray, first: np.ndarray, now: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the codes that most rows have in their window: whether each row had them before, and in it."""
    after = count_by_code(codes, now, end)
    top = np.argsort(-after.count_nonzero(0), kind="stable")[:TARGETS_A_LEVEL]
    return count_by_code(codes, first, now)[:, top].toarray() > 0, after[:, top].toarray() > 0


def cross_fitted(vectors: np.ndarray, targets: Targets, fold: np.ndarray, penalty: float) -> np.ndarray:
    """Each fold's scores by a fit on the others. All folds and targets are the columns of one regression."""
    x = torch.as_tensor(((vectors - vectors.mean(0)) / (vectors.std(0) + 1e-6)).clip(-6, 6), dtype=torch.float32)
    y = torch.as_tensor(targets.y, dtype=torch.float32)[:, None]
    fitted = torch.as_tensor((fold[:, None] != np.arange(fold.max() + 1))[..., None] & targets.asked[:, None]).float()
    rows = fitted.sum(0).clamp(1)  # [folds, targets]
    base_rate = ((fitted * y).sum(0) + 0.5) / (rows + 1)
    # Scaled by each target's curvature, so that a few steps of one optimiser suit rare and common targets alike.
    scale = (base_rate * (1 - base_rate) + penalty / rows).rsqrt()
    weights = torch.zeros(x.shape[1] + 1, *rows.shape, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=25, history_size=8, line_search_fn="strong_wolfe")

    def logits() -> torch.Tensor:
        return torch.tensordot(x, weights[1:] * scale, 1) + weights[0] * scale + base_rate.logit()

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        z = logits()
        total = torch.nn.functional.binary_cross_entropy_with_logits(z, y.expand_as(z), fitted / rows, reduction="sum")
        total = total + (penalty / rows * (weights[1:] * scale).square()).sum() / 2
        total.backward()
        return total.detach()

    optimiser.step(loss)
    # Less each fold's base rate, which would rank a held-out fold low for having many positives.
    return (logits() - base_rate.logit()).detach().numpy()[np.arange(len(fold)), fold]
