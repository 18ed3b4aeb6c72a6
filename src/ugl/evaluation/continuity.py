"""Whether a log continues the one that is served, or is partial, stale or foreign."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.serving import ServingConfig
from ugl.data.catalog import look_up
from ugl.data.log import times
from ugl.data.sampling import sampled
from ugl.data.shards.shard import first_events
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.span import default_as_of
from ugl.schema.time import DAY, instant, micros, span

FIELDS = ["user_id", "tenure_days", "days_since_last_seen", "events_total"]
MAX_USERS = 100_000
# Exports differ a little: copies of events are removed, and times are corrected.
KEPT_EVENTS = 0.8
LATER_START = DAY
ROUNDING = 1_000


@dataclass(frozen=True)
class Known:
    """What a snapshot tells of the log that it was made from. Of many users, a sample."""

    as_of: datetime
    share: float
    users: pa.ChunkedArray
    first: np.ndarray
    last: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, as_of: datetime, users: int, parts: Iterable[pa.Table]) -> Self | None:
        if not users:
            return None
        share = min(1, MAX_USERS / users)
        table = pa.concat_tables(sampled(part, share) for part in parts)
        first, last = (micros(as_of) - np.rint(table[name].to_numpy() * DAY).astype(np.int64) for name in FIELDS[1:3])
        return cls(as_of, share, table["user_id"], first, last, table["events_total"].to_numpy())


def missing_from(
    log: ShardedLog, as_of: datetime, known: Known, config: ServingConfig, is_backfill: bool = False
) -> str | None:
    """What serving the log would take away, as a sentence that names no user, since MLflow keeps it.

    A backfill's log need only reach its own `as_of`.
    """
    if not config.min_user_share:
        return None
    first, events = _in_log(log, known)
    is_present = events > 0
    end = micros(default_as_of(log))
    is_stale = (is_present & (known.last > end + ROUNDING)).any()
    if is_stale and not is_backfill:
        latest = instant(int(known.last.max()))
        return f"the log ends at {instant(end):%F %T} UTC, and Feast serves events up to {latest:%F %T}."

    reach = micros(as_of if is_stale else known.as_of)
    expired = end - span(config.retention_days) + DAY if config.retention_days else 0
    is_due = (known.first < reach) & (known.last >= expired) & ((known.last < reach) | (known.first >= expired))
    is_short = (first > known.first + LATER_START) | ((events < KEPT_EVENTS * known.events) & (known.last < reach))
    is_short &= is_present & (known.first >= expired)
    absent, short = (np.flatnonzero(is_due & fault) for fault in (~is_present, is_short))
    if len(absent) + len(short) <= (1 - config.min_user_share) * is_due.sum():
        return None

    def some(users: np.ndarray) -> str:
        return f"{len(users) / is_due.sum():.0%} of the users that Feast serves"

    findings = []
    if len(absent):
        findings.append(f"lacks {some(absent)}")
    if len(short):
        user = short[np.argmax(known.events[short] - events[short])]
        findings.append(
            f"lacks earlier events of {some(short)}: one had {known.events[user]:,} from "
            f"{instant(int(known.first[user])):%F} on, and has {events[user]:,} from {instant(int(first[user])):%F} on"
        )
    return f"the log {', and '.join(findings)}."


def _in_log(log: ShardedLog, known: Known) -> tuple[np.ndarray, np.ndarray]:
    """For each known user, the time of their first event and the number of those that the snapshot saw."""
    shards = log.read("user_id", "ts")
    users = first_events(sampled(shard.filter(pc.less(shard["ts"], known.as_of)), known.share) for shard in shards)
    found = look_up(users, "user_id", known.users)
    return times(found["first"].fill_null(known.as_of)), found["events"].fill_null(0).to_numpy()
