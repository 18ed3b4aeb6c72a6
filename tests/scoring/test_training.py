"""The fitting stages on one small simulated log: time, seeds, stored models and odd rows."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from planted import dataset, scores, smoke, train

from ugl.data.dataset import Dataset
from ugl.data.examples.simulate import simulate
from ugl.data.tables import decoded
from ugl.evaluation.metrics import auc
from ugl.evaluation.tournament import choose_winner
from ugl.models.user_encoder import UserEncoder
from ugl.schema.errors import InputError, UglError
from ugl.schema.results import ModelResult
from ugl.scoring.scorer import Scorer
from ugl.steps.finetune import finetune
from ugl.steps.pretrain import pretrain
from ugl.training import loop


class Run:
    def __init__(self, folder, *tables, config=None):
        self.folder, self.result = folder, train(folder, config or smoke(), *tables)
        self.data, self.scores = Dataset(folder / "dataset"), scores(folder / "scorer")
        self.events = decoded(self.data.read_events())
        self.scorer = Scorer.load(folder / "scorer" / "scorer")
        self.is_test = pc.equal(self.data.labels["split"], "test").to_numpy()
        self.test = self.data.labels.filter(self.is_test)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    log = simulate(users=250, days=80)
    return Run(tmp_path_factory.mktemp("run"), log.events, log.labels, log.items, log.users)


def shuffled(table, seed=0):
    return table.take(np.random.default_rng(seed).permutation(len(table)))


def with_column(table, name, values):
    return table.set_column(table.schema.get_field_index(name), name, pa.array(values, table[name].type))


def rewritten_from(events, moment):
    """From `moment` on: other items and users, names that sort first, and events at that very moment."""
    later = events.filter(pc.field("ts") >= moment)
    later = with_column(later, "item_id", shuffled(later)["item_id"].combine_chunks())
    extra = with_column(later[:300], "ts", [moment] * 300)
    strangers = later[:200]
    for name in ("user_id", "item_id", "action", "source"):
        strangers = with_column(strangers, name, ["!new"] * 200)
    return pa.concat_tables([events.filter(pc.field("ts") < moment), later[500:], extra, strangers])


def test_every_member_takes_part(run):
    assert set(run.result.weights) == {"encoder", "adfm", "trees", "forecast"}


def test_the_stored_scorer_gives_the_reported_test_scores(run):
    assert run.scorer.score(run.events, run.test) == pytest.approx(run.scores[run.is_test], abs=1e-5)


def test_rewriting_the_test_period_changes_neither_weights_nor_winner(run, tmp_path):
    data = run.data
    labels = with_column(
        data.labels, "label", np.where(run.is_test, 1 - data.labels["label"].to_numpy(), data.labels["label"])
    )
    other = Run(tmp_path, rewritten_from(run.events, data.manifest.test_start), labels, data.items, data.users)
    assert (other.result.winner, other.result.weights) == (run.result.winner, run.result.weights)
    assert other.scorer.info.files == run.scorer.info.files


def test_the_same_seed_gives_the_same_result_whatever_the_row_order(run, tmp_path):
    other = Run(tmp_path, *map(shuffled, (run.events, run.data.labels, run.data.items, run.data.users)))
    assert other.scorer.info.files == run.scorer.info.files
    np.testing.assert_array_equal(other.scores, run.scores)


@pytest.mark.parametrize("quantile", [0.1, 0.6, 0.9])
def test_events_at_or_after_a_time_change_nothing_as_of_it(run, quantile):
    moment = run.events["ts"].sort()[int(quantile * len(run.events))].as_py()
    rows = with_column(run.test, "ts", [moment] * len(run.test))
    encoder = UserEncoder.load(run.folder / "scorer" / "encoder")
    for other in (rewritten_from(run.events, moment), run.events.filter(pc.field("ts") < moment)):
        np.testing.assert_array_equal(run.scorer.score(other, rows), run.scorer.score(run.events, rows))
        assert encoder.embed(other, moment) == encoder.embed(run.events, moment)
        assert run.scorer.explain(other, rows) == run.scorer.explain(run.events, rows)


def test_a_user_scored_alone_gets_the_score_of_the_whole_batch(run):
    rows = with_column(run.test, "ts", [run.data.manifest.test_start] * len(run.test))
    own = pc.field("user_id") == rows["user_id"][0]
    alone = run.scorer.score(run.events.filter(own), rows.filter(own))
    assert alone == pytest.approx(run.scorer.score(run.events, rows)[: len(alone)], abs=1e-5)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_tiny_histories_and_unseen_names_give_finite_output(run, count):
    events, rows = run.events[:count], run.test[:2]
    for name in ("user_id", "item_id", "action"):
        events = with_column(events, name, ["unseen"] * count)
    rows = with_column(with_column(rows, "user_id", ["unseen"] * 2), "item_id", ["unseen", rows["item_id"][0].as_py()])
    predicted = run.scorer.score(events, rows)
    assert ((predicted > 0) & (predicted < 1)).all()
    vectors = run.scorer.encoder.embed(events, run.data.manifest.as_of)["embedding"].to_pylist()
    assert len(vectors) == min(count, 1) and np.isfinite(vectors).all()


def test_extra_columns_are_used_and_giveaways_are_left_out(run, tmp_path):
    labels, rng = run.data.labels, np.random.default_rng(0)
    y = labels["label"].to_numpy()
    columns = {
        "hint": y + rng.normal(0, 0.7, len(y)),
        "dwell": y * rng.exponential(30, len(y)),
        "order": pa.array(np.arange(len(y)).astype(str), mask=y == 0),
        "spent": y * (rng.random(len(y)) < 0.4) * 9.99,
    }
    for name, values in columns.items():
        labels = labels.append_column(name, pa.array(values))
    other = Run(tmp_path, run.events, labels, config=smoke(candidates=["scratch"], scorer={"members": ["trees"]}))
    assert [note.split("'")[1] for note in other.result.notes] == ["dwell", "order", "spent"]
    assert auc(y[run.is_test], run.scores[run.is_test]) + 0.05 < auc(y[run.is_test], other.scores[run.is_test]) < 0.95
    with pytest.raises(InputError, match="'hint'"):
        other.scorer.score(run.events, run.test)


def test_training_resumes_from_its_checkpoint_to_the_same_weights(run, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "READ_EVERY", 1)
    adamw, calls = loop.adamw, []

    def interrupted(*arguments, **settings):
        calls.append(None)
        if len(calls) == 7:
            raise KeyboardInterrupt
        adamw(*arguments, **settings)

    monkeypatch.setattr(loop, "adamw", interrupted)
    arguments = run.data.folder, smoke(), run.folder / "pretrained-ugl+msdp", tmp_path / "out", tmp_path / "checkpoints"
    with pytest.raises(KeyboardInterrupt):
        finetune(*arguments)
    finetune(*arguments)
    assert len(calls) == ModelResult.read(tmp_path / "out").curves["train_loss"][-1][0] + 1
    np.testing.assert_array_equal(scores(tmp_path / "out"), scores(run.folder / "ugl+msdp"))


def test_a_loss_that_is_not_finite_fails_that_candidate_alone(run, tmp_path):
    config = smoke(pretrain={"steps": 5, "learning_rate": 1e30})
    pretrain(run.data.folder, config, "ugl", tmp_path / "pretrained")
    finetune(run.data.folder, config, tmp_path / "pretrained", tmp_path / "ugl")
    failed = ModelResult.read(tmp_path / "ugl")
    assert "not finite" in failed.failure
    assert choose_winner([failed, ModelResult.read(run.folder / "scratch")]).name == "scratch"
    with pytest.raises(UglError, match="Every candidate failed"):
        choose_winner([failed])


def test_a_frozen_encoder_is_judged_on_side_tasks(run, tmp_path):
    tasks = [{"kind": "churn", "horizon_days": 5}, {"kind": "category", "horizon_days": 5}]
    config = smoke(task={"side_tasks": tasks}, finetune={"steps": 150, "epochs": 1, "frozen": True})
    data = dataset(tmp_path, config, run.events, run.data.labels, run.data.items)
    pretrain(data, config, "msdp", tmp_path / "pretrained")
    finetune(data, config, tmp_path / "pretrained", tmp_path / "msdp")
    aucs = ModelResult.read(tmp_path / "msdp").side_task_auc
    assert aucs.keys() == {"churn_5d", "category_5d"} and aucs["category_5d"] > 0.7


def test_side_tasks_count_toward_the_winner():
    narrow = ModelResult(name="a", role="encoder", valid_auc=0.81, side_task_auc={"churn": 0.6})
    broad = ModelResult(name="b", role="encoder", valid_auc=0.80, side_task_auc={"churn": 0.7})
    assert choose_winner([narrow, broad, ModelResult(name="trees", role="baseline", valid_auc=0.9)]) == broad


def test_only_an_unfrozen_encoder_changes(run, tmp_path):
    pretrained = UserEncoder.load(run.folder / "pretrained-scratch" / "encoder").network.state_dict()
    for frozen in (True, False):
        config = smoke(finetune={"steps": 5, "frozen": frozen})
        pretrain(run.data.folder, config, "scratch", tmp_path / "pretrained")
        finetune(run.data.folder, config, tmp_path / "pretrained", tmp_path / "out")
        fitted = UserEncoder.load(tmp_path / "out" / "encoder").network.state_dict()
        assert all(torch.equal(fitted[name], pretrained[name]) for name in fitted) == frozen


@pytest.mark.parametrize(
    ("file", "content", "phrase"),
    [
        ("member-adfm.safetensors", "", "damaged: member-adfm"),
        ("similarity.safetensors", None, "damaged"),
        ("bundle.json", "{", "damaged"),
        ("bundle.json", json.dumps({"format_version": 3}), "format 3.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(run, tmp_path, file, content, phrase):
    path = shutil.copytree(run.folder / "scorer" / "scorer", tmp_path / "bundle") / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(InputError, match=phrase):
        Scorer.load(path.parent)
