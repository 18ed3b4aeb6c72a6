"""A few users' lifecycle tokens, laid out in lanes for the report. Their IDs are left out of it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.modelling import LifecycleConfig
from ugl.data.shards.shard import among, by_name, compact
from ugl.evaluation.report.charts import Axis
from ugl.lifecycle.profile import profile_table
from ugl.lifecycle.tokens import token_table

SHOWN_STAGES = ("returned", "silent", "active")
SAMPLED_USERS = 500
MAX_LANES = 6
MAX_SPANS = 100


@dataclass(frozen=True)
class Span:
    """One token, with its times in days before the as-of time (so at most 0)."""

    kind: str
    start: float
    end: float
    events: int


@dataclass(frozen=True)
class Lifecycle:
    profile: dict[str, Any]
    lanes: dict[tuple[str, str], list[Span]]
    hidden_lanes: int
    silences: list[Span]
    days: Axis


def lifecycles(log: pa.Table, as_of: datetime, config: LifecycleConfig) -> list[Lifecycle]:
    """For each stage, a user who is busier than most but no outlier."""
    users = pc.unique(log["user_id"]).cast("string").sort()
    sample = users.take(np.random.default_rng(0).permutation(len(users))[:SAMPLED_USERS])
    events = compact(log.filter(by_name(log["user_id"], lambda names: among(names, sample))))
    profiles = sorted(profile_table(events, as_of, config).to_pylist(), key=lambda profile: profile["events_total"])
    groups = [[profile for profile in profiles if profile["stage"] == stage] for stage in SHOWN_STAGES]

    drawn = []
    for group in [group for group in groups if group] or [profiles]:
        profile = group[len(group) * 3 // 4]
        tokens = token_table(events.filter(pc.equal(events["user_id"], profile["user_id"])), as_of, config)
        lanes: dict[tuple[str, str], list[Span]] = {}
        volume: Counter[tuple[str, str]] = Counter()
        silences: list[Span] = []
        for token in tokens.to_pylist():
            start, end = ((token[edge] - as_of).total_seconds() / 86_400 for edge in ("start", "end"))
            span = Span(token["kind"], start, end, token["freq"])
            lane = (token["item_id"], token["action"])
            if span.kind == "silence":
                silences.append(span)
            else:
                lanes.setdefault(lane, []).append(span)
                volume[lane] += span.events
        # The latest behaviour is what makes a user active or returned, however rare it is.
        latest = max(lanes, key=lambda lane: max(span.end for span in lanes[lane] if span.kind == "action"))
        chosen = list(dict.fromkeys([latest, *dict(volume.most_common(MAX_LANES))]))[:MAX_LANES]
        shown = {lane: lanes[lane][-MAX_SPANS:] for lane in sorted(chosen)}
        days = Axis(-profile["tenure_days"], 0)
        drawn.append(Lifecycle(profile, shown, len(lanes) - len(shown), silences[-MAX_SPANS:], days))
    return drawn
