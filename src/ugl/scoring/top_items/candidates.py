"""The items that are worth ranking for each user, with their features."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from ugl.data.log import EventLog
from ugl.data.segments import row_of
from ugl.scoring.top_items.catalogue import Catalogue, strongest
from ugl.scoring.top_items.histories import AGE, BY_VISITS, COLUMNS, DAYS, EVENTS_SINCE, TENURE, Histories

OWN, BY_TASTE, POPULAR, FOLLOWING = 25, 30, 20, 12
RECENT_ITEMS = 30
MOST_SKIPPED = 5_000


class Candidates(NamedTuple):
    row: np.ndarray
    item: np.ndarray
    features: dict[str, np.ndarray]

    @property
    def is_new(self) -> np.ndarray:
        return np.isnan(self.features["own/days"])

    @property
    def matrix(self) -> np.ndarray:
        return np.array(list(self.features.values()), np.float32).T


def candidates(
    catalogue: Catalogue, log: EventLog, users: np.ndarray, least: int, only_new: bool = False
) -> Candidates:
    """In order of the users. Each has `least` new items or more, where the catalogue has them."""
    had = Histories.of(log, users, catalogue.now, catalogue.horizon)
    seen = had.matrix()
    core = catalogue.core
    lately = had.matrix(1 / (1 + had.values[:, EVENTS_SINCE] / 3) + had.decayed(2).clip(max=1))
    tastes = [
        _scaled(weights[:, core] @ catalogue.together)
        for weights in (had.matrix(np.log1p(had.decayed(3)) + 0.05), strongest(lately, RECENT_ITEMS))
    ]
    following = strongest(lately, RECENT_ITEMS) @ catalogue.follows

    picked = bestsellers(catalogue, seen, max(least, POPULAR))
    fame = catalogue.features["popular_now"][core]
    liking = tastes[0] + tastes[1] + 1.5 * fame / fame.max(initial=1e-9)
    liking[seen[:, core].nonzero()] = -np.inf
    if len(core) > (most := max(least, BY_TASTE)):
        liking[liking < np.partition(liking, -most)[:, -most, None]] = -np.inf
    picked += _marked(liking > -np.inf, core, had.items)
    picked += strongest(following - following * seen, FOLLOWING)
    if not only_new:
        picked += strongest(had.matrix(had.values[:, BY_VISITS] + had.decayed(2) + 1e-9), max(least, OWN))
    picked.sort_indices()
    row = row_of(picked.indptr)
    item = picked.indices

    entry = _at(had.matrix(np.arange(1, len(had.item) + 1)), row, item)
    own = np.vstack([np.full((1, len(COLUMNS)), np.nan, np.float32), had.values])[entry]
    features = {f"own/{name}": column for name, column in zip(COLUMNS, own.T, strict=True)}
    features["own/day_share"] = own[:, DAYS] / (had.visits[row] + 1)
    features["own/overdue"] = own[:, AGE] * own[:, DAYS] / (own[:, TENURE] + 0.1)
    features |= {f"item/{name}": column[item] for name, column in catalogue.features.items()}
    place = np.full(had.items, -1)
    place[core] = np.arange(len(core))
    for name, taste in zip(("taste", "recent_taste"), tastes, strict=True):
        features[name] = np.where(place[item] < 0, np.nan, taste[row, place[item]]) if len(core) else np.empty(0)
    features["following"] = _at(following, row, item)
    weights = had.matrix(had.decayed(3) + 0.05)
    for level, groups in enumerate(catalogue.groups):
        shares = (weights @ groups)[row].multiply(groups[item]).sum(1) / (weights.sum(1)[row] + 1)
        features[f"group_{level}"] = shares
        features[f"group_{level}_lift"] = shares / (
            (groups @ (groups.T @ catalogue.features["share_4.0"]))[item] + 0.01
        )
    features |= {f"user/{name}": column[row] for name, column in _of_users(had, catalogue).items()}
    return Candidates(row, item, features)


def bestsellers(catalogue: Catalogue, seen: sparse.csr_array, top: int) -> sparse.csr_array:
    """[users, items]: the ranks of the most popular items that each user has not `seen`."""
    popular = catalogue.popular[: top + min(np.diff(seen.indptr).max(initial=0), MOST_SKIPPED)]
    is_new = seen[:, popular].toarray() == 0
    rank = is_new.cumsum(1, dtype=np.int32)
    row, column = (is_new & (rank <= top)).nonzero()
    return sparse.csr_array((rank[row, column].astype(np.float32), (row, popular[column])), seen.shape)


def _of_users(had: Histories, catalogue: Catalogue) -> dict[str, np.ndarray]:
    items = np.diff(had.offsets)
    days = had.matrix(had.values[:, DAYS]).sum(1)
    return {
        "items": items,
        "visits": had.visits,
        "idle": np.append(had.values[:, AGE], np.nan)[np.where(items > 0, had.offsets[:-1], -1)],
        "items_a_visit": days / (had.visits + 0.5),
        "repeat_share": 1 - (items + 1) / (days + 1),
        "recent": had.matrix(had.decayed(2)).sum(1),
        "mainstream": had.matrix() @ np.log1p(catalogue.features["users"]) / (items + 0.5),
    }


def _scaled(scores: np.ndarray) -> np.ndarray:
    return scores / (scores.max(1, keepdims=True, initial=0) + 0.01)


def _marked(mask: np.ndarray, items: np.ndarray, size: int) -> sparse.csr_array:
    row, column = mask.nonzero()
    return sparse.csr_array((np.ones(len(row), np.float32), (row, items[column])), (len(mask), size))


def _at(matrix: sparse.csr_array, row: np.ndarray, item: np.ndarray) -> np.ndarray:
    matrix.sort_indices()
    return matrix[row, item] if len(row) else np.empty(0, matrix.dtype)
