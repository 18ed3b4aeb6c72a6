"""What everyone's events before one time say about items: how popular they are, and which go together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.linalg
import scipy.sparse as sparse
from safetensors.numpy import load, save

from ugl.data.catalog import Level, level_names
from ugl.data.log import EventLog
from ugl.features.bags import one_hot
from ugl.features.counts import REPEAT, novelty
from ugl.runtime.kernels import kernel
from ugl.scoring.top_items.histories import AGE, DAYS, HALF_LIVES, TENURE, Histories

CORE_ITEMS = 2_500
PENALTY = 400
NEIGHBOURS = 30
STEPS = 4
MOST_STEP_EVENTS = 3_000_000


@kernel
def largest_in_rows(offsets: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """Marks so many of each row's entries. Of equals, the first."""
    keep = np.ones(len(values), np.bool_)
    for row in range(len(offsets) - 1):
        first = offsets[row]
        if offsets[row + 1] - first > most:
            keep[first + np.argsort(-values[first : offsets[row + 1]], kind="mergesort")[most:]] = False
    return keep


def strongest(matrix: sparse.csr_array, most: int) -> sparse.csr_array:
    kept = np.flatnonzero(largest_in_rows(matrix.indptr, matrix.data, most))
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], kept.searchsorted(matrix.indptr)), matrix.shape)


@dataclass(frozen=True)
class Catalogue:
    now: int
    horizon: int
    features: dict[str, np.ndarray]
    popular: np.ndarray
    """The items that have been used, the most popular now first."""
    core: np.ndarray
    together: np.ndarray
    """[core, core]: EASE's weights (Steck, 2019)."""
    follows: sparse.csr_array
    """[items, items]: how often one is used near another, for the whole catalogue."""
    groups: list[sparse.csr_array]
    """[items, values], for some levels of the item table."""

    @classmethod
    def of(cls, log: EventLog, items: pa.Table | None, now: int, horizon: int) -> Self:
        log = log.before(now)
        had = Histories.of(log, log.everyone(now).user, now, horizon)
        features = _features(had)
        used = np.flatnonzero(features["users"])
        popular, lasting = (
            used[np.argsort(-key[used], kind="stable")] for key in (features["popular_now"], features["share_4.0"])
        )
        core = np.union1d(popular[: CORE_ITEMS // 5], lasting[: CORE_ITEMS - CORE_ITEMS // 10])
        x = had.matrix()[:, core]
        gram = (x.T @ x).toarray() + PENALTY * np.eye(len(core), dtype=np.float32)
        inverse = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False) if len(core) else gram
        together = np.ascontiguousarray(np.eye(len(core), dtype=np.float32) - inverse / inverse.diagonal())
        levels = [Level.of(items, name, log.items) for name in level_names(items)[:2]]
        groups = [one_hot(level.of_item, len(level.values)) for level in levels]
        return cls(now, horizon, features, popular, core, together, _follows(log, now, horizon), groups)

    def to_bytes(self) -> bytes:
        arrays = {
            "times": np.array([self.now, self.horizon]),
            "popular": self.popular,
            "core": self.core,
            "together": self.together,
        }
        arrays |= {f"feature/{place:02}/{name}": column for place, (name, column) in enumerate(self.features.items())}
        for place, matrix in enumerate([self.follows, *self.groups]):
            arrays |= {
                f"{place}/{part}": np.asarray(getattr(matrix, part)) for part in ("data", "indices", "indptr", "shape")
            }
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = load(content)
        features = {name.split("/")[2]: arrays[name] for name in sorted(arrays) if name.startswith("feature/")}
        follows, *groups = (
            sparse.csr_array(
                tuple(arrays[f"{place}/{part}"] for part in ("data", "indices", "indptr")),
                arrays[f"{place}/shape"].tolist(),
            )
            for place in range(sum(name.endswith("/indptr") for name in arrays))
        )
        now, horizon = arrays["times"].tolist()
        return cls(now, horizon, features, arrays["popular"], arrays["core"], arrays["together"], follows, groups)


def _features(had: Histories) -> dict[str, np.ndarray]:
    """Shares, so that what is learned at one time holds at another."""

    def total(values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(had.item, values, had.items)

    users = total()
    features = {"users": users}
    previous = users / max(users.sum(), 1)
    for memory, half_life in reversed(list(enumerate(HALF_LIVES))):
        recent = total(np.minimum(had.decayed(memory), 1))
        share = recent / (recent.sum() + 1e-9)
        features[f"share_{half_life}"] = share
        features[f"trend_{half_life}"] = (recent + 1) / (previous * recent.sum() + 1)
        previous = share
    features["popular_now"] = features["share_0.05"] + features["share_0.25"] + features["share_1.0"]
    newcomers = total(0.5 ** (had.values[:, TENURE] / 0.25))
    features["new_share"] = newcomers / (newcomers.sum() + 1e-9)
    features["return_rate"] = total(had.values[:, DAYS] - 1) / (users + 5)
    for name, column, pick, start in (("first_used", TENURE, np.maximum, 0), ("last_used", AGE, np.minimum, np.inf)):
        features[name] = np.full(had.items, start, np.float32)
        pick.at(features[name], had.item, had.values[:, column])
    return {name: column.astype(np.float32) for name, column in features.items()}


def _follows(log: EventLog, now: int, horizon: int) -> sparse.csr_array:
    log = log.where(novelty(log) != REPEAT) if len(log) else log
    if len(log) > MOST_STEP_EVENTS:
        log = log.where(log.ts >= np.partition(log.ts, -MOST_STEP_EVENTS)[-MOST_STEP_EVENTS])
    user = log.user
    size = len(log.items)
    recency = (0.5 ** ((now - log.ts) / (HALF_LIVES[-1] * horizon))).astype(np.float32)
    pairs = sparse.csr_array((size, size), dtype=np.float32)
    for step in range(1, STEPS + 1):
        first = np.flatnonzero((user[:-step] == user[step:]) & (log.item[:-step] != log.item[step:]))
        pairs += sparse.csr_array(
            (recency[first + step] / step**0.5, (log.item[first], log.item[first + step])), pairs.shape
        )
    pairs = pairs + 0.5 * pairs.T
    return strongest((sparse.diags_array(1 / (pairs.sum(1) + 5)) @ pairs).tocsr(), NEIGHBOURS)
