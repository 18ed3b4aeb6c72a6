"""Named lifecycle features that a person can use."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from ugl.config.modelling import LifecycleConfig
from ugl.data.log import EventLog, Rows
from ugl.data.segments import kernel
from ugl.lifecycle.tokens import lost_thresholds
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
    last_seen, tenure, total, events_7d, events_30d = out[0], out[1], out[2], out[3], out[4]
    days_7d, days_30d, active, lost, top, stage = out[5], out[6], out[7], out[8], out[9], out[10]
    uses, alive = np.zeros(items, np.int64), np.zeros(items, np.bool_)
    for row in range(len(first)):
        previous_day, most, lately, earlier, returned = -1, 0, 0, 0, False
        for e in range(first[row], end[row]):
            age = as_of[row] - ts[e]
            day = (age - 1) // DAY
            events_7d[row] += day < 7
            events_30d[row] += day < 30
            days_7d[row] += day < 7 and day != previous_day
            days_30d[row] += day < 30 and day != previous_day
            previous_day = day
            lately += age <= silence_after
            earlier += silence_after < age <= 2 * silence_after
            returned |= age <= silence_after and e > first[row] and ts[e] - ts[e - 1] > silence_after
            uses[item[e]] += 1
            alive[item[e]] |= age <= lost_after[e]
            if uses[item[e]] >= most:
                most, top[row] = uses[item[e]], item[e]
        for code in item[first[row] : end[row]]:
            if uses[code]:
                active[row] += alive[code]
                lost[row] += not alive[code]
                uses[code], alive[code] = 0, False
        total[row] = end[row] - first[row]
        if total[row]:
            last_seen[row], tenure[row] = as_of[row] - ts[end[row] - 1], as_of[row] - ts[first[row]]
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
    moments, place = log.rows(rows).moments()
    return profiles(log, moments, config).take(place)
