"""Point-in-time counts of what all users did with an item.

They run on the log's own clock, which ticks once per event. So a call that brings one user's events reads
popularity as it stood when the model was fitted, where wall time would make every item look abandoned.
"""

import numpy as np
import pyarrow as pa

from ugl.data.log import EventLog, Rows, positions, times
from ugl.lifecycle.counts import FIRST_USE, RETURN, Columns, novelty
from ugl.lifecycle.timelines import Timelines
from ugl.schema.tables import TIME


def activity(log: EventLog, keep: np.ndarray) -> pa.Table:
    """The marked events in time order, without their users."""
    kinds = novelty(log)
    order = np.flatnonzero(keep)[np.lexsort((kinds[keep], log.pair[keep], log.ts[keep]))]
    return pa.table(
        {
            "item_id": log.items.take(log.item[order]),
            "action": log.actions.take(log.action[order]),
            "ts": pa.array(log.ts[order], TIME),
            "novelty": kinds[order],
        }
    )


def popularity(
    parts: list[pa.Table],
    scale: int,
    item_ids: pa.Array,
    rows: Rows,
    targets: dict[str, np.ndarray],
    actions: list[str],
) -> Columns:
    """`parts` are activity tables in time order, and half-lives are fractions of `scale` events."""
    ts = np.concatenate([times(part["ts"]) for part in parts])
    item = np.concatenate([positions(part["item_id"], item_ids) for part in parts])
    action = np.concatenate([positions(part["action"], pa.array(actions, pa.string())) for part in parts])
    kinds = np.concatenate([part["novelty"].to_numpy() for part in parts])
    clock, now = ts.searchsorted(ts), ts.searchsorted(rows.ts)
    for level, group in targets.items():
        events = Timelines.of(group[item], clock, group[rows.item], now)
        kind = kinds[events.event]
        users = events.faded(values=kind == FIRST_USE)
        columns = {
            "share": events.count / (now + 1) * scale,
            "user_share": users / (now + 1) * scale,
            "return_rate": events.faded(values=kind == RETURN) / (users + 5),
            "events_a_user": events.count / (users + 5),
        }
        finest = level == "item"
        if finest:
            columns |= {"age": events.age(), "age_3": events.age(3), "tenure": events.age(events.count)}
        previous = columns["share"] / scale
        for power in range(1, 7 if finest else 4):
            half_life = scale / 4**power + 1
            # All events' faded count, near enough: it keeps the log's first weeks comparable.
            mass = half_life / np.log(2) * -np.expm1(-np.log(2) * (now + 1) / half_life)
            faded = events.faded(half_life)
            columns[f"faded_{power}"] = faded / mass * half_life
            columns[f"trend_{power}"] = (faded + 1) / (previous * mass + 1)
            previous = faded / mass
        columns["return_share"] = events.faded(scale / 30 + 1, kind == RETURN) / (events.faded(scale / 30 + 1) + 3)
        totals = {part: events.faded(scale / part + 1) + 3 for part in ((30, 500) if finest else (30,))}
        for code, name in enumerate(actions):
            done = action[events.event] == code
            columns[f"{name}/per_user"] = events.faded(values=done) / (users + 5)
            for part, total in totals.items():
                columns[f"{name}/share_{part}"] = events.faded(scale / part + 1, done) / total
        yield from ((f"{level}/{name}", column) for name, column in columns.items())
