"""The users whose served vectors are nearest to a group's."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.feature_repo.fields import KEY
from ugl.integrations.feast.reads import served_snapshot
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError

log = logging.getLogger(__name__)
Parts = Callable[[], Iterator[pa.Table]]


def look_alikes(seeds: list[str], top: int) -> pa.Table:
    if not (found := served_snapshot()):
        raise InputError("Feast serves no vectors yet. Publish some with `ugl run`, or set UGL_HOME to where they are.")
    snapshots, served = found
    return nearest_users(lambda: snapshots.batches(served, [KEY, "embedding"]), seeds, top)


def nearest_users(parts: Parts, seeds: list[str], top: int) -> pa.Table:
    """By the cosine to the seeds' mean, once everyone's mean is taken away. One part is in memory at a time."""
    wanted = pa.array(seeds, pa.string())
    total = np.zeros(1)
    users = 0
    own = []
    for part in parts():
        total = total + _vectors(part).sum(0, dtype=np.float64)
        users += len(part)
        own.append(part.filter(pc.is_in(part[KEY], wanted)))
    known = {user for part in own for user in part[KEY].to_pylist()}
    if unknown := [user for user in seeds if user not in known]:
        if not known:
            raise InputError(f"Feast serves no vector of {listing(unknown, 5)}. IDs are text, and compared exactly.")
        log.warning("%d of the users have no served vector and are left out: %s.", len(unknown), listing(unknown, 5))
    mean = total / users
    direction = _unit(_unit(_vectors(pa.concat_tables(own)) - mean).mean(0))
    best = pa.table({KEY: pa.nulls(0, pa.string()), "similarity": pa.nulls(0, pa.float64())})
    for part in parts():
        scored = pa.table({KEY: part[KEY], "similarity": _unit(_vectors(part) - mean) @ direction})
        best = pa.concat_tables([best, scored.filter(~pc.field(KEY).isin(wanted))])
        best = best.sort_by([("similarity", "descending"), (KEY, "ascending")])[:top]
    return best


def _vectors(part: pa.Table) -> np.ndarray:
    return pc.list_flatten(part["embedding"]).to_numpy().reshape(len(part), -1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
