"""A label may be an amount: given, or added up from the log."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from logs import impressions, ingest, play_log
from planted import Stages, smoke
from scipy.stats import rankdata

from ugl.config.inputs import LogTask
from ugl.config.promotion import PromotionConfig
from ugl.data.tables import read_events
from ugl.data.tasks import derive_labels
from ugl.evaluation.bootstrap import UserBootstrap
from ugl.evaluation.metrics import gini
from ugl.evaluation.promotion import Champion, decide
from ugl.schema.errors import InputError
from ugl.schema.evaluation import Evaluation, Interval
from ugl.schema.results import Task

LOG = play_log(users=600, days=100)
WEALTH = np.random.default_rng(0).lognormal(0, 1.5, 600)[LOG.user_id.str[1:].astype(int)]
LOG = LOG.assign(amount=(WEALTH * np.where(LOG.index % 20, 1, -1)).round(2)).assign(
    amount=lambda log: log.amount.where(log.action == "purchase")
)
SPEND = {"kind": "amount", "property": "amount", "horizon_days": 7}


@pytest.mark.parametrize("summed", ["amount", None])
def test_an_amount_from_the_log_is_the_sum_within_the_horizon(summed):
    task = LogTask(kind="amount", property=summed, action="purchase", horizon_days=7)
    labels = derive_labels(read_events(LOG), task).labels.to_pandas()
    bought = LOG[LOG.action == "purchase"].assign(one=1)
    for day, rows in labels.groupby("ts"):
        window = bought[(bought.ts >= day) & (bought.ts < day + pd.Timedelta(days=7))]
        expected = window.groupby("user_id")[summed or "one"].sum().reindex(rows.user_id, fill_value=0)
        assert rows.label.to_numpy() == pytest.approx(expected.to_numpy())
    assert (labels.label < 0).any() == bool(summed)


def test_the_gini_is_the_covariance_with_the_ranks_over_its_best():
    y, noise = np.random.default_rng(0).lognormal(size=(2, 500)).round()
    expected = np.cov(y, rankdata(y + noise))[0, 1] / np.cov(y, rankdata(y))[0, 1]
    interval = UserBootstrap(y, np.arange(500), PromotionConfig(), is_amount=True).auc(y + noise)
    assert gini(y, y + noise) == pytest.approx(expected) == interval.value
    assert interval.low < expected < interval.high and gini(y, y) == 1 and gini(y, 0 * y) == pytest.approx(0, abs=1e-9)


def test_stray_labels_are_refused_and_amounts_are_taken_as_shops_write_them(tmp_path):
    shown = impressions(LOG).drop(columns="item_id")
    with pytest.raises(InputError, match="label is not 0/1"):
        ingest(tmp_path, [LOG], shown.assign(label=shown.label.mask(shown.index % 20 == 0, shown.label + shown.index)))
    spent = shown.label * shown.index * 10.5
    data = ingest(tmp_path, [LOG], shown.assign(label=spent.map("${:,.2f}".format)))
    assert data.task.definition.is_amount and set(data.labels["label"].to_pylist()) <= set(spent)
    assert not ingest(tmp_path, [LOG], shown.astype({"label": float})).task.definition.is_amount


def test_a_task_of_amounts_is_fitted_judged_and_reported_as_one(tmp_path, home):
    config = smoke(task=SPEND, candidates=["history-summary"], trees={"max_rounds": 60})
    run = Stages(tmp_path, config, pa.Table.from_pandas(LOG), only=None)
    evaluation = Evaluation.read(run.outputs / "evaluate/evaluation")
    assert set(run.scorer.members) == {"encoder", "trees", "forecast", "linear"}
    assert evaluation.decision.promote and evaluation.scorer.test_auc is None
    assert evaluation.scorer.test_gini > 0.6 and 0.5 < evaluation.scorer.test_total_ratio < 2
    report = (run.outputs / "evaluate/evaluation/report.html").read_text()
    assert "Amounts by decile" in report and "What drives the scores" in report and "log loss" not in report.lower()
    rows = run.data.labels.filter(pa.compute.field("split") == "test")
    assert run.scorer.score(read_events(LOG), rows) == pytest.approx(run.scores[-len(rows) :], rel=1e-4)
    assert "amount" in next(iter(run.result.drivers))


def test_a_scorer_with_a_much_worse_total_is_not_promoted():
    task = Task(name="spend", kind="amount", has_item=False, is_amount=True)
    good = Interval(value=0.7, low=0.65, high=0.75)
    champion = Champion(
        version=1, task=task, difference=Interval(value=0.01, low=0.001, high=0.02), total_ratio=1.05, unseen_rows=900
    )
    decisions = (decide(good, task, champion, PromotionConfig(), total_ratio=ratio) for ratio in (0.9, 0.5))
    assert [each.promote for each in decisions] == [True, False]
