"""What is served only moves forward, and a model reads its input as it was trained to."""

import shutil
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pytest
from logs import START, command, day_of, play_log, saved
from planted import Stages, smoke

import ugl
from ugl.schema.evaluation import Evaluation

LOG = play_log(users=500, days=140).rename(columns={"user_id": "account_no"})
LOG = LOG.assign(day=day_of(LOG), ts=LOG["ts"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None))
READING = {"columns": {"user_id": "account_no"}, "timezone": "Asia/Tokyo"}
CONFIG = smoke(candidates=["history-summary"], scorer={"members": ["trees"]}, input=READING)


def until(day, since=0):
    return LOG[LOG["day"].between(since, day - 1)].drop(columns="day")


def run(folder, log, labels=None, config=CONFIG, **options):
    tables = (pa.Table.from_pandas(each, preserve_index=False) for each in (log, labels) if each is not None)
    stages = Stages(folder, config, *tables, only=None, **options)
    return Evaluation.read(stages.outputs / "evaluate/evaluation")


def served():
    status = ugl.status()
    return status.features, status.encoder.champion, {name: task.champion for name, task in status.tasks.items()}


@pytest.fixture(scope="module")
def _nine_weeks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGL_HOME", str(folder / "home"))
        assert run(folder, until(63)).decision.promote
    return folder / "home"


@pytest.fixture
def nine_weeks(_nine_weeks, home):
    shutil.copytree(_nine_weeks, home)


def test_ten_weekly_retrainings_keep_their_task_and_go_on_being_promoted(nine_weeks, tmp_path):
    outcomes = []
    for week in range(10, 20):
        outcomes.append(run(tmp_path / str(week), until(7 * week)).decision)
        assert outcomes[-1].difference is not None, outcomes[-1].sentence
        if outcomes[-1].promote:
            assert ugl.status().features.as_of > START + timedelta(weeks=week, days=-1)
    assert sum(each.promote for each in outcomes) >= 8, [each.sentence for each in outcomes]


@pytest.mark.parametrize(
    ("log", "cause", "options"),
    [
        (until(77)[until(77)["account_no"].str.endswith(("1", "2", "3"))], "of the users that Feast serves", {}),
        (until(56), "Feast serves events up to", {}),
        (until(100, since=30), "lacks earlier events", {"encoder": "champion", "task": "another"}),
    ],
)
def test_a_run_on_a_partial_or_stale_log_changes_nothing(nine_weeks, tmp_path, log, cause, options):
    before = served()
    decision = run(tmp_path, log, **options).decision
    assert decision.outcome == "partial_log" and cause in decision.sentence
    assert served()[:2] == before[:2] and not served()[2].get("another") and served()[2]["default"] == 1


def test_a_refresh_or_backfill_needs_the_history_that_is_known(nine_weeks):
    before = served()
    for log, as_of in ((until(70, since=49), None), (until(40)[::10], START + timedelta(days=40))):
        with pytest.raises(ugl.InputError, match="Nothing was changed: the log lacks"):
            ugl.refresh(log, as_of)
    with pytest.raises(ugl.InputError, match=r"trained on the actions.*'event'"):
        ugl.refresh(until(70).rename(columns={"action": "verb"}))
    assert served() == before
    assert ugl.refresh(until(70, since=49), config={"serving": {"retention_days": 21}}).served


def test_a_new_encoder_is_served_as_of_no_earlier_time(nine_weeks, tmp_path):
    later = START + timedelta(days=65)
    ugl.refresh(until(63), later)
    assert run(tmp_path, until(63)).encoder.decision.promote
    assert ugl.status().features.as_of == later


def test_labels_that_mean_something_else_do_not_replace_a_scorer(home, tmp_path):
    log = until(100)
    seen = LOG.groupby("account_no")["day"].agg(["min", "max"]).reset_index()
    dates = pd.DataFrame({"day": range(30, 100, 7)})
    rows = (
        seen.merge(dates, how="cross").query("min < day").assign(ts=lambda rows: START + pd.to_timedelta(rows.day, "D"))
    )

    def decision(name, label):
        return run(tmp_path / name, log, rows[["account_no", "ts"]].assign(label=label)).decision

    assert decision("churn", rows["max"] < rows["day"]).promote
    for name, label in {"inverted": rows["max"] >= rows["day"], "new": rows["min"] > rows["day"] - 14}.items():
        found = decision(name, label)
        assert found.outcome == "other_task" and "do not mean" in found.sentence


def test_history_and_predict_read_files_as_training_did(nine_weeks):
    as_of = ugl.status().features.as_of
    local = pd.Timestamp(as_of).tz_convert("Asia/Tokyo").tz_localize(None)
    rows = pd.DataFrame({"account_no": until(63)["account_no"].iloc[0], "ts": [local - timedelta(hours=1), local]})
    for config in (None, {"seed": 1}, {"input": {"encoding": "utf-8"}}):
        assert ugl.history(rows, config=config)["as_of"].to_pylist() == [None, as_of]
        assert ugl.predict(until(63), rows, config=config)["ts"][1].as_py() == as_of
    assert ugl.history(rows, config={"input": {"timezone": "UTC"}})["as_of"].null_count == 0


def test_rows_that_the_log_cannot_answer_are_refused(nine_weeks):
    log = until(63)
    rows = pd.DataFrame({"account_no": log["account_no"].unique(), "ts": START + timedelta(days=64)})
    late = rows.assign(ts=START + timedelta(days=84))
    for events, asked, cause in [
        (log, late, "would look silent"),
        (log, rows.assign(account_no="0" + rows["account_no"]), "None of the"),
        (log.drop(columns="item_id"), rows, "with an item"),
    ]:
        with pytest.raises(ugl.InputError, match=cause):
            ugl.predict(events, asked)
    assert len(ugl.predict(log, rows)) == len(ugl.predict(log, late, config={"input": {"as_of": "2026-04-27"}}))


def test_erase_takes_the_trained_column_and_guesses_none(nine_weeks, tmp_path):
    meant, other = until(63)["account_no"].unique()[:2]
    assert command("erase", "--users", saved(tmp_path / "a.csv", f"id,player\n{other},{other}\n")).refused("account_no")
    assert command("erase", "--users", saved(tmp_path / "b.csv", f"id,account_no\n{other},{meant}\n")).code == 0
    assert [each["status"] == "missing" for each in ugl.lookup([meant, other])] == [True, False]


@pytest.mark.parametrize("arguments", [["erase", "7"], ["promote", "1"], ["rollback"], ["refresh", "--events=x.csv"]])
def test_only_a_run_makes_a_home(home, arguments):
    assert command(*arguments).refused("Set UGL_HOME") and not home.exists()
