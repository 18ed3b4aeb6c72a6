"""A home that the released ugl has made, from its source in this repository's history."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from planted import Stages, smoke
from published import exit_code, in_another_process
from traces import files_with

import ugl
from ugl.cli import main
from ugl.data.examples.simulate import simulate
from ugl.integrations.mlflow.registry import Registry
from ugl.schema.models import ENCODER, Model
from ugl.service.protocol import PredictRequest, TopItemsRequest
from ugl.service.replica import Replica

pytestmark = pytest.mark.usefixtures("in_process")
RELEASE = "55b0d91"
LOG = simulate(users=300, days=80)
ROWS = LOG.labels[-200:].drop_columns("label")
LATER = "2026-03-25"
# Two versions, of which the second is fitted on a sample of users and serves, and what that release then answered.
SCRIPT = """
import json, pyarrow.parquet as pq, ugl
rows = pq.read_table("rows.parquet")
tables = [f"{name}.parquet" for name in ("events", "labels", "items", "users")]
for settings in ({"candidates": ["ugl+msdp"]}, {"candidates": ["scratch"], "sample": {"max_events": 8000}}):
    ugl.promote(ugl.run(*tables, config={"preset": "smoke", **settings}).version)
answers = {}
for version in (1, 2):
    served = ugl.lookup(rows["user_id"], version)
    asked = rows.select(["user_id"]).append_column("ts", [[served[0]["as_of"]] * len(rows)])
    answers[version] = {
        "scores": ugl.predict("events.parquet", rows, version=version)["score"].to_pylist(),
        "vectors": ugl.embed("events.parquet", version=version)["embedding"].to_pylist(),
        "served": served,
        "history": ugl.history(asked, version).to_pylist(),
    }
json.dump(answers, open("answers.json", "w"), default=str)
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"needs the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(folder / "source", filter="data")
    for name in ("components", "feature_repo", "pipelines"):
        (folder / "source" / name).rename(folder / "source/src/ugl" / name)
    # That release froze the collector at exit, on which DuckDB aborts under Python 3.14.
    (folder / "source/src/sitecustomize.py").write_text("import gc; gc.freeze = lambda: None")
    emails = [f"{user}@example.test" for user in LOG.users["user_id"].to_pylist()]
    replace(LOG, users=LOG.users.append_column("email", [emails])).write(folder)
    ROWS.to_pandas().to_parquet(folder / "rows.parquet")
    variables = {"PYTHONPATH": str(folder / "source/src"), "UGL_HOME": str(folder / "home")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0 and (folder / "home/format-version").read_text() == "1\n", done.stderr
    return folder


@pytest.fixture
def answers(released, home):
    shutil.copytree(released / "home", home)
    return {int(version): each for version, each in json.loads((released / "answers.json").read_text()).items()}


def as_json(rows):
    return json.loads(json.dumps(rows, default=str))


def assert_serves(expected):
    assert ugl.predict(LOG.events, ROWS)["score"].to_pylist() == pytest.approx(expected["scores"], abs=1e-5)
    np.testing.assert_allclose(ugl.embed(LOG.events)["embedding"].to_pylist(), expected["vectors"], atol=1e-4)
    served = ugl.lookup(ROWS["user_id"])
    assert as_json(served) == expected["served"]
    asked = ROWS.select(["user_id"]).append_column("ts", [[served[0]["as_of"]] * len(ROWS)])
    assert as_json(ugl.history(asked).to_pylist()) == expected["history"]


def test_it_gives_the_same_answers_and_reading_changes_nothing(answers, home, monkeypatch):
    assert_serves(answers[2])
    status = ugl.status()
    assert (status.encoder.champion, list(status.tasks), status.features.encoder_version) == (2, ["default"], 2)
    assert [(each.encoder_version, each.auc > 0.5) for each in status.tasks["default"].versions] == [
        (1, True),
        (2, True),
    ]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Registry().store.uri)
    events = LOG.events.to_pandas()
    vectors = mlflow.pyfunc.load_model("models:/ugl-encoder@champion").predict(events)
    np.testing.assert_allclose(np.stack(vectors.embedding), answers[2]["vectors"], atol=1e-4)
    stacked = pd.concat([events.assign(record="event"), ROWS.to_pandas().assign(record="row")])
    scores = mlflow.pyfunc.load_model("models:/ugl-scorer@champion").predict(stacked)
    assert scores.score.tolist() == pytest.approx(answers[2]["scores"], abs=1e-5)
    assert (home / "format-version").read_text() == "1\n"


@pytest.mark.parametrize("write", [1, 2, 3])
def test_a_migration_that_is_killed_is_finished_by_the_next_command(answers, home, write):
    killed = in_another_process(
        main, ["rollback"], kill_at=("ugl.integrations.mlflow.registry.Registry.set_history", write)
    )
    assert exit_code(killed) == -signal.SIGKILL and (home / "format-version").read_text() == "2\n"
    assert main(["rollback"]) == 0
    assert_serves(answers[1])
    assert main(["rollback"]) == 2
    assert main(["promote", "2"]) == 0
    assert_serves(answers[2])


def test_refresh_a_task_on_its_encoder_and_the_next_run_work(answers, released, tmp_path):
    refreshed = ugl.refresh(released / "events.parquet", LATER)
    assert (refreshed.served, refreshed.encoder_version) == (True, 2)
    replica = Replica()
    replica.update()
    rows = ROWS.to_pandas().assign(ts=refreshed.as_of.isoformat())
    answer = replica.served[Model("default")](PredictRequest(instances=rows.to_dict("records")))
    batch = ugl.predict(LOG.events, rows, config={"input": {"as_of": refreshed.as_of}})
    assert [each["score"] for each in answer["predictions"]] == pytest.approx(batch["score"].to_pylist(), abs=1e-4)
    assert len(replica.served[ENCODER](TopItemsRequest(user_id=rows.user_id[0], top=3))["items"]) == 3
    Stages(tmp_path / "added", smoke(task={"horizon_days": 3}), LOG.events, only=None, task="soon", encoder=1)
    assert ugl.status().tasks["soon"].served.encoder_version == 1
    Stages(tmp_path / "next", smoke(), LOG.events, LOG.labels, LOG.items, LOG.users, only=None)
    ugl.promote(3)
    for model in (ENCODER, Model("default")):
        assert [entry.version for entry in Registry().history(model)] == [3, 2, 1]
    assert ugl.rollback().tasks == {"default": 2, "soon": 1}
    assert ugl.predict(LOG.events, ROWS)["score"].to_pylist() == pytest.approx(answers[2]["scores"], abs=1e-5)


def test_erasure_reaches_its_bundles_and_they_still_answer(answers, home):
    user = LOG.labels[: len(LOG.labels) // 3].to_pandas().user_id.mode()[0]
    email = f"{user}@example.test"
    assert [path.name for path in files_with(home / "mlflow", email)].count("features.json") == 2
    ugl.erase(user)
    assert files_with(home, user, email) == []
    is_other = np.array(ROWS["user_id"]) != user
    for version, expected in answers.items():
        scores = np.array(ugl.predict(LOG.events, ROWS, version=version)["score"])
        np.testing.assert_allclose(scores[is_other], np.array(expected["scores"])[is_other], atol=1e-5)
