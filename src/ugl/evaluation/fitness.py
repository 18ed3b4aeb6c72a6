"""Whether a log is one that a model can answer from. Any log gives scores, and on a wrong one they mean nothing."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.data.budget import users_of
from ugl.data.log import EventLog
from ugl.data.resolution import PERIODS, find_resolution
from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.data.span import default_as_of, longest_recent_gap
from ugl.encoding.vocabulary import Vocabulary
from ugl.features.properties import Property
from ugl.runtime.spelling import listing
from ugl.schema.errors import InputError
from ugl.schema.resolution import Resolution
from ugl.schema.tables import ONLY_ACTION, ONLY_ITEM
from ugl.schema.time import SECOND

# With fewer, the log may be that of a few chosen users, of whom anything can be true.
ENOUGH_USERS = 50
MIN_KNOWN_ACTIONS = 0.2
MIN_LAG = timedelta(days=3)
MAX_CHANGE = 20
ENOUGH_EVENTS = 200
MIN_RECENT_USERS = 0.05
MAX_LATE_ROWS = 0.05


def check_log(
    events: Events, trained: Vocabulary, resolution: Resolution | None, more: Sequence[Property] = ()
) -> None:
    """`more` are the properties of a scorer."""
    if not len(log := ShardedLog.of(events)):
        return
    _check_names(log, trained, is_large := _is_large(log))
    if is_large:
        _check_times(log, resolution)
        _check_properties(log, list({each.name: each for each in (*trained.properties, *more)}.values()))


def _check_times(log: ShardedLog, trained: Resolution | None) -> None:
    if trained and (period := find_resolution(log).grid.period) > max(trained.grid.period, SECOND):
        raise InputError(
            f"The log is timed to the {PERIODS[period]}, and the model was trained on finer times, so it would see "
            "events before they happen. Export the times as before, or train again."
        )


def _check_names(log: ShardedLog, trained: Vocabulary, is_large: bool) -> None:
    advice = "If a column was renamed, map it in input.columns. If the names have changed, train again."
    actions = log.counts("action")
    is_known = np.isin(actions["action"].to_numpy(), trained.actions)
    is_mostly_new = actions["events"].to_numpy()[is_known].sum() < MIN_KNOWN_ACTIONS * len(log)
    if trained.actions and is_mostly_new and (is_large or actions["action"].to_pylist() == [ONLY_ACTION]):
        raise InputError(
            f"The model was trained on the actions {listing(trained.actions)}, and most of the log's are "
            f"{listing(actions['action'].filter(~is_known).to_pylist())}. {advice}"
        )
    if trained.items and ONLY_ITEM not in trained.items and log.names("item_id") == [ONLY_ITEM]:
        raise InputError(f"The model was trained on events with an item, and those of the log have none. {advice}")


def _check_properties(log: ShardedLog, trained: Sequence[Property]) -> None:
    """One shard in which a property is as it was clears it."""
    changes = {each.name: "" for each in trained}
    for shard in log if changes else ():
        indexed = EventLog.of(shard)
        changes = {each.name: found for each in trained if each.name in changes and (found := _change(each, indexed))}
        if not changes:
            return
    for name, change in changes.items():
        raise InputError(f"The event property {name!r} has changed: {change}. Export it as before, or train again.")


def _change(before: Property, log: EventLog) -> str | None:
    by_action, scale = before.usage(log)
    given = by_action["given"].to_numpy().sum()
    expected = sum(row["events"] * before.shares.get(row["action"], 0) for row in by_action.to_pylist())
    if expected >= ENOUGH_EVENTS and given < expected / MAX_CHANGE:
        what = "a number" if before.values is None else f"one of {listing(before.values)}"
        return f"{given:,.0f} events have {what}, where about {expected:,.0f} would have had in training"
    if given >= ENOUGH_EVENTS and scale and before.scale and not 1 / MAX_CHANGE < scale / before.scale < MAX_CHANGE:
        return f"its usual size was {before.scale:.4g} in training, and is {scale:.4g} now"
    return None


def check_rows(events: Events, rows: pa.Table, complete_until: datetime | None = None) -> None:
    """A user whom the log lacks, or a time past its end, looks like silence."""
    log = ShardedLog.of(events)
    if not (len(rows) and _is_large(log)):
        return
    asked = users_of([rows])
    if len(asked) >= ENOUGH_USERS and not pc.any(pc.is_in(asked, users := users_of(log.read("user_id")))).as_py():
        raise InputError(
            f"None of the {len(asked):,} users of the rows is in the log: they have IDs such as "
            f"{asked[0].as_py()!r:.60}, and the log such as {users[0].as_py()!r:.60}. Write IDs alike in both. "
            f"If all are new users, score fewer than {ENOUGH_USERS} at a time, or together with known ones."
        )
    end = default_as_of(log)
    reach = max(end, complete_until or end) + max(MIN_LAG, 2 * longest_recent_gap(log))
    if (late := pc.sum(pc.greater(rows["ts"], reach)).as_py()) > MAX_LATE_ROWS * len(rows):
        raise InputError(
            f"The log ends at {end:%F %T} UTC, and {late:,} rows lie well after that, up to "
            f"{pc.max(rows['ts']).as_py():%F}, so their users would look silent. "
            "Give the events up to the rows' times. If there were none, set input.as_of to when the log is whole up to."
        )


def check_catalogue(log: ShardedLog, as_of: datetime, usual_users: int, horizon: int) -> None:
    """What is popular, and what goes together, is counted in the log that is given."""
    start = as_of - timedelta(microseconds=horizon)
    recent = (shard.filter((pc.field("ts") >= start) & (pc.field("ts") < as_of)) for shard in log.read("user_id", "ts"))
    if (users := len(users_of(recent))) < MIN_RECENT_USERS * usual_users:
        raise InputError(
            f"Only {users:,} users have events from {start:%F} to {as_of:%F}, where training had {usual_users:,}, "
            "so the log does not tell what is popular then. Give everyone's events, and name the users with --users. "
            "If so few are left, train again or set serving.min_user_share: 0."
        )


def _is_large(log: ShardedLog) -> bool:
    return len(log.parts) > 1 or len(users_of(log.read("user_id"))) >= ENOUGH_USERS
