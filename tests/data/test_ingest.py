"""Sources, the fingerprint, and splits."""

from functools import partial

import pandas as pd
import pytest
from logs import START, command, day_of, impressions, ingest, play_log, saved

from ugl.schema.errors import InputError

LOG = play_log()
SHOWN = impressions(LOG)


@pytest.fixture
def ingested(tmp_path):
    return partial(ingest, tmp_path)


def snapshots(*days):
    users = pd.DataFrame({"user_id": LOG["user_id"].unique()})
    users["label"] = users.index % 2
    return pd.concat([users.assign(ts=START + pd.Timedelta(days=day)) for day in days], ignore_index=True)


def days_by_split(dataset):
    labels = dataset.labels.to_pandas()
    return {split: sorted(set(day_of(rows))) for split, rows in labels.groupby("split")}


def test_each_event_file_has_its_own_columns_source_and_zone(ingested, tmp_path):
    saved(tmp_path / "logins-03.csv", "who;when\n7;2026-03-02 09:00\n")
    saved(tmp_path / "shop.parquet", LOG.rename(columns={"user_id": "buyer", "item_id": "title"}))
    entries = [
        {"path": "logins-*.csv", "source": "game", "action": "login", "timezone": "Asia/Tokyo"}
        | {"columns": {"user_id": "who", "ts": "when"}},
        {"path": "shop.parquet", "source": "shop", "columns": {"user_id": "buyer", "item_id": "title"}},
    ]
    given = ingested([tmp_path / "logins-03.csv", tmp_path / "shop.parquet"], input={"events": entries})
    login = {"user_id": "7", "action": "login", "item_id": "item", "ts": pd.Timestamp("2026-03-02", tz="UTC")}
    assert login | {"source": "game"} in given.read_events().to_pylist()
    assert given.read_events()["source"].to_pylist().count("shop") == len(LOG)
    named = ingested([], input={"events": [entry | {"path": str(tmp_path / entry["path"])} for entry in entries]})
    assert named.manifest == given.manifest


def test_neither_row_order_nor_format_changes_the_dataset(ingested, tmp_path):
    labels = SHOWN.assign(slot=SHOWN.index % 3, seen=SHOWN.index % 2 == 0)
    items = pd.DataFrame({"item_id": ["g0", "g1"], "category": [3, 4]})
    first = ingested([LOG], labels, items)
    shuffled = LOG.sample(frac=1, random_state=1)
    files = [saved(tmp_path / "a.csv", shuffled[:500]), saved(tmp_path / "b.parquet", shuffled[500:])]
    words = labels.assign(label=labels["label"].map({0: "No", 1: "yes"})).rename(columns={"label": "Clicked"})
    second = ingested(files, saved(tmp_path / "l.csv", words.iloc[::-1, ::-1]), saved(tmp_path / "i.csv", items[::-1]))
    assert first.manifest == second.manifest
    assert first.labels == second.labels
    assert sorted(map(str, first.read_events().to_pylist())) == sorted(map(str, second.read_events().to_pylist()))
    changed = [
        ingested([LOG.assign(action=LOG["action"].mask(LOG.index == 0, "other"))], labels, items),
        ingested([LOG], labels.assign(slot=labels["slot"][::-1].to_numpy()), items),
        ingested([LOG], labels, items.assign(category=[4, 3])),
    ]
    assert len({dataset.manifest.fingerprint for dataset in [first, *changed]}) == 4


def test_bad_rows_move_neither_the_as_of_time_nor_the_splits(ingested):
    strays = LOG.head(3).assign(ts=pd.to_datetime(["1970-01-01", "2031-05-05", "2099-01-01"], utc=True))
    clean, dirty = ingested([LOG]), ingested([LOG, strays, LOG.head(1).assign(user_id="x" * 3000)])
    assert dirty.manifest.fingerprint == clean.manifest.fingerprint
    assert dirty.manifest.counts["rows_set_aside"] == len(pd.read_csv(dirty.set_aside_path)) == 4


def test_a_given_as_of_hides_all_that_follows(ingested):
    cut = START + pd.Timedelta(days=60)
    whole = ingested([LOG], SHOWN, input={"as_of": str(cut)})
    past = ingested([LOG[LOG["ts"] < cut]], SHOWN[SHOWN["ts"] < cut], input={"as_of": str(cut)})
    assert whole.manifest.fingerprint == past.manifest.fingerprint


@pytest.mark.parametrize(("task", "gap"), [({}, 1), ({"horizon_days": 5}, 5)])
def test_one_clock_splits_labels_with_a_gap(task, gap, ingested):
    dataset = ingested([LOG], SHOWN, task=task)
    labels = dataset.labels.to_pandas()
    spans = labels.groupby("split")["ts"].agg(["min", "max"])
    assert spans["max"]["train"] + pd.Timedelta(days=gap) <= spans["min"]["valid"] == dataset.manifest.valid_start
    assert spans["max"]["valid"] + pd.Timedelta(days=gap) <= spans["min"]["test"] == dataset.manifest.test_start
    assert (labels["split"] == "test").sum() == len(SHOWN) // 5


def test_snapshots_leave_room_for_an_assumed_window(ingested):
    dataset = ingested([LOG], snapshots(14, 21, 28, 35, 42, 49, 56, 63, 70, 77))
    assert days_by_split(dataset) == {"train": [14, 21, 28, 35, 42], "valid": [56], "test": [70, 77]}


def test_labels_at_one_or_two_times_are_split_by_user_and_say_so(ingested):
    once, twice = ingested([LOG], snapshots(50)), ingested([LOG], snapshots(30, 60))
    assert days_by_split(once) == {"train": [50], "valid": [50], "test": [50]}
    assert once.labels.to_pandas()["user_id"].is_unique
    assert days_by_split(twice) == {"train": [30], "valid": [30], "test": [60]}
    assert all("a fifth of the users" in " ".join(dataset.manifest.notes) for dataset in (once, twice))


def test_a_split_with_no_valid_rows_gets_them_from_train(ingested):
    labels = SHOWN.assign(split=day_of(SHOWN).map(lambda day: "Training" if day < 70 else "TEST"))
    days = days_by_split(ingested([LOG], labels))
    assert max(days["train"]) < min(days["valid"]) <= max(days["valid"]) < 70 == min(days["test"])


def test_a_split_that_leaks_is_refused(ingested, tmp_path):
    labels = saved(tmp_path / "labels.csv", SHOWN.assign(split=["train", "valid", "test"] * 200))
    done = command("validate", "--events", saved(tmp_path / "log.parquet", LOG), "--labels", labels)
    assert done.refused("train rows come after the first valid row", "Remove the split column")
    weekly = snapshots(28, 35, 42)
    weekly["split"] = day_of(weekly).map({28: "train", 35: "valid", 42: "test"})
    with pytest.raises(InputError, match="14-day window"):
        ingested([LOG], weekly, task={"horizon_days": 14})
    with pytest.raises(InputError, match="in two splits"):
        ingested([LOG], weekly.assign(ts=START))


def test_labels_without_a_log_are_not_paired_with_the_simulator(ingested):
    with pytest.raises(InputError, match="--events"):
        ingested([], SHOWN)
