"""Labels from the log, each checked against a plain loop."""

from collections import Counter
from datetime import date

import pandas as pd
import pytest
from logs import START, day_of, impressions, ingest, play_log

from ugl.config.inputs import LogTask
from ugl.data.tables import read_attributes, read_events
from ugl.data.tasks.derived import derive_labels
from ugl.schema.errors import InputError

LOG = play_log()
EVENTS = read_events(LOG)
ITEMS = pd.DataFrame({"item_id": [f"g{n}" for n in range(12)], "category": list("abc") * 4})


def window(moment, start_days, end_days):
    offset = (LOG["ts"] - moment) / pd.Timedelta(days=1)
    return LOG[(start_days <= offset) & (offset < end_days)]


def by_date(labelled, keys):
    for moment, rows in labelled.labels.to_pandas().groupby("ts"):
        yield moment, dict(zip(rows[keys].itertuples(index=False, name=None), rows["label"], strict=True))


def distinct(events, keys):
    return set(events[keys].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("task", "keys", "outcome"),
    [
        (LogTask(kind="churn", horizon_days=5), ["user_id"], "ts == ts"),
        (LogTask(kind="conversion", horizon_days=15), ["user_id", "item_id"], "action == 'purchase'"),
        (
            LogTask(kind="conversion", horizon_days=5, action="click", item="g3"),
            ["user_id"],
            "action == 'click' and item_id == 'g3'",
        ),
    ],
)
def test_binary_labels(task, keys, outcome):
    days = task.horizon_days
    for moment, labels in by_date(derive_labels(EVENTS, task, per_item=True), keys):
        did = distinct(window(moment, 0, days).query(outcome), keys)
        active = distinct(window(moment, -2 * days, 0), keys)
        assert labels == {key: (key in did) != (task.kind == "churn") for key in active}


def test_most_used_category():
    labelled = derive_labels(EVENTS, LogTask(kind="category", horizon_days=5), items=read_attributes(ITEMS, "item_id"))
    fitted = LOG[LOG["ts"] < labelled.clock.valid_start].merge(ITEMS)
    classes = {name: number for number, name in enumerate(fitted["category"].value_counts().index)}
    for moment, labels in by_date(labelled, ["user_id"]):
        active, expected = distinct(window(moment, -10, 0), ["user_id"]), {}
        for user, rows in window(moment, 0, 5).merge(ITEMS).groupby(["user_id"]):
            if user in active:
                expected[user] = Counter(sorted(rows["category"].map(classes))).most_common(1)[0][0]
        assert labels == expected


@pytest.mark.parametrize("days", [0.5, 5, 15, 23])
def test_no_window_is_unfinished_or_reaches_the_next_split(days):
    labelled = derive_labels(EVENTS, LogTask(kind="churn", horizon_days=days))
    ends = labelled.labels.to_pandas().groupby("split")["ts"].max() + pd.Timedelta(days=days)
    assert ends["train"] <= labelled.clock.valid_start
    assert ends["valid"] <= labelled.clock.test_start
    assert ends["test"] <= LOG["ts"].max() + pd.Timedelta(seconds=1)


def test_the_default_horizon_adapts_and_a_chosen_one_does_not():
    week = read_events(play_log(days=7))
    labelled = derive_labels(week, LogTask(kind="churn"))
    assert labelled.task.horizon_days == 1 and "The horizon is 1 day and not 14" in labelled.notes[-1]
    assert derive_labels(EVENTS, LogTask(kind="churn")).task.name == "churn_14d"
    with pytest.raises(InputError, match=r"covers 7\.0 days, and churn over 5 days needs 17\.5"):
        derive_labels(week, LogTask(kind="churn", horizon_days=5))


def test_rows_are_bounded_and_avoid_known_gaps():
    gap = (date(2026, 2, 16), date(2026, 2, 18))
    labels = derive_labels(EVENTS, LogTask(kind="churn", horizon_days=5), max_rows=500, gaps=[gap]).labels.to_pandas()
    assert 450 < len(labels) <= 500
    assert not day_of(labels).between(10, 16).any() and day_of(labels).min() < 10


def test_an_action_that_the_log_lacks():
    with pytest.raises(InputError, match="Did you mean 'purchase'"):
        derive_labels(EVENTS, LogTask(kind="conversion", action="purchases"))
    with pytest.raises(InputError, match="Say which action"):
        derive_labels(read_events(LOG[LOG["action"] != "purchase"]), LogTask(kind="conversion"))


def test_side_tasks_share_the_main_clock_and_one_too_long_is_skipped(tmp_path):
    sides = [
        {"kind": kind, "horizon_days": days} for kind, days in (("category", 5), ("conversion", 15), ("churn", 90))
    ]
    dataset = ingest(tmp_path, [LOG], items=ITEMS, task={"horizon_days": 7, "side_tasks": sides})
    manifest = dataset.manifest
    assert [task.name for task in manifest.side_tasks] == ["category_5d", "conversion_purchase_15d"]
    assert "skipped" in manifest.notes[-1] and "90 days" in manifest.notes[-1]
    for task in manifest.side_tasks:
        rows = dataset.side_labels(task.name).to_pandas()
        spans = rows.groupby("split")["ts"].agg(["min", "max"])
        assert "item_id" not in rows and tuple(spans["min"][["valid", "test"]]) == (
            manifest.valid_start,
            manifest.test_start,
        )
        assert spans["max"]["train"] + pd.Timedelta(days=task.horizon_days) <= manifest.valid_start


@pytest.mark.parametrize("source", ["log", "labels"])
def test_clicks_without_impressions_get_negatives_that_existed_then(source, tmp_path):
    log = LOG.assign(item_id=LOG["item_id"].mask((day_of(LOG) >= 60) & (LOG.index % 2 == 0), "new"))
    clicks = log[log["action"] == "click"] if source == "log" else impressions(log).assign(label=1)
    dataset = ingest(
        tmp_path, [log], **({"task": {"kind": "sampled_clicks"}} if source == "log" else {"labels": clicks})
    )
    assert dataset.task.definition.kind == "sampled_clicks" and "no click-through rate" in dataset.manifest.notes[0]
    rows, keys = dataset.labels.to_pandas(), ["user_id", "item_id", "ts"]
    positives, negatives = rows[rows["label"] == 1], rows[rows["label"] == 0]
    assert distinct(positives, keys) <= distinct(clicks, keys)
    assert not distinct(negatives, keys) & distinct(clicks, keys)
    assert 3.5 < len(negatives) / len(positives) <= 4
    assert negatives.loc[negatives["item_id"] == "new", "ts"].min() >= START + pd.Timedelta(days=60)
    assert (rows.groupby(["user_id", "ts"])["split"].nunique() == 1).all()
