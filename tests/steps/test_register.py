"""evaluate and register on really trained models: what reaches MLflow, retries, and meeting a champion."""

import shutil
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient
from services import mlflow_server

import ugl
from ugl.config import Config
from ugl.config.inputs import InputConfig
from ugl.config.loading import load_config
from ugl.data.dataset import Dataset
from ugl.encoding.bundle import BundleInfo
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.evaluation import Evaluation, Registration
from ugl.schema.models import ENCODER, Model
from ugl.schema.results import Manifest
from ugl.steps.evaluate import evaluate
from ugl.steps.register import register
from ugl.steps.scorer import BUNDLE

SCORER = Model("default")


@dataclass
class Stages:
    """A private copy of the smoke run's stages, up to the scorer."""

    folder: Path
    config: Config

    def evaluate(self):
        folder, data = self.folder, Dataset(self.folder / "dataset")
        fitted = [folder / name for name in ("Scorer", "Networks", "Control", "Trees")]
        evaluate(
            data, self.config, folder / "Validate", self.chosen, folder / "judgement", fitted, folder / "evaluation"
        )
        return Evaluation.read(folder / "evaluation")

    def register(self):
        folder, data = self.folder, Dataset(self.folder / "dataset")
        register(
            data, self.config, self.chosen, folder / "Scorer", folder / "evaluation", None, folder / "registration"
        )
        return Registration.read(folder / "registration").scorers["default"]

    @property
    def chosen(self):
        return self.folder / "Refit-the-winner"


@pytest.fixture
def stages(smoke_run, home, tmp_path):
    shutil.copytree(next(smoke_run.home.glob("runs/*/*/ingest/dataset")), tmp_path / "dataset")
    shutil.copytree(next(smoke_run.home.glob("runs/*/*/judge/judgement")), tmp_path / "judgement")
    for output in smoke_run.home.glob("stages/*/*/out"):
        shutil.copytree(output, tmp_path / output.parent.name)
    stages = Stages(tmp_path, load_config("smoke"))
    stages.evaluate()
    return stages


@pytest.fixture
def crowned(stages, smoke_run, home):
    """The same models are already the champion."""
    shutil.copytree(smoke_run.home / "mlflow", home / "mlflow")
    return stages


def all_runs():
    client = Registry().store.client
    return client.search_runs([client.get_experiment_by_name("ugl").experiment_id])


def test_a_run_has_a_child_for_each_model_and_no_pickle(champion):
    runs, store, result = {run.info.run_name: run for run in all_runs()}, Registry().store, champion.result
    parent = store.client.get_run(result["run_id"])
    assert parent.data.metrics["test_auc"] == result["scorer"]["test_auc"]
    assert parent.data.params["winner"] == result["winner"] and parent.data.params["promotion.margin"] == "0.005"
    for candidate in result["candidates"]:
        child = runs[candidate["name"]]
        assert child.data.tags["mlflow.parentRunId"] == result["run_id"]
        assert child.data.params["data.fingerprint"] == parent.data.params["data.fingerprint"]
        assert child.data.metrics["valid_auc"] == candidate["valid_auc"]
        assert any(name.startswith("curve/") for name in child.data.metrics)
    assert {run.info.status for run in runs.values()} == {"FINISHED"}

    files = store.artifacts / result["run_id"] / "artifacts"
    assert (files / "report.html").read_bytes() == Path(result["report"]).read_bytes()
    assert not list(files.rglob("*.pkl")) and "+cpu" not in (files / "scorer/requirements.txt").read_text()


@pytest.mark.parametrize("call", ["log_batch", "log_artifacts", "create_model_version", "set_terminated"])
def test_an_interrupted_step_is_completed_by_its_retry(stages, monkeypatch, call):
    original = getattr(MlflowClient, call)

    def then_die(*arguments, **options):
        original(*arguments, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MlflowClient, call, then_die)
        stages.register()
    assert stages.register() == stages.register()
    assert [len(Registry().versions(model)) for model in (ENCODER, SCORER)] == [1, 1] and not Registry().champion()
    assert [run.info.status for run in all_runs()] == ["FINISHED"] * len(stages.evaluate().models)


def test_a_server_gets_no_secret_and_its_models_are_downloaded_once(stages, smoke_run, tmp_path, monkeypatch, capfd):
    secret = InputConfig(events="https://me:hunter2@files.invalid/log.csv?signature=hunter2")
    stages.config = stages.config.model_copy(update={"input": secret})
    with mlflow_server(tmp_path / "server") as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url.replace("//", "//me:hunter2@"))
        registration = stages.register()
        Registry().set_champion(ENCODER, 1)
        vectors = ugl.embed(smoke_run.data / "events.parquet")
        stored = {path: path.read_bytes() for path in (tmp_path / "server").rglob("*") if path.is_file()}
        shutil.rmtree(tmp_path / "server/artifacts")
        assert ugl.embed(smoke_run.data / "events.parquet") == vectors
    assert registration.run_url.startswith(f"{server.url}/#/experiments/")
    assert b"***@files.invalid" in stored[tmp_path / "server/mlflow.db"]
    assert not [path for path, content in stored.items() if b"hunter2" in content]
    assert "hunter2" not in str(capfd.readouterr())


def test_the_champion_is_rescored_so_its_twin_ties_and_an_oracle_wins(crowned):
    tie = crowned.evaluate().decision
    assert (tie.outcome, tie.champion) == ("tie", 1) and tie.difference.value == pytest.approx(0, abs=1e-4)

    labels = Dataset(crowned.folder / "dataset").labels["label"].to_numpy()
    pq.write_table(pa.table({"score": 0.1 + 0.8 * labels}), crowned.folder / "Scorer/scorer/scores.parquet")
    assert crowned.evaluate().decision.outcome == "win"


@pytest.mark.parametrize("days", [5, 500])
def test_only_rows_from_the_champions_cutoff_on_are_compared(stages, days):
    info = BundleInfo.read(stages.folder / "Scorer" / BUNDLE)
    info.cutoff += timedelta(days=days)
    info.write(stages.folder / "Scorer" / BUNDLE)
    Registry().set_champion(SCORER, stages.register().version)
    unseen = sum(ts >= info.cutoff for ts in Dataset(stages.folder / "dataset").labels["ts"].to_pylist())
    decision = stages.evaluate().decision
    assert (decision.outcome, f" {unseen:,} rows" in decision.sentence) == (
        ("tie", True) if unseen else ("no_unseen_rows", False)
    )


def test_a_champion_of_another_task_is_kept(crowned):
    manifest = Manifest.read(crowned.folder / "dataset")
    manifest.tasks[0].definition.horizon_days = 3
    manifest.write(crowned.folder / "dataset")
    assert crowned.evaluate().decision.outcome == "other_task"


def test_a_damaged_champion_is_named_and_training_again_mends_it(crowned, home):
    for weights in home.rglob("*.safetensors"):
        weights.write_bytes(b"")
    decision = crowned.evaluate().decision
    assert decision.outcome == "unusable_champion" and "damaged" in decision.sentence
    assert crowned.register().version == 1 and crowned.evaluate().decision.outcome == "tie"
