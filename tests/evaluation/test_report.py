"""The evaluate step on made-up scores, whose right figures are known."""

import re
from datetime import timedelta
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.examples.simulate import simulate
from ugl.evaluation.metrics import auc
from ugl.evaluation.report.charts import Axis
from ugl.schema.evaluation import WITHOUT_PRETRAINING, Evaluation
from ugl.schema.results import SIMULATED, Manifest, ModelResult, Origin, Task, TaskSplit
from ugl.schema.validation import Check, Validation
from ugl.steps.evaluate import evaluate

HOSTILE = "<script>"
CLICKS = Task(name="labels", kind="labels", has_item=True)
SKILL = {"ugl": 1.0, "msdp": 0.8, "scratch": 0.3, "trees": 1.0, "scorer": 2.0}


def run_evaluate(folder, task=CLICKS, skill=SKILL, winner="ugl", users=400):
    """Models whose scores are the label times their `skill`, plus noise. A skill of None is a failure."""
    log, random = simulate(users, 90), np.random.default_rng(0)
    events, labels = (
        table.set_column(
            table.column_names.index("item_id"), "item_id", pc.replace_substring(table["item_id"], "-", HOSTILE)
        )
        for table in (log.events, log.labels)
    )
    rank = np.arange(len(labels)) / len(labels)
    labels = labels.append_column("split", pa.array(np.select([rank < 0.6, rank < 0.75], ["train", "valid"], "test")))
    starts = {
        f"{split}_start": labels.filter(pc.field("split") == split)["ts"][0].as_py() for split in ("valid", "test")
    }
    as_of = events["ts"][-1].as_py() + timedelta(seconds=1)
    Manifest(
        fingerprint="f00d",
        as_of=as_of,
        tasks=[TaskSplit(name="default", definition=task, **starts)],
        notes=[f"note {HOSTILE}"],
    ).write(folder)
    Origin(started=as_of, sources={}).write(folder)
    Validation(checks=[Check(name="no gaps", passed=True, detail=HOSTILE)]).write(folder)
    (folder / "events").mkdir(exist_ok=True)
    pq.write_table(events, folder / "events" / "0.parquet")
    pq.write_table(labels if task.has_item else labels.drop_columns("item_id"), folder / "labels-0.parquet")

    def scores(strength):
        return 1 / (1 + np.exp(2 - strength * labels["label"].to_numpy() - random.normal(size=len(labels))))

    for name, strength in (skill | ({WITHOUT_PRETRAINING: 0.5} if "scratch" in skill else {})).items():
        ModelResult(
            name=name,
            role={"trees": "baseline", "scorer": "scorer", WITHOUT_PRETRAINING: "ablation"}.get(name, "encoder"),
            valid_auc=None if strength is None else 0.5 + strength / 5,
            failure="the loss is not finite" if strength is None else None,
            curves={"loss": [(step, 1 / step) for step in range(1, 30)], "flat": [(0, 0.5)]},
            side_task_auc={f"buys {HOSTILE}": 0.6125} if name in ("ugl", "msdp") else {},
            winner=winner,
        ).write(folder / name)
        if strength is not None:
            pq.write_table(pa.table({"score": scores(strength)}), folder / name / "scores.parquet")
    evaluate(Dataset(folder), Config(), folder, None, None, [folder], folder / "out")
    return Evaluation.read(folder / "out"), (folder / "out/report.html").read_text(encoding="utf-8")


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.append((name, dict(attributes)))
    parser.feed(page)
    return found


def test_figures_come_from_the_test_rows_and_the_comparisons_follow_them(home, tmp_path):
    evaluation, page = run_evaluate(tmp_path)
    labels = pq.read_table(tmp_path / "labels-0.parquet").to_pandas()
    score, test = pq.read_table(tmp_path / "scorer/scores.parquet")["score"].to_numpy(), labels.split == "test"
    assert evaluation.scorer.test_auc == pytest.approx(auc(labels.label[test], score[test]))
    assert evaluation.decision.outcome == "first" and evaluation.scorer.test_user_auc > 0.8
    assert [comparison.sentence.partition(":")[0] for comparison in evaluation.comparisons] == [
        "Pretraining (ugl) beat the same network from scratch",
        "The network (ugl) is not clearly different from counts + LightGBM",
        "The scorer beat counts + LightGBM",
        "The scorer beat itself without pretraining",
    ]
    false, true, thresholds = np.array(evaluation.roc).T
    assert (false[0], true[0], false[-1], true[-1]) == (0, 0, 1, 1) and np.isfinite(thresholds).all()
    assert np.trapezoid(true, false) == pytest.approx(evaluation.scorer.test_auc, abs=0.005)

    parts = ["Promoted", "beat scratch?", "ROC", "Calibration", "Training curves", "Head items", "Tail items"]
    parts += [
        "Active users",
        "Returned users",
        "Too small to judge: new users",
        "silent users",
        "0.6125",
        "no gaps",
        'class="silence"',
        'class="lost"',
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    for group in ("items", "users"):
        rows = re.findall(rf"\w+ {group}</td><td class=\"number\">([\d,]+)", page)
        rows += re.findall(rf"\w+ {group} \((\d+) rows", page)
        assert sum(int(count.replace(",", "")) for count in rows) == test.sum()


def test_the_page_stands_alone_and_users_text_stays_text(home, tmp_path):
    _, page = run_evaluate(tmp_path, CLICKS.model_copy(update={"name": HOSTILE}))
    assert "&lt;script&gt;" in page and HOSTILE not in page
    assert not [tag for tag in tags(page) if tag[0] in ("script", "link") or tag[1].keys() & {"src", "href"}]
    assert "player-0" not in page and "no evidence" not in page and not re.search(r"\bnan\b", page)


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (Task(name=SIMULATED, kind="labels", has_item=True), "no evidence of quality"),
        (Task(name="clicks", kind="sampled_clicks", has_item=True), "sampled negatives"),
    ],
)
def test_weak_evidence_is_named_at_the_top(home, tmp_path, task, words):
    evaluation, page = run_evaluate(tmp_path, task)
    assert words in evaluation.caveats[0] and words in page.partition("Did pretraining pay?")[0]
    assert "CTR" not in page


def test_a_loss_to_scratch_and_a_failed_candidate_are_told_as_they_are(home, tmp_path):
    skill = {"ugl": None, "msdp": 0.2, "scratch": 1.5, "trees": 1.0, "scorer": 0.0}
    evaluation, page = run_evaluate(tmp_path, Task(name="churn", kind="churn", has_item=False), skill, "msdp")
    assert evaluation.comparisons[0].sentence.startswith("Pretraining (msdp) lost to the same network from scratch")
    assert evaluation.decision.outcome == "chance" and "Not promoted" in page
    assert "ugl failed: the loss is not finite" in page and "Head items" not in page
    assert evaluation.scorer.test_user_auc is None


def test_too_few_users_for_any_interval(home, tmp_path):
    evaluation, page = run_evaluate(tmp_path, skill={"scratch": 1.0, "scorer": 1.0}, winner="scratch", users=5)
    assert not evaluation.decision.promote and not evaluation.comparisons and "too few" in page


@pytest.mark.parametrize("values", [[], [0], [0.5, 0.5], [-3, 1e6], [0.71234, 0.71239]])
def test_axes_have_a_few_ticks_inside_their_range(values):
    axis = Axis.around(values)
    assert 2 <= len(axis.ticks) <= 7 and all(0 <= axis.at(tick) <= 100 for tick in axis.ticks)
