"""What a scorer knows of the log up to its end. Each row reads only what was known before it.

It lies beside the bundle and is not sealed: the bundle names no user, and erasure rewrites these files alone.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from ugl.data.erased import id_hashes, without_erased
from ugl.data.shards.shard import first_events
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.stored import load_table, save_table
from ugl.encoding.bundle import BundleInfo
from ugl.runtime.storage import atomic_write
from ugl.schema.errors import InputError
from ugl.schema.results import Record
from ugl.schema.tables import TIME
from ugl.scoring.calibration import Recalibration

STATE = "state"
USERS = "users.parquet"
FIRST_SEEN = "first-seen.parquet"
ITEM_HISTORY = "item-history.parquet"
ACTIVITY = "activity.parquet"
CLICKS = "clicks.parquet"
FIRST_FORMAT = 3


class StateInfo(Record):
    file_name = "state.json"

    format_version: int = 1
    end: datetime
    """Everyone's events before this time are counted in `activity` and `clicks`."""
    popularity_lasts: timedelta | None = None
    """For how long the popularity of `end` serves as well as the present one. None if no limit showed."""
    active_within: timedelta | None = None
    """Of given labels, the longest that a user had been idle. None for any time."""
    recalibration: Recalibration | None = None


@dataclass(frozen=True)
class ScorerState:
    info: StateInfo
    users: pa.Table | None = None
    first_seen: pa.Table | None = None
    item_history: pa.Table | None = None
    activity: pa.Table | None = None
    """From the scorer's cutoff on."""
    clicks: pa.Table | None = None

    @classmethod
    def beside(cls, bundle: Path, info: BundleInfo) -> Self:
        if info.format_version < FIRST_FORMAT:
            return cls(StateInfo(end=info.cutoff, popularity_lasts=timedelta(days=1)), load_table(bundle / USERS))
        folder = bundle.with_name(STATE)
        try:
            tables = (load_table(folder / name) for name in (USERS, FIRST_SEEN, ITEM_HISTORY, ACTIVITY, CLICKS))
            return cls(StateInfo.read(folder), *tables)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The model's state in {folder} is damaged: {error}. Restore it, or train again."
            ) from None

    def first_events(self, users: pa.Array) -> pa.ChunkedArray:
        """Null for a user whom the training log lacked."""
        if self.first_seen is None:
            return pa.chunked_array([pa.nulls(len(users), TIME)])
        known = self.first_seen["user"].to_numpy()
        asked = _short(id_hashes(users.to_pylist()))
        place = known.searchsorted(asked)
        return self.first_seen["first"].take(pa.array(place, mask=np.append(known, np.uint64(0))[place] != asked))


def first_seen(log: ShardedLog) -> pa.Table:
    """By a hash of each user's ID, so that a call which leaves out their events can be told from a new user's."""
    users = first_events(log.read("user_id", "ts"))
    return pa.table({"user": _short(id_hashes(users["user_id"].to_pylist())), "first": users["first"]}).sort_by("user")


def erase_from(folder: Path, erased: Collection[bytes]) -> None:
    for path in (folder / USERS, folder / FIRST_SEEN):
        if (table := load_table(path)) is None:
            continue
        is_hashed = path.name == FIRST_SEEN
        kept = table.filter(~np.isin(table["user"], _short(erased))) if is_hashed else without_erased(table, erased)
        if len(kept) < len(table):
            with atomic_write(path) as draft:
                save_table(kept, Path(draft))


def _short(hashes: Collection[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(hashes), "<u8")[::4].copy()


def without_ranges(trees: str) -> str:
    """LightGBM's text lists each feature's least and greatest value, which are some user's. It needs neither."""
    return re.sub(r"(?m)^feature_infos=.*", lambda line: re.sub(r"\[\S*\]", "[0:1]", line[0]), trees)
