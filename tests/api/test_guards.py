"""What is served only moves forward, and a model reads its input as it was trained to."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest
from feast import FeatureStore
from logs import START, command, day_of, play_log, saved
from planted import Stages, smoke

import ugl
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.evaluation import Evaluation
from ugl.schema.models import ENCODER

pytestmark = pytest.mark.usefixtures("in_process")
LOG = play_log(users=500, days=140).rename(columns={"user_id": "account_no"})
LOG = LOG.assign(day=day_of(LOG), ts=LOG["ts"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None))
READING = {"columns": {"user_id": "account_no"}, "timezone": "Asia/Tokyo"}
CONFIG = smoke(
    candidates=["history-summary"], scorer={"members": ["trees"]}, input=READING, serving={"owner": "growth"}
)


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


def test_a_refresh_or_backfill_needs_the_history_that_is_known(nine_weeks, home):
    before = served()
    for log, as_of in ((until(70, since=49), None), (until(40)[::10], START + timedelta(days=40))):
        with pytest.raises(ugl.InputError, match="Nothing was changed: the log lacks"):
            ugl.refresh(log, as_of)
    with pytest.raises(ugl.InputError, match="Nothing was changed"):
        ugl.refresh(until(56))
    drift = ugl.refresh(until(63)).drift
    assert (drift.volume_ratio, drift.stage_shift) == (1, 0)
    with pytest.raises(ugl.InputError, match=r"trained on the actions.*'event'"):
        ugl.refresh(until(70).rename(columns={"action": "verb"}))
    assert served() == before
    assert ugl.refresh(until(70, since=49), config={"serving": {"retention_days": 21}}).served
    assert FeatureStore(str(home / "feast")).get_feature_service("user_profile").owner == "growth"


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


def test_a_copied_home_gives_plain_feast_its_own_history(nine_weeks, home):
    user = until(63)["account_no"].iloc[0]
    ugl.erase(user)
    store = FeatureStore(str(home / "feast"))
    rows = pd.DataFrame({"user_id": [user], "event_timestamp": [ugl.status().features.as_of]})
    assert store.get_historical_features(rows, store.get_feature_service("user_profile")).to_df()["stage"].isna().all()
    assert all(source.path.startswith(str(home)) for source in store.list_data_sources())


def test_an_alias_that_is_moved_by_hand_never_mixes_vectors(nine_weeks, tmp_path):
    assert not run(tmp_path, until(56)).encoder.decision.promote
    Registry().set_champion(ENCODER, 2)
    assert "not MLflow's champion" in command("status").out
    with pytest.raises(ugl.InputError, match="ugl promote 2"):
        ugl.embed(until(63))
    ugl.refresh(until(63))
    vector = ugl.embed(until(63)).to_pylist()[0]
    [answer] = ugl.lookup(vector["user_id"])
    assert answer["encoder_version"] == 2 and answer["embedding"] == pytest.approx(vector["embedding"], abs=1e-5)


def test_a_context_column_keeps_its_trained_type_whatever_the_other_rows_hold(home, tmp_path):
    log = until(63)
    rows = log[["account_no", "ts"]][::3].reset_index(drop=True)
    rows["app_version"] = [("1.1", "1.10", "2.0.1", "true")[at % 4] for at in range(len(rows))]
    rows["price"] = [("0.50", "7")[at // 4 % 2] for at in range(len(rows))]
    label = (rows["app_version"] == "1.10") | ((rows["price"] == "0.50") & (rows.index % 3 == 0))
    run(tmp_path, log, rows.assign(label=label ^ (rows.index % 7 == 0), price=rows["price"].astype(float)))
    together = ugl.predict(log, saved(tmp_path / "all.csv", rows[-8:])).to_pandas()
    assert together["score"].nunique() > 2
    for at in range(8):
        alone = ugl.predict(log, saved(tmp_path / "one.csv", rows[-8:][at : at + 1])).to_pandas()
        assert alone["score"][0] == pytest.approx(together["score"][at], abs=1e-6)
        assert alone["app_version"][0] == together["app_version"][at] == rows["app_version"].iloc[at - 8]


def test_validate_leaves_nothing_of_an_earlier_check(tmp_path):
    log = play_log()
    good = saved(tmp_path / "good.csv", pd.concat([log, log[:1].assign(ts="never")]))
    assert command("validate", "--events", good, "--out", tmp_path / "out").code == 0
    assert (
        command("validate", "--events", saved(tmp_path / "bad.csv", "a,b\n1,2\n"), "--out", tmp_path / "out").code == 2
    )
    assert not list((tmp_path / "out").iterdir())


def test_a_refused_file_has_all_its_bad_rows_listed_and_its_first_cause_leading(tmp_path):
    log = play_log().astype(str)
    log.loc[:2999, "ts"], log.loc[3000:3009, "action"] = "soon", ""
    done = command("validate", "--events", saved(tmp_path / "a.csv", log), "--out", tmp_path, "--json")
    assert done.refused("3,000 where ts is", "action is blank") and done.err.count("a.csv, row") == 4
    assert (
        len(pd.read_csv(tmp_path / "set-aside.csv")) == 3010 and "a.csv" in (tmp_path / "validation.html").read_text()
    )
    assert not json.loads(done.out)["checks"][0]["passed"]
    few = log[4000:4030].assign(ts=[*["soon"] * 9, *["2026-03-01"] * 21])
    done = command("validate", "--events", saved(tmp_path / "b.csv", few))
    assert done.refused("covers") and done.err.partition("\nugl: ")[2].startswith("Rows were set aside: 9 where ts")


def test_mlflow_tells_what_a_run_read_and_when_each_version_served(nine_weeks, tmp_path):
    started = datetime.now(UTC)
    run(tmp_path, until(56))
    ugl.promote(2)
    ugl.rollback()
    client = Registry().store.client
    first, second = (client.get_model_version("ugl-scorer", number) for number in "12")
    assert (first.tags["ugl.status"], second.tags["ugl.status"]) == ("served", "withdrawn")
    assert re.search("withdrawn by `ugl rollback`.*served by `ugl promote`.*test AUC 0", second.description, re.DOTALL)
    assert "probe AUC" in client.get_model_version("ugl-encoder", "1").description
    logged = client.get_run(second.run_id)
    assert logged.info.run_name.startswith("default v2, as of ")
    assert logged.data.tags["mlflow.note.content"].index("withdrawn") < 100
    assert (
        abs(logged.info.start_time / 1000 - started.timestamp())
        < 1 + (logged.info.end_time - logged.info.start_time) / 4000
    )
    events = str(tmp_path / "events.parquet")
    assert events in logged.inputs.dataset_inputs[0].dataset.source and events in logged.data.params["input.events"]
    assert float(logged.data.params["task.horizon_days"]) == 7
    report = (Registry().store.artifacts / second.run_id / "artifacts/report.html").read_text()
    assert "Version 2 of ugl-scorer" in report and "version 1 still serves" in report


def test_refreshes_in_quick_succession_do_not_grow_the_online_store(nine_weeks, home):
    for day in range(64, 68):
        ugl.refresh(until(day))
    views = FeatureStore(str(home / "feast")).list_feature_views()
    assert sorted(view.name.partition("_")[0] for view in views) == ["profile", "profile", "score", "score"]
