"""Nothing dated after a row reaches it, through coarse times or through a table of attributes."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from logs import START, play_log
from planted import Stages, smoke

from ugl.data.attribute_history import as_first_used, attributes_of
from ugl.data.resolution import find_resolution
from ugl.data.tables import read_attributes, read_events, read_rows
from ugl.evaluation.fitness import check_log
from ugl.evaluation.metrics import auc
from ugl.schema.errors import InputError
from ugl.schema.time import DAY, HOUR, MINUTE, SECOND

TREES = smoke(candidates=["scratch"], scorer={"members": ["trees", "forecast"]}, trees={"max_rounds": 60})
LOG = play_log(users=600, days=100)


def run(folder, *tables):
    return Stages(folder, TREES, *(each if each is None else pa.Table.from_pandas(each) for each in tables))


def auc_of(stages):
    is_test = pc.equal(stages.data.labels["split"], "test").to_numpy()
    return auc(stages.data.labels["label"].to_numpy()[is_test], stages.scores[is_test])


def cut(times, period, zone="UTC"):
    local = times.dt.tz_convert(zone)
    if period == "month":
        return local.dt.tz_localize(None).dt.to_period("M").dt.start_time.dt.tz_localize(zone).dt.tz_convert("UTC")
    return local.dt.floor(period).dt.tz_convert("UTC")


def shown_and_liked():
    """A like follows its impression within a second, and nothing before it tells."""
    shown = LOG.sample(3000, random_state=0)[["user_id", "item_id", "ts"]].reset_index(drop=True)
    shown = shown.assign(label=np.random.default_rng(0).random(len(shown)) < 0.3, ts=shown.ts + timedelta(seconds=0.2))
    likes = shown[shown.label].drop(columns="label")
    return shown, pd.concat([LOG, likes.assign(action="like", ts=likes.ts + timedelta(seconds=0.5))], ignore_index=True)


@pytest.mark.parametrize(
    ("period", "zone", "only_likes"),
    [
        ("D", "UTC", False),
        ("D", "Europe/Berlin", False),
        ("h", "Asia/Kolkata", False),
        ("s", "UTC", False),
        ("D", "UTC", True),
        ("6h", "UTC", True),
        ("5min", "UTC", True),
        ("month", "Europe/Berlin", True),
    ],
)
def test_an_event_counts_from_the_end_of_its_period(tmp_path, period, zone, only_likes):
    labels, log = shown_and_liked()
    log["ts"] = cut(log.ts, period, zone).where((log.action == "like") | (not only_likes), log.ts)
    stages = run(tmp_path, log, labels)
    assert 0.42 < auc_of(stages) < 0.58
    row = labels[labels.label].nlargest(1, "ts")
    without = log.drop(log[(log.action == "like") & (log.user_id == row.user_id.iloc[0])].ts.idxmax())
    assert len({stages.scorer.score(read_events(each), read_rows(row))[0] for each in (log, without)}) == 1
    noon = (START + timedelta(days=50, hours=12, minutes=45)).to_pydatetime()
    unfinished = (log.ts == cut(pd.Series([noon]), period, zone)[0]) & (period != "s")
    encoder = stages.scorer.encoder
    assert encoder.embed_log(read_events(log), noon) == encoder.embed_log(read_events(log[~unfinished]), noon)


@pytest.mark.parametrize(("unit", "period"), {"s": SECOND, "min": MINUTE, "h": HOUR, "D": DAY}.items())
def test_a_logs_resolution_is_found(unit, period):
    found = find_resolution(read_events(LOG.assign(ts=cut(LOG.ts, unit))))
    assert (found.grid.period, found.coarser) == (period, [])


def test_a_log_of_dates_ends_with_its_last_day_and_cannot_feed_a_model_of_times(tmp_path):
    dates = LOG.assign(ts=cut(LOG.ts, "D"))
    assert run(tmp_path / "dates", dates).data.manifest.as_of == dates.ts.max() + timedelta(days=1)
    scorer = run(tmp_path / "times", LOG).scorer
    with pytest.raises(InputError, match="timed to the day"):
        check_log(read_events(dates), scorer.encoder.vocabulary, scorer.info.resolution)


def test_attributes_from_after_the_outcome_are_left_out_and_named(tmp_path):
    seen = LOG.groupby("user_id").ts
    users = pd.DataFrame({"total_sessions": seen.size(), "idle_days": (LOG.ts.max() - seen.max()).dt.days})
    users = users.assign(joined=(seen.min() - START).dt.days, country=np.resize(list("abc"), len(users)))
    users = users.assign(email=users.index + "@example.test").reset_index()
    countdown = (LOG.groupby("user_id").ts.transform("max") - LOG.ts).dt.days
    stages = run(tmp_path, LOG.assign(days_to_last=countdown), None, None, users)
    assert [extra.name for extra in stages.scorer.spec.extras] == ["country", "joined"]
    assert not stages.scorer.spec.properties
    for name in ("'total_sessions' of the users follows later", "'idle_days'", "days_to_last (it foretells"):
        assert name in " ".join(stages.result.notes)
    assert stages.scorer.state.users.column_names == ["user_id", "country", "joined"]


@pytest.mark.parametrize(("delay", "least", "most"), [(-1, 0.8, 1), (1, 0.4, 0.6)])
@pytest.mark.parametrize("key", ["user_id", "item_id"])
def test_dated_attributes_are_joined_as_of_their_time(tmp_path, key, delay, least, most):
    labels, _ = shown_and_liked()
    mood = labels.label + np.random.default_rng(1).normal(0, 0.5, len(labels))
    dated = labels[[key]].assign(ts=labels.ts + timedelta(seconds=delay), mood=mood).drop_duplicates([key, "ts"])
    stages = run(tmp_path, LOG, labels, *((dated, None) if key == "item_id" else (None, dated)))
    assert least < auc_of(stages) < most
    is_test = pc.equal(stages.data.labels["split"], "test").to_numpy()
    rows = stages.data.labels.filter(is_test)
    for given in ({}, {key.replace("_id", "s"): read_attributes(dated, key)}):
        assert stages.scorer.score(read_events(LOG), rows, **given) == pytest.approx(stages.scores[is_test], abs=1e-5)


def test_a_dated_row_holds_from_its_time_and_groups_no_item_before_it():
    days = ["1970-01-01 00:00", "2026-01-10 00:00", "2026-01-20 00:00"]
    items = read_attributes(pd.DataFrame({"item_id": ["a", "a", "b"], "ts": days, "genre": list("xyz")}), "item_id")
    rows = read_rows(pd.DataFrame({"user_id": "u", "item_id": list("aabc"), "ts": ["2026-01-09", *[days[1]] * 3]}))
    assert attributes_of(items, "item_id", rows)["genre"].to_pylist() == ["x", "y", None, None]
    assert as_first_used(items, [rows]).to_pylist() == [{"item_id": "a", "genre": "x"}]


def test_a_row_that_is_dated_by_day_holds_from_that_days_end():
    items = read_attributes(
        pd.DataFrame({"item_id": "a", "ts": ["2026-01-10", "2026-01-11"], "views": [1, 2]}), "item_id"
    )
    times = ["2026-01-10 23:59", "2026-01-11 00:00", "2026-01-12 00:00"]
    rows = read_rows(pd.DataFrame({"user_id": "u", "item_id": "a", "ts": times}))
    assert attributes_of(items, "item_id", rows)["views"].to_pylist() == [None, 1, 2]
    assert len(as_first_used(items, [rows])) == 1


def test_totals_of_the_labels_are_left_out_and_an_honest_trait_is_not(tmp_path):
    rng = np.random.default_rng(0)
    labels = LOG.sample(6000, random_state=0)[["user_id", "ts"]].assign(item_id=rng.integers(600, size=6000))
    keen = labels.user_id.str[1:].astype(int) % 5
    labels = labels.assign(label=rng.random(6000) < 0.1 + 0.08 * keen, keen=keen)
    users = labels.groupby("user_id").agg(clicks=("label", "sum"), keen=("keen", "first")).reset_index()
    items = labels.groupby("item_id").agg(ctr=("label", "mean")).reset_index()
    stages = run(tmp_path, LOG, labels.drop(columns="keen"), items, users)
    assert {extra.name for extra in stages.scorer.spec.extras} == {"item_id", "keen"}
