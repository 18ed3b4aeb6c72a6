"""Everyone's scores, top items, look-alikes and live quality, after one run on a log without labels."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from feast import FeatureStore
from logs import START, command, play_log, saved
from planted import Stages, smoke

import ugl
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.evaluation import Evaluation
from ugl.schema.models import Model

pytestmark = pytest.mark.usefixtures("in_process")
WHOLE = play_log(users=600, days=120, items=60)
END = START + pd.Timedelta(days=90)
LOG = WHOLE[WHOLE.ts < END]
CONFIG = smoke(
    candidates=["history-summary"], task={"horizon_days": 7}, scorer={"members": ["trees"]}, trees={"max_rounds": 60}
)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGL_HOME", str(folder / "home"))
        return folder, Stages(folder / "run", CONFIG, pa.Table.from_pandas(LOG), only=None)


@pytest.fixture(autouse=True)
def run(first, home):
    shutil.copytree(first[0] / "home", home)
    return first[1]


def served(users):
    return {each["user_id"]: each["scores"]["default"] for each in ugl.lookup(list(users))}


def test_predict_without_rows_scores_the_population_at_the_logs_end(run, tmp_path):
    as_of = run.data.manifest.as_of
    done = command("predict", "--events", saved(tmp_path / "log.csv", LOG), "--out", tmp_path / "all.parquet")
    scores = pd.read_parquet(tmp_path / "all.parquet")
    assert done.code == 0 and list(scores) == ["user_id", "score"]
    assert list(scores.user_id) == sorted(set(LOG.user_id[LOG.ts >= as_of - pd.Timedelta(days=14)]))
    assert list(scores.score) == ugl.predict(LOG, scores[["user_id"]].assign(ts=as_of))["score"].to_pylist()


def test_scores_in_feast_follow_run_refresh_rollback_and_erasure(run, home, tmp_path):
    def are_those_of(log, version):
        scores = ugl.predict(log).to_pandas()
        found = served(scores.user_id).values()
        assert [each["score"] for each in found] == pytest.approx(list(scores.score))
        assert {(each["scorer_version"], each["as_of"]) for each in found} == {
            (version, log.ts.max() + pd.Timedelta(seconds=1))
        }
        return scores.user_id[0]

    are_those_of(LOG, 1)
    assert ugl.refresh(WHOLE).scored == {"default": len(ugl.predict(WHOLE))}
    are_those_of(WHOLE, 1)
    Stages(tmp_path / "again", CONFIG, pa.Table.from_pandas(WHOLE), only=None, encoder="champion")
    ugl.promote(2, task="default")
    are_those_of(WHOLE, 2)
    ugl.rollback(task="default")
    user = are_those_of(WHOLE, 1)
    store = FeatureStore(str(home / "feast"))
    answer = store.get_online_features(store.get_feature_service("user_score_default"), {"user_id": [user]}).to_dict()
    assert answer["score"] == [served([user])[user]["score"]] and answer["scorer_version"] == [1]
    ugl.erase(user)
    ugl.promote(2, task="default")
    assert served([user])[user]["status"] == "missing"


def test_top_items_are_a_users_own_kind_and_a_stranger_gets_what_is_popular(run):
    lists = ugl.recommend(LOG, top=3).to_pandas()
    assert list(lists) == ["user_id", "rank", "item_id", "score"] and list(lists["rank"][:4]) == [1, 2, 3, 1]
    assert set(lists.user_id) == set(LOG.user_id) and not lists.duplicated(["user_id", "item_id"]).any()
    later = WHOLE[(WHOLE.ts >= END) & WHOLE.user_id.isin(LOG.user_id)]
    assert len(later.merge(lists, on=["user_id", "item_id"])) > 0.9 * len(later)
    new = ugl.recommend(LOG, top=50, new=True).to_pandas()
    assert new.merge(LOG, on=["user_id", "item_id"]).empty and set(new.groupby("user_id").size()) == {50}
    hit = LOG.drop_duplicates("user_id").assign(item_id="hit", ts=LOG.ts.max())
    assert ugl.recommend(pd.concat([LOG, hit]), 1, users=["stranger"])["item_id"].to_pylist() == ["hit"]
    measured = Evaluation.read(run.outputs / "evaluate/evaluation").top_items
    assert measured.any > 2 * measured.bestsellers_any


@pytest.mark.parametrize("day", [50, 88])
def test_top_items_see_nothing_from_their_as_of_time_on(day):
    as_of = (START + pd.Timedelta(days=day)).to_pydatetime()
    users = LOG.user_id[:50]
    assert ugl.recommend(WHOLE, as_of=as_of, users=users) == ugl.recommend(
        LOG[LOG.ts < as_of], as_of=as_of, users=users
    )


def test_top_items_refuse_a_few_users_events_and_a_senseless_count(tmp_path):
    few = saved(tmp_path / "few.csv", LOG[LOG.user_id == LOG.user_id.iloc[0]])
    assert command("recommend", "--events", few, "--as-of", END.date()).refused("--users")
    assert command("recommend", "--events", few, "--top", 0).refused("from 1 to")


def test_look_alikes_are_the_nearest_served_vectors(tmp_path):
    vectors = ugl.embed(LOG).to_pandas().set_index("user_id").embedding
    matrix = np.stack(vectors) - np.stack(vectors).mean(0)
    cosines = pd.Series(matrix @ matrix[0] / np.linalg.norm(matrix, axis=1) / np.linalg.norm(matrix[0]), vectors.index)
    assert command("similar", vectors.index[0], "--top", 5, "--out", tmp_path / "near.csv").code == 0
    near = pd.read_csv(tmp_path / "near.csv").set_index("user_id").similarity
    assert near.to_dict() == pytest.approx(cosines[1:].nlargest(5).to_dict(), abs=1e-4)
    assert command("similar", "nobody").refused("no vector of")


def test_evaluate_measures_later_outcomes_and_logs_them(tmp_path):
    done = command("evaluate", "--events", saved(tmp_path / "log.parquet", WHOLE), "--json")
    encoder, task = json.loads(done.out)
    assert encoder["task"] is None and encoder["now"]["value"] > 0.6
    assert task["now"]["value"] == pytest.approx(task["at_training"], abs=0.1)
    registry = Registry()
    assert registry.metrics(registry.version(Model("default")))["live_auc"] == task["now"]["value"]
    rows = ugl.predict(LOG).to_pandas().assign(ts=END)
    labels = rows.assign(label=rows.score < rows.score.median()).drop(columns="score")
    early = labels.assign(ts=START + pd.Timedelta(days=30))
    (fallen,) = ugl.evaluate(WHOLE, pd.concat([labels, early]))
    assert fallen.rows == len(labels) and fallen.now.value < 0.05 and "train again" in fallen.sentence
