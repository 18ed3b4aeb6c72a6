"""A score means what it says, whoever else is in the log."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from planted import Stages, events, smoke, table
from scipy.special import expit

from ugl.config.promotion import PromotionConfig
from ugl.config.serving import ServingConfig
from ugl.evaluation.metrics import user_auc
from ugl.evaluation.promotion import Champion, decide
from ugl.schema.errors import InputError
from ugl.schema.evaluation import Interval
from ugl.schema.results import Task
from ugl.scoring.blend import Blend
from ugl.scoring.coverage import check_coverage

TREES = {"candidates": ["scratch"], "scorer": {"members": ["trees"]}, "trees": {"max_rounds": 100}}
USERS = np.arange(20_000) // 10


def test_the_blend_does_not_take_the_rate_of_the_validation_rows_for_good():
    rng = np.random.default_rng(0)
    z = rng.normal(-1, 1, len(USERS))
    logits = {"trees": z, "encoder": z + rng.normal(0, 0.1, len(z)), "forecast": z + 2}
    blend = Blend.fit(logits, (rng.random(len(z)) < expit(z + 1)) * 1, USERS)
    assert expit(blend(logits)).mean() == pytest.approx(expit(z).mean(), abs=0.005)
    assert sum(blend.weights.values()) == pytest.approx(1)


def test_scores_after_the_log_have_the_level_of_the_latest_labels(tmp_path):
    rng = np.random.default_rng(0)
    user = np.arange(3000)
    dates = {30: ("train", 0.5), 40: ("valid", 0.5), 50: ("test", 0.2)}
    parts = (table(user, day, label=(rng.random(3000) < rate) * 1, split=split) for day, (split, rate) in dates.items())
    log = events(user.repeat(3), rng.uniform(0, 60, 9000))
    run = Stages(tmp_path, smoke(**TREES), log, pa.concat_tables(parts))
    means = [run.scorer.score(log, table(user, day)).mean() for day in (50, 59, 60)]
    assert means == pytest.approx([0.5, 0.5, 0.2], abs=0.03)


def test_a_log_timed_to_the_minute_has_that_level_from_its_very_end(tmp_path):
    rng = np.random.default_rng(0)
    log = events(np.arange(1000).repeat(12), rng.integers(60 * 1440, size=12_000) / 1440)
    run = Stages(tmp_path, smoke(**TREES), log)
    end = run.data.manifest.as_of
    assert run.scorer.state.info.recalibration.shift
    users = np.arange(100).astype(str)
    now, soon = (
        run.scorer.score(log, pa.table({"user_id": users, "ts": [ts] * 100}))
        for ts in (end, end + timedelta(minutes=1))
    )
    assert np.median(now / soon) == pytest.approx(1, abs=1e-3)


def test_a_blend_that_loses_to_a_member_gives_way_to_it(monkeypatch):
    monkeypatch.setattr("ugl.scoring.blend.PRIOR_SPREAD", 0.001)
    rng = np.random.default_rng(0)
    z = rng.normal(0, 4, 600)
    logits = {"trees": rng.normal(0, 2, 600), "forecast": rng.normal(0, 2, 600), "encoder": z}
    blend = Blend.fit(logits, (rng.random(600) < expit(z)) * 1, np.arange(600))
    assert blend.weights == {"trees": 0, "forecast": 0, "encoder": 1}


def test_order_within_a_user_counts_in_the_blend():
    rng = np.random.default_rng(0)
    of_user, of_item = rng.normal(0, 1.5, USERS.max() + 1)[USERS], rng.normal(0, 0.7, len(USERS))
    y = (rng.random(len(USERS)) < expit(of_user + of_item)) * 1
    logits = {"trees": of_user + rng.normal(0, 0.7, len(y)), "encoder": of_item + of_user / 3 + of_user[::-1]}
    plain, ranking = (user_auc(y, Blend.fit(logits, y, USERS, each)(logits), USERS) for each in (None, USERS))
    assert ranking > plain + 0.01


def test_order_within_a_user_counts_in_the_decision_and_its_sentence():
    def around(value):
        return Interval(value=value, low=value - 0.01, high=value + 0.01)

    task = Task(name="labels", kind="labels", has_item=True)
    first = decide(around(0.77), task, None, PromotionConfig(), user_auc=around(0.502))
    assert first.promote and "not shown to order" in first.sentence and "clearly beats" not in first.sentence
    for within, outcome in ((-0.02, "loss"), (0, "win")):
        champion = Champion(1, task, unseen_rows=900, difference=around(0.02), user_difference=around(within))
        found = decide(around(0.77), task, champion, PromotionConfig())
        assert found.outcome == outcome and "per-user AUC" in found.sentence


def test_sampled_negatives_are_corrected_for(tmp_path):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, 301)
    shares /= shares.sum()
    log = events(rng.integers(2000, size=8000), rng.uniform(0, 60, 8000), "click", rng.choice(300, 8000, p=shares))
    run = Stages(tmp_path, smoke(**TREES, task={"kind": "sampled_clicks"}), log)
    scores = run.scorer.score(log, table("new", 60, item_id=[*range(300), "made up"]))
    assert set(np.argsort(-scores)[:3]) == {0, 1, 2} and scores[-1] < np.median(scores)
    assert scores[0] == pytest.approx(shares[0], rel=0.3) and scores.sum() == pytest.approx(1, rel=0.3)
    is_test = pc.equal(run.data.labels["split"], "test").to_numpy()
    again = run.scorer.score(log, run.data.labels.filter(is_test), as_tested=True)
    assert again == pytest.approx(run.scores[is_test], abs=1e-5)


@pytest.fixture(scope="module")
def news(tmp_path_factory):
    """Each item is in demand for two days, and only other users' events tell which."""
    rng = np.random.default_rng(0)
    day = rng.uniform(0, 80, 12_000)
    log = events(rng.integers(1500, size=len(day)), day, item=(day // 2).astype(int) * 7 % 41)
    day = rng.uniform(20, 80, 4000)
    label = rng.integers(2, size=len(day))
    item = ((day // 2).astype(int) + (1 - label) * rng.integers(3, 38, len(day))) * 7 % 41
    labels = table(rng.integers(1500, size=len(day)), day, item_id=item, label=label)
    return Stages(tmp_path_factory.mktemp("news"), smoke(**TREES), log, labels), log


def test_a_users_own_events_give_the_reported_scores(news):
    run, log = news
    for place in np.flatnonzero(pc.equal(run.data.labels["split"], "test"))[::100]:
        row = run.data.labels[place : place + 1]
        own = log.filter(pc.field("user_id") == row["user_id"][0])
        check_coverage(run.scorer, own, row, ServingConfig())
        assert run.scorer.score(own, row) == pytest.approx(run.scores[place], abs=1e-5)


def test_stale_popularity_and_a_missing_history_are_refused(news):
    run, log = news
    assert run.scorer.state.info.popularity_lasts <= timedelta(days=1)
    own = log.filter(pc.field("user_id") == "7").sort_by("ts")
    for given, day, cause in (
        (own, 83, "what is popular"),
        (pa.concat_tables([log, events(7, [81, 82.5], item=0)]), 83, "what is popular"),
        (own[:0], 80, "lacks the history"),
        (own[-1:], 80, "lacks the"),
    ):
        with pytest.raises(InputError, match=cause):
            check_coverage(run.scorer, given, table(7, day, item_id=[0]), ServingConfig())
    check_coverage(run.scorer, own[-1:], table(7, 80, item_id=[0]), ServingConfig(retention_days=1))
    longer = pa.concat_tables([log, events(np.arange(300), 82.5, item=0)])
    check_coverage(run.scorer, longer, table(7, 83, item_id=[0]), ServingConfig())
    in_demand, other = run.scorer.score(longer, table(7, 83, item_id=[0, 1]))
    assert in_demand > 0.5 > other
