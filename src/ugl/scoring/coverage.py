"""Whether a log holds what a scorer needs to answer as well as it was measured to."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config.serving import ServingConfig
from ugl.data.catalog import look_up
from ugl.data.log import times
from ugl.data.resolution import log_end, retimed_rows
from ugl.data.shards.shard import among, by_name, decoded, first_events
from ugl.data.shards.sharded_log import Events, ShardedLog
from ugl.evaluation.continuity import LATER_START
from ugl.schema.errors import InputError
from ugl.schema.time import DAY, instant, micros, span
from ugl.scoring.scorer import Scorer

MAX_USERS = 20_000
WEEK = 7 * DAY
USUAL_WEEKS = 4
ENOUGH_EVENTS = 50
MIN_VOLUME = 0.15


def check_coverage(scorer: Scorer, events: Events, rows: pa.Table, serving: ServingConfig) -> None:
    if len(rows) and serving.min_user_share:
        log = ShardedLog.of(events)
        _check_histories(scorer, log, rows, serving)
        _check_population(scorer, log, rows, serving)


def _check_histories(scorer: Scorer, log: ShardedLog, rows: pa.Table, serving: ServingConfig) -> None:
    asked = decoded(rows.select(["user_id", "ts"])).group_by("user_id").aggregate([("ts", "max")]).sort_by("user_id")
    asked = asked.take(np.arange(0, len(asked), len(asked) // MAX_USERS + 1))
    users = asked["user_id"].combine_chunks()
    now = times(asked["ts_max"])
    known = times(pc.coalesce(scorer.state.first_events(users), asked["ts_max"]))
    is_due = known < now
    if serving.retention_days:
        is_due &= known > max(now.max(), micros(scorer.state.info.end)) - span(serving.retention_days) + LATER_START
    if not is_due.any():
        return
    own = (shard.filter(by_name(shard["user_id"], partial(among, others=users))) for shard in log.read("user_id", "ts"))
    first = look_up(first_events(own), "user_id", users)["first"]
    is_short = is_due & (
        np.asarray(first.is_null()) | (times(pc.coalesce(first, asked["ts_max"])) > known + LATER_START)
    )
    if is_short.sum() > (1 - serving.min_user_share) * is_due.sum():
        example = int(is_short.argmax())
        raise InputError(
            f"The log lacks the history of {is_short.sum():,} of {is_due.sum():,} users whom the model knows, so they "
            f"would be scored as newcomers: {users[example].as_py()!r:.60} had events from "
            f"{instant(int(known[example])):%F} on. Give each user's events from their first. "
            "If old events expire, set serving.retention_days."
        )


def _check_population(scorer: Scorer, log: ShardedLog, rows: pa.Table, serving: ServingConfig) -> None:
    state = scorer.state.info
    if scorer.population is None or state.popularity_lasts is None:
        return
    resolution = scorer.info.resolution
    reach = log_end(state.end, resolution) + state.popularity_lasts
    last = pc.max(retimed_rows(rows, resolution)["ts"]).as_py()
    if last > reach and (not scorer.has_everyone(log, serving) or _goes_on_with_few(scorer, log, micros(last))):
        raise InputError(
            f"This scorer relies on what is popular. It knows that up to {state.end:%F %T} UTC, which serves until "
            f"{reach:%F %T}, and the rows go on to {last:%F %T}. Give the events of all users, or train again. "
            "If so few are left, set serving.min_user_share: 0."
        )


def _goes_on_with_few(scorer: Scorer, log: ShardedLog, until: int) -> bool:
    """Whether the log's latest events are far fewer than everyone's were, as when one user's are added to it."""
    assert scorer.population
    trained_end = micros(scorer.state.info.end)
    shards = (times(shard["ts"]) for shard in log.read("ts"))
    later = np.concatenate([ts[(ts >= trained_end) & (ts < until)] for ts in shards])
    if not len(later):
        return False
    end = later.max() + 1
    start = max(trained_end, end - WEEK)
    given = np.count_nonzero(later >= start)
    stored = np.concatenate([times(part["ts"]) for part in (scorer.population.activity, scorer.state.activity) if part])
    # On the same weekdays and hours, in the quietest of training's last weeks.
    shifts = (-((trained_end - end) // WEEK) + np.arange(USUAL_WEEKS)) * WEEK
    counts = [np.count_nonzero((stored >= start - shift) & (stored < end - shift)) for shift in shifts]
    usual = min(filter(None, counts), default=0)
    return bool(usual >= ENOUGH_EVENTS and given * scorer.spec.population_share < MIN_VOLUME * usual)
