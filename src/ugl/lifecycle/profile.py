"""Named lifecycle features that a person can use."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from ugl.config.modelling import LifecycleConfig
from ugl.data.log import EventLog, Rows
from ugl.data.segments import search
from ugl.lifecycle.tokens import lost_thresholds
from ugl.runtime.kernels import kernel
from ugl.schema.profile import PROFILE_FIELDS, STAGES
from ugl.schema.time import DAY, micros, span

NEW, ACTIVE, COOLING, SILENT, RETURNED = map(STAGES.index, ("new", "active", "cooling", "silent", "returned"))


@kernel
def _describe(
    ts: np.ndarray,
    item: np.ndarray,
    items: int,
    lost_after: np.ndarray,
    silence_after: int,
    first: np.ndarray,
    end: np.ndarray,
    as_of: np.ndarray,
) -> np.ndarray:
    """One row per profile field, in their order, with ages in microseconds and names as codes."""
    out = np.zeros((11, len(first)), np.int64)
    last_seen = out[0]
    tenure = out[1]
    total = out[2]
    events_7d = out[3]
    events_30d = out[4]
    days_7d = out[5]
    days_30d = out[6]
    active = out[7]
    lost = out[8]
    top = out[9]
    stage = out[10]
    # Of the items in `had`. A row that extends the history of the one before goes on from them.
    uses = np.zeros(items, np.int64)
    lost_at = np.zeros(items, np.int64)
    had = np.empty(items, np.int32)
    count = favourite = 0
    for row in range(len(first)):
        now = as_of[row]
        goes_on = row > 0 and first[row] == first[row - 1] and end[row] >= end[row - 1]
        if not goes_on:
            for code in had[:count]:
                uses[code] = lost_at[code] = 0
            count = 0
        for e in range(end[row - 1] if goes_on else first[row], end[row]):
            if not uses[item[e]]:
                had[count] = item[e]
                count += 1
            uses[item[e]] += 1
            lost_at[item[e]] = max(lost_at[item[e]], ts[e] + lost_after[e])
            if uses[item[e]] >= uses[favourite]:
                favourite = item[e]
        top[row] = favourite
        for code in had[:count]:
            active[row] += now <= lost_at[code]
        lost[row] = count - active[row]

        day_end = end[row]
        month_start = search(ts, first[row], end[row], now - 30 * DAY)
        while day_end > month_start:
            day = (now - ts[day_end - 1] - 1) // DAY
            day_start = search(ts, first[row], day_end, now - (day + 1) * DAY)
            events_30d[row] += day_end - day_start
            days_30d[row] += 1
            events_7d[row] += (day < 7) * (day_end - day_start)
            days_7d[row] += day < 7
            day_end = day_start
        since = search(ts, first[row], end[row], now - silence_after)
        lately = end[row] - since
        earlier = since - search(ts, first[row], since, now - 2 * silence_after)
        returned = first[row] < since < end[row] and ts[since] - ts[since - 1] > silence_after
        total[row] = end[row] - first[row]
        if total[row]:
            last_seen[row] = as_of[row] - ts[end[row] - 1]
            tenure[row] = as_of[row] - ts[first[row]]
        if tenure[row] <= silence_after:
            stage[row] = NEW
        elif not lately:
            stage[row] = SILENT
        else:
            stage[row] = RETURNED if returned else COOLING if 2 * lately < earlier else ACTIVE
    return out


def profiles(log: EventLog, rows: Rows, config: LifecycleConfig) -> pa.Table:
    """A user with no events yet is `new`, with null ages and top item."""
    first, end = log.spans(rows)
    thresholds = lost_thresholds(log, config), span(config.silence_after_days)
    values = _describe(log.ts, log.item, len(log.items), *thresholds, first, end, rows.ts)
    columns = dict(zip(PROFILE_FIELDS, values, strict=True))
    unseen = first == end
    columns |= {name: pa.array(columns[name] / DAY, mask=unseen) for name in ("days_since_last_seen", "tenure_days")}
    columns["top_item"] = log.items.take(pa.array(columns["top_item"], mask=unseen))
    columns["stage"] = pa.array(STAGES).take(columns["stage"])
    return pa.table({"user_id": log.users.take(rows.user), **columns})


def profile_table(events: pa.Table, as_of: datetime, config: LifecycleConfig) -> pa.Table:
    log = EventLog.of(events)
    return profiles(log, log.everyone(micros(as_of)), config)


def profile_rows(events: pa.Table, rows: pa.Table, config: LifecycleConfig) -> pa.Table:
    log = EventLog.of(events, rows)
    histories, place = log.rows(rows).distinct_histories()
    return profiles(log, histories, config).take(place)
