import numpy as np
import pyarrow as pa
import pytest
from planted import at, events, random_events
from sklearn.metrics import log_loss as reference_log_loss
from sklearn.metrics import roc_auc_score

from ugl.data.log import EventLog, Rows
from ugl.evaluation.metrics import auc, class_auc, log_loss, user_auc
from ugl.features.matrix import Features, FeatureSpec
from ugl.features.population import LoggedPopulation
from ugl.features.timelines import Timelines
from ugl.schema.time import DAY
from ugl.scoring.blend import Blend
from ugl.scoring.pretext import closest_outcome, pretext_rows

ITEMS = pa.table({"item_id": ["007", "7", "x", "Z", "日"], "category": ["a", "a", "b", "b", None]})


def features_of(table, cutoff_day, items=ITEMS):
    log, cutoff = EventLog.of(table), int(at(cutoff_day))
    spec = FeatureSpec.fit(log.before(cutoff), cutoff, items, [])
    return Features(spec, log, items, LoggedPopulation(log, cutoff, spec.actions, items))


@pytest.mark.parametrize("seed", range(4))
def test_timelines_equal_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    key, clock = rng.integers(5, size=80), np.sort(rng.integers(50, size=80))
    row_key, now = rng.integers(7, size=40), rng.integers(55, size=40)
    lines = Timelines.of(key, clock, row_key, now)
    for row in range(40):
        ages = now[row] - clock[(key == row_key[row]) & (clock < now[row])]
        assert (lines.count[row], lines.within(10)[row]) == (len(ages), (ages <= 10).sum())
        assert lines.decayed(7)[row] == pytest.approx((0.5 ** (ages / 7)).sum())
        assert lines.age(2)[row] == pytest.approx(ages[-2] if len(ages) > 1 else np.nan, nan_ok=True)


@pytest.mark.parametrize("day", [10, 25.5, 39])
def test_a_training_row_sees_no_later_event_even_before_the_cutoff(day):
    """The later events keep their times, since the number of events up to the cutoff is a fitted setting."""
    table = random_events(3, size=900, users=20)
    later = (table["ts"].cast(pa.int64()).to_numpy() >= at(day)).nonzero()[0]
    order = np.arange(len(table))
    order[later] = np.random.default_rng(0).permutation(later)
    other = table.set_column(2, "item_id", table["item_id"].take(order)).set_column(
        0, "user_id", table["user_id"].take(order)
    )
    rows = Rows(np.arange(20).repeat(5), np.full(100, at(day)), np.tile(np.arange(5), 20))
    first, second = (features_of(log, 40)(rows, {}) for log in (table, other))
    np.testing.assert_array_equal(first.numbers, second.numbers)
    assert np.isfinite(first.numbers).any(0).all()


def test_items_that_go_together_score_higher():
    user = np.arange(200)[:, None]
    table = pa.concat_tables(
        [events(user, [1, 2], item=np.where(user % 2, ["a", "b"], ["c", "d"])), events("me", 3, item="a")]
    )
    features = features_of(table, 10, None)
    examples = features(Rows(np.array([200, 200]), at([10, 10]), np.array([1, 3])), {})
    for name in ("affinity/together", "affinity/cosine"):
        friend, stranger = examples.numbers[:, examples.names.index(name)]
        assert friend > 0.1 > abs(stranger)


def test_the_forecast_finds_the_rule_behind_the_labels_and_stays_before_the_cutoff():
    log, rng, cutoff = EventLog.of(random_events(0, size=3000, users=400)), np.random.default_rng(0), int(at(50))

    def no_b_within_a_week(rows):
        own = (log.user == rows.user[:, None]) & (log.action == log.actions.index("B").as_py())
        return ~(own & (log.ts >= rows.ts[:, None]) & (log.ts < rows.ts[:, None] + 7 * DAY)).any(1)

    like = Rows(rng.integers(40, size=500), at(rng.integers(10, 40, size=500)))
    y, past = no_b_within_a_week(like).astype(int), log.before(cutoff)
    outcome = closest_outcome(past, like, y, cutoff)
    assert (outcome.describe(past), outcome.agreement) == ("no B within 7 days", 1)
    rows, outcomes = pretext_rows(past, like, y, outcome, cutoff, 2000, rng)
    assert len(rows) > 1000 and rows.ts.max() + 7 * DAY <= cutoff
    np.testing.assert_array_equal(outcomes, no_b_within_a_week(rows))
    assert closest_outcome(past, like, rng.permutation(y), cutoff) is None


def test_the_blend_drops_noise_and_calibrates():
    rng = np.random.default_rng(0)
    truth = rng.normal(-1, 1.5, 50_000)
    y = rng.random(len(truth)) < 1 / (1 + np.exp(-truth))
    blend = Blend.fit({"overconfident": 2 * truth + 1, "noise": rng.normal(size=len(y)), "backwards": -truth / 99}, y)
    assert (blend.weights["overconfident"], blend.weights["noise"], blend.intercept) == pytest.approx(
        (0.5, 0, -0.5), abs=0.04
    )


def test_metrics_agree_with_scikit_learn_and_are_none_for_one_class():
    rng = np.random.default_rng(0)
    y, score, user = rng.integers(2, size=300), rng.integers(1, 9, size=300) / 10, rng.integers(3, size=300)
    assert auc(y, score) == pytest.approx(roc_auc_score(y, score))
    assert log_loss(y, score) == pytest.approx(reference_log_loss(y, score))
    each = [roc_auc_score(y[user == u], score[user == u]) for u in range(3)]
    assert user_auc(y, score, user) == pytest.approx(np.average(each, weights=np.bincount(user)))
    shares = rng.dirichlet([1, 1, 1], 300)
    assert class_auc(user, shares) == pytest.approx(roc_auc_score(user, shares, multi_class="ovr", average="weighted"))
    assert auc(y * 0, score) is None and auc(y[:0], score[:0]) is None


@pytest.mark.parametrize("seed", range(3))
def test_popularity_equals_a_plain_loop_on_both_sides_of_the_cutoff(seed):
    features, rng = features_of(random_events(seed, users=30), 40), np.random.default_rng(seed)
    log, rows = features.log, Rows(np.zeros(40, int), at(rng.integers(70, size=40)), rng.integers(5, size=40))
    examples, half_life = features(rows, {}), np.sum(log.ts < at(40)) / 30 + 1
    clock = np.sort(log.ts).searchsorted(log.ts)
    for level, group in (("item", np.arange(5)), ("by category", np.array([0, 0, 1, 1, -1]))):
        found = examples.numbers[:, examples.names.index(f"all/{level}/a/share_30")]
        for item, ts, value in zip(rows.item, rows.ts, found, strict=True):
            seen = (group[log.item] == group[item]) & (group[item] >= 0) & (log.ts < ts)
            decayed = seen * 0.5 ** ((np.sum(log.ts < ts) - clock) / half_life)
            assert value == pytest.approx(
                decayed[log.action == log.actions.index("a").as_py()].sum() / (decayed.sum() + 3)
            )
