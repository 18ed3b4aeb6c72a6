import numpy as np
import pytest

from ugl.config.promotion import PromotionConfig
from ugl.evaluation import bootstrap
from ugl.evaluation.bootstrap import UserBootstrap
from ugl.evaluation.metrics import auc
from ugl.evaluation.promotion import Champion, decide
from ugl.schema.evaluation import Interval
from ugl.schema.results import SIMULATED, Task

CONFIG = PromotionConfig()
CLICKS = Task(name="labels", kind="labels", has_item=True)
CHURN = Task(name="churn", kind="churn", has_item=False, horizon_days=14)
DEMO = Task(name=SIMULATED, kind="labels", has_item=True)


def between(low, high):
    return Interval(value=(low + high) / 2, low=low, high=high)


def compared(low, high, task=CLICKS):
    return Champion(3, task, unseen_rows=1200, difference=between(low, high))


GOOD = between(0.70, 0.74)


@pytest.mark.parametrize(
    ("own", "task", "champion", "outcome", "promote", "words"),
    [
        (GOOD, CLICKS, None, "first", True, "no champion yet"),
        (GOOD, CLICKS, compared(0.001, 0.02), "win", True, "beats the champion, version 3"),
        (GOOD, CLICKS, compared(0, 0), "tie", True, "ties exactly"),
        (GOOD, CLICKS, compared(-0.005, -0.001), "tie", True, "within the margin of 0.005"),
        (GOOD, CLICKS, compared(-0.03, -0.001), "loss", False, "loses to"),
        (GOOD, CLICKS, compared(-0.0051, 0.04), "inconclusive", False, "may be worse"),
        (between(0.5, 0.6), CLICKS, None, "chance", False, "not clearly better than chance"),
        (between(0.49, 0.6), CLICKS, compared(0.1, 0.2), "chance", False, "not clearly better than chance"),
        (between(0.49, 0.6), CLICKS, Champion(3, DEMO), "chance", False, "not clearly better than chance"),
        (None, CLICKS, None, "chance", False, "one class or too few users"),
        (GOOD, CLICKS, Champion(3, CHURN), "other_task", False, "churn within 14 days"),
        (GOOD, CHURN.model_copy(update={"horizon_days": 7}), Champion(3, CHURN), "other_task", False, "within 7 days"),
        (GOOD, CLICKS, Champion(3, CLICKS), "no_unseen_rows", False, "past every test row"),
        (GOOD, CLICKS, Champion(3, CLICKS, unseen_rows=2), "no_unseen_rows", False, "only 2 test rows"),
        (GOOD, CLICKS, Champion(3, problem="it is damaged"), "unusable_champion", False, "it is damaged"),
        (GOOD, CLICKS, Champion(3, DEMO), "replaces_simulated", True, "trained on the simulator"),
        (GOOD, DEMO, Champion(3, CLICKS), "simulated", False, "trained on a real log"),
        (GOOD, DEMO, compared(-0.03, -0.02, DEMO), "loss", False, "loses to"),
    ],
)
def test_each_situation_has_an_outcome_and_a_sentence(own, task, champion, outcome, promote, words):
    decision = decide(own, task, champion, CONFIG)
    assert (decision.outcome, decision.promote, decision.champion) == (outcome, promote, champion and 3)
    assert decision.sentence.startswith("Promoted: " if promote else "Not promoted: ") and words in decision.sentence


def sample(seed, users=300):
    random = np.random.default_rng(seed)
    user = random.integers(users, size=4 * users)
    y = random.integers(2, size=len(user))
    return y, (y + random.normal(size=len(user))).round(1), user


def width(interval):
    return interval.high - interval.low


def test_the_interval_matches_a_plain_resampling_loop():
    y, score, user = sample(0, users=60)
    random, rows = np.random.default_rng(1), [np.flatnonzero(user == one) for one in np.unique(user)]
    picks = (np.concatenate([rows[k] for k in random.integers(len(rows), size=len(rows))]) for _ in range(1000))
    expected = np.quantile([auc(y[pick], score[pick]) for pick in picks], [0.025, 0.975])
    found = UserBootstrap(y, user, CONFIG).auc(score)
    assert found.value == pytest.approx(auc(y, score))
    assert [found.low, found.high] == pytest.approx(expected, abs=0.01)


def test_repeating_each_users_rows_adds_no_confidence():
    y, score, user = sample(0)
    repeated = UserBootstrap(np.tile(y, 9), np.tile(user, 9), CONFIG).auc(np.tile(score, 9))
    assert width(repeated) == pytest.approx(width(UserBootstrap(y, user, CONFIG).auc(score)))


def test_differences_are_paired():
    y, score, user = sample(0)
    resampler = UserBootstrap(y, user, CONFIG)
    assert resampler.difference(score, score) == between(0, 0)
    similar = score + np.random.default_rng(5).normal(0, 0.1, len(y))
    assert width(resampler.difference(score, similar)) < width(resampler.auc(score)) / 4


def test_grouping_many_users_keeps_the_width(monkeypatch):
    y, score, user = sample(0, users=3000)
    exact = UserBootstrap(y, user, CONFIG).auc(score)
    monkeypatch.setattr(bootstrap, "MAX_GROUPS", 500)
    assert width(UserBootstrap(y, user, CONFIG).auc(score)) == pytest.approx(width(exact), rel=0.15)


def test_random_scores_are_rarely_promoted():
    def promoted(seed):
        y, _, user = sample(seed, users=100)
        noise = np.random.default_rng(seed + 1000).random(len(y))
        return decide(UserBootstrap(y, user, PromotionConfig(resamples=200)).auc(noise), CLICKS, None, CONFIG).promote

    assert sum(map(promoted, range(100))) <= 7


@pytest.mark.parametrize(("y", "user"), [([1] * 8, range(8)), ([0, 1] * 4, [0, 0, 1, 1] * 2)])
def test_one_class_or_a_few_users_give_no_interval(y, user):
    assert UserBootstrap(np.array(y), np.array(user), CONFIG).auc(np.arange(8.0)) is None
