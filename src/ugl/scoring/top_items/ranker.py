"""Trees that rank each user's candidates, learned from what users went on to have in earlier windows."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import lightgbm
import numpy as np
import pyarrow as pa
import scipy.sparse as sparse

from ugl.data.log import EventLog, Rows
from ugl.data.sampling import sampling_hash
from ugl.data.segments import place_in_row
from ugl.features.bags import count_by_code
from ugl.schema.results import Record
from ugl.schema.tables import ONLY_ITEM
from ugl.schema.time import DAY, HOUR
from ugl.scoring.top_items.candidates import candidates
from ugl.scoring.top_items.catalogue import Catalogue

TOP_ITEMS = "top-items"  # its folder, beside the encoder's bundle
HORIZONS_A_LOG = 14
LONGEST_HORIZON = 60 * DAY
WINDOWS = 4
USERS_A_WINDOW = 1_500
USERS_AT_ONCE = 2_000
MIN_HITS = 50
TREES = {
    "objective": "binary", "learning_rate": 0.06, "num_leaves": 15, "min_data_in_leaf": 300, "lambda_l2": 30,
    "feature_fraction": 0.4, "bagging_fraction": 0.5, "bagging_freq": 1, "max_bin": 63,
    "deterministic": True, "force_col_wise": True, "verbose": -1,
}  # fmt: skip
ROUNDS = 150


class Lists(NamedTuple):
    """In order of row and rank."""

    row: np.ndarray
    rank: np.ndarray  # from 1
    item: np.ndarray
    score: np.ndarray


def with_items(log: EventLog) -> EventLog:
    """Without the events that have no item, such as logins."""
    return log if (none := log.items.index(ONLY_ITEM).as_py()) < 0 else log.where(log.item != none)


def horizon_of(log: EventLog) -> int:
    first, last = np.quantile(log.ts, [0.001, 0.999])
    horizon = int((last - first) / HORIZONS_A_LOG)
    return min(horizon // DAY * DAY or max(horizon, HOUR), LONGEST_HORIZON)


def returning(log: EventLog, now: int, horizon: int, most: int) -> tuple[np.ndarray, sparse.csr_array]:
    """Some earlier users who come back within the horizon, and [users, items]: what they then have."""
    rows = log.everyone(now)
    first, end = (log.spans(Rows(rows.user, rows.ts + offset))[1] for offset in (0, horizon))
    back = np.flatnonzero(end > first)
    place = sampling_hash(pa.table({"user_id": log.users.take(rows.user[back]), "ts": rows.ts[back]}))
    back = np.sort(back[np.argsort(place, kind="stable")[:most]])
    return rows.user[back], count_by_code(log.item, first[back], end[back], len(log.items))


class ItemRanker(Record):
    file_name = "ranker.json"

    format_version: int = 1
    cutoff: int
    horizon: int
    users: int
    """Those with an event in the last horizon."""
    trees: str | None
    """None where too few users came back to learn from."""

    @classmethod
    def fit(cls, log: EventLog, items: pa.Table | None, cutoff: int, seed: int = 0) -> Self:
        log = log.before(cutoff)
        horizon = horizon_of(log) if len(log) else DAY
        active = len(np.unique(log.user[log.ts >= cutoff - horizon]))
        names: list[str] = []
        parts = []
        for now in range(cutoff - horizon, cutoff - horizon * (WINDOWS + 1), -horizon):
            users, ahead = returning(log, now, horizon, USERS_A_WINDOW)
            if len(users):
                found = candidates(Catalogue.of(log, items, now, horizon), log, users, 0)
                parts.append((found.matrix, ahead[found.row, found.item] > 0))
                names = list(found.features)
        if not sum(hits.sum() for _, hits in parts) >= MIN_HITS:
            return cls(cutoff=cutoff, horizon=horizon, users=active, trees=None)
        x, y = map(np.concatenate, zip(*parts, strict=True))
        booster = lightgbm.train(TREES | {"seed": seed}, lightgbm.Dataset(x, y, feature_name=names), ROUNDS)
        return cls(cutoff=cutoff, horizon=horizon, users=active, trees=booster.model_to_string())

    @cached_property
    def _booster(self) -> lightgbm.Booster | None:
        return lightgbm.Booster(model_str=self.trees) if self.trees else None

    def lists(
        self, catalogue: Catalogue, log: EventLog, users: np.ndarray, top: int, only_new: bool
    ) -> Iterator[Lists]:
        """Some users at a time. Rows are places in `users`."""
        booster = self._booster
        for first in range(0, len(users), USERS_AT_ONCE):
            found = candidates(catalogue, log, users[first : first + USERS_AT_ONCE], top, only_new)
            features = found.features
            score = features["item/popular_now"] / 3
            if booster and len(score):
                score = np.where(features["user/items"] > 0, booster.predict(found.matrix), score)
            else:
                score = 1 - np.exp(-score - np.nan_to_num(features["own/days_1.0"]))
            order = np.lexsort((-score, found.row))
            rank = place_in_row(found.row.searchsorted(np.arange(USERS_AT_ONCE + 1))) + 1
            best = order[rank <= top]
            yield Lists(first + found.row[best], rank[rank <= top], found.item[best], score[best])
