"""The fitting stages on one small simulated log: time, seeds, stored models and odd rows."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from planted import Stages, smoke

import ugl
from ugl.data.examples.simulate import simulate
from ugl.data.shards.shard import decoded
from ugl.encoding.user_encoder import UserEncoder
from ugl.evaluation.metrics import auc
from ugl.evaluation.tournament import leader
from ugl.pipelines.worker import run_task
from ugl.runtime.digest import digest
from ugl.schema.errors import InputError, UglError
from ugl.schema.results import ModelResult, Results
from ugl.scoring.members import Fitted
from ugl.scoring.networks import NeuralMember
from ugl.scoring.scorer import Scorer
from ugl.steps.finetune import finetune
from ugl.training import loop

ENCODER_STAGES = ("ingest", "pretrain", "probe", "choose")


class Run(Stages):
    def __init__(self, folder, *tables, config=None):
        super().__init__(folder, config or smoke(), *tables)
        self.events = decoded(self.data.read_events())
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


def test_the_scorer_without_pretraining_has_the_same_members(run):
    assert Fitted(run.blended / "ablation").result.weights.keys() == run.result.weights.keys()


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
    encoder = UserEncoder.load(run.chosen / "encoder")
    for other in (rewritten_from(run.events, moment), run.events.filter(pc.field("ts") < moment)):
        np.testing.assert_array_equal(run.scorer.score(other, rows), run.scorer.score(run.events, rows))
        assert encoder.embed(other, moment) == encoder.embed(run.events, moment)
        assert run.scorer.answer(other, rows, explain=True) == run.scorer.answer(run.events, rows, explain=True)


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
    step, calls, stops = torch.optim.AdamW.step, [], []

    def interrupted(optimiser):
        calls.append(None)
        if len(calls) in stops:
            raise KeyboardInterrupt
        step(optimiser)

    monkeypatch.setattr(torch.optim.AdamW, "step", interrupted)
    inputs = run.data, smoke(scorer={"members": ["encoder"]}), run.examples, run.chosen
    finetune(*inputs, tmp_path / "whole")
    steps = len(calls)
    calls.clear()
    stops += [7, steps]  # in the first fit, and near the end of the refit
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            finetune(*inputs, tmp_path / "out", tmp_path / "checkpoints")
    finetune(*inputs, tmp_path / "out", tmp_path / "checkpoints")
    assert len(calls) == steps + len(stops)
    np.testing.assert_array_equal(Fitted(tmp_path / "out/encoder").scores, Fitted(run.networks / "encoder").scores)


def test_a_loss_that_is_not_finite_fails_that_candidate_alone(run, tmp_path):
    objectives = {"broken": {"consistency": 1e39}}
    config = smoke(candidates=["broken", "ugl"], objectives=objectives)
    stages = Stages(tmp_path / "one", config, run.events, only=ENCODER_STAGES)
    failed, other = Results.read(stages.chosen).models
    assert "not finite" in failed.failure and not other.failure
    assert UserEncoder.load(stages.chosen / "encoder").info.candidate == "ugl"
    with pytest.raises(UglError, match="Every candidate failed"):
        Stages(tmp_path / "all", smoke(candidates=["broken"], objectives=objectives), run.events, only=ENCODER_STAGES)


def test_a_frozen_encoder_is_judged_on_side_tasks(run, tmp_path):
    tasks = [{"kind": "churn", "horizon_days": 5}, {"kind": "category", "horizon_days": 5}]
    config = smoke(candidates=["msdp"], task={"side_tasks": tasks}, finetune={"steps": 150})
    stages = Stages(tmp_path, config, run.events, run.data.labels, run.data.items, only=ENCODER_STAGES)
    aucs = Results.read(stages.chosen).models[0].side_task_auc
    assert aucs.keys() == {"churn_5d", "category_5d"} and aucs["category_5d"] > 0.7


def test_side_tasks_count_toward_the_winner():
    narrow = ModelResult(name="a", role="encoder", probe_auc=0.81, side_task_auc={"churn": 0.6})
    broad = ModelResult(name="b", role="encoder", probe_auc=0.80, side_task_auc={"churn": 0.7})
    assert leader([narrow, broad, ModelResult(name="c", role="encoder", probe_auc=0.9, failure="no")]) == broad


def test_a_collapsed_candidate_wins_only_alone():
    collapsed = ModelResult(name="a", role="encoder", probe_auc=0.8, effective_rank=1.2)
    whole = ModelResult(name="b", role="encoder", probe_auc=0.7, effective_rank=9)
    assert leader([collapsed, whole]) == whole and leader([collapsed]) == collapsed


def test_only_an_unfrozen_encoder_changes(run, tmp_path):
    encoder = UserEncoder.load(run.chosen / "encoder")
    pretrained = encoder.network.state_dict()
    for frozen in (True, False):
        config = smoke(finetune={"steps": 5, "frozen": frozen}, scorer={"members": ["encoder"]})
        finetune(run.data, config, run.examples, run.chosen, tmp_path)
        member = NeuralMember.load("encoder", encoder, run.scorer.spec, Fitted(tmp_path / "encoder").bundle_files)
        fitted = member.network.encoder.state_dict()
        assert all(torch.equal(fitted[name], pretrained[name]) for name in fitted) == frozen


def test_no_stage_writes_into_its_inputs(run, tmp_path, monkeypatch):
    finished = {}

    def run_and_record(command):
        run_task(command)
        for output in tmp_path.glob("ugl-training-*/*/*"):
            assert finished.setdefault(output, digest(output)) == digest(output), output

    monkeypatch.setattr("ugl.pipelines.processes.run_task", run_and_record)
    Run(tmp_path, run.events, run.data.labels, run.data.items)
    assert len(finished) > 10


def test_a_bundle_records_its_task_its_encoder_and_the_package(run):
    info = run.scorer.info
    assert (info.task_name, info.ugl_version, info.format_version) == ("default", ugl.__version__, 3)
    assert info.encoder_sha256 == digest(run.chosen / "encoder") and info.encoder_cutoff <= info.cutoff


@pytest.mark.parametrize(
    ("file", "content", "phrase"),
    [
        ("member-adfm.safetensors", "", "damaged: member-adfm"),
        ("similarity.safetensors", None, "damaged"),
        ("bundle.json", "{", "damaged"),
        ("bundle.json", json.dumps({"format_version": 4}), "format 4.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused(run, tmp_path, file, content, phrase):
    path = shutil.copytree(run.bundle, tmp_path / "bundle") / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(InputError, match=phrase):
        Scorer.load(path.parent)
