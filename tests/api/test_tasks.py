"""Several tasks on one encoder, through the whole DAG with MLflow and Feast."""

import json
import shutil
from datetime import timedelta

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from logs import command, saved
from planted import Stages, smoke

import ugl
from ugl.components.parameters import config_parameter
from ugl.data.examples.simulate import simulate
from ugl.data.tasks.splits import TEST, split_codes
from ugl.evaluation.metrics import auc
from ugl.integrations.mlflow.registry import Registry
from ugl.pipelines.dags import training_dag
from ugl.pipelines.local import LOCAL, execute
from ugl.pipelines.processes import InProcess
from ugl.schema.evaluation import Evaluation, Registration
from ugl.schema.models import Model

pytestmark = pytest.mark.usefixtures("in_process")
LOG = simulate(users=400, days=90)
END = pc.max(LOG.events["ts"]).as_py()
ROWS = LOG.labels[-300:].drop_columns("label")
QUICK = {"candidates": ["ugl"], "scorer": {"members": ["trees", "encoder"]}}
SOON = smoke(task={"horizon_days": 3}, **QUICK)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """One run of two tasks, and the home that it leaves."""
    folder = tmp_path_factory.mktemp("tasks")
    LOG.write(folder)
    config = {"preset": "smoke", "tasks": {"churn": {"horizon_days": 7}}, **QUICK}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UGL_HOME", str(folder / "home"))
        return folder, ugl.run(LOG.events, LOG.labels, LOG.items, config=config, task="clicks")


@pytest.fixture
def two_tasks(first, home):
    shutil.copytree(first[0] / "home", home)
    return first[1]


def champions():
    status = ugl.status()
    tasks = {name: (task.champion, task.served.encoder_version) for name, task in status.tasks.items()}
    return status.encoder.champion, status.features.encoder_version, tasks


def scores(task, **options):
    return ugl.predict(LOG.events, ROWS, task=task, **options)["score"].to_pylist()


def run(folder, config, *tables, **options):
    stages = Stages(folder, config, *(tables or [LOG.events]), only=None, **options)
    return stages, Evaluation.read(stages.outputs / "evaluate/evaluation")


def test_one_run_gives_each_task_its_own_scorer_report_and_champion(two_tasks, monkeypatch):
    assert (two_tasks.task, list(two_tasks.tasks), two_tasks.scorer) == (
        "clicks",
        ["clicks", "churn"],
        two_tasks.tasks["clicks"].scorer,
    )
    assert champions() == (1, 1, {"churn": (1, 1), "clicks": (1, 1)})
    printed = json.loads(command("status", "--json").out)
    for name, task in two_tasks.tasks.items():
        assert printed["tasks"][name]["versions"][0]["auc"] == task.scorer.test_auc and printed["tasks"][name]["since"]
        assert (
            f"Task <b>{name}</b>" in task.report.read_text() and f"{task.scorer.test_auc:.4f}" in command("status").out
        )
    assert scores("clicks") != scores("churn")
    with pytest.raises(ugl.InputError, match="Say which task"):
        scores(None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Registry().store.uri)
    model = mlflow.pyfunc.load_model("models:/ugl-scorer-churn@champion")
    stacked = pd.concat([LOG.events.to_pandas().assign(record="event"), ROWS.to_pandas().assign(record="row")])
    assert len(model.predict(stacked)) == len(ROWS)


def test_a_task_is_added_on_the_champion_without_pretraining_and_outlives_it(two_tasks, first, tmp_path):
    def profiles(version=None):
        return [answer | {"scores": None} for answer in ugl.lookup(ROWS["user_id"], version)]

    vectors = profiles()
    (tmp_path / "config.json").write_text(SOON.model_dump_json(exclude_unset=True))
    files = [f"--events={first[0]}/events.parquet", f"--config={tmp_path}/config.json"]
    added = command("run", *files, "--task=soon", "--encoder=champion", "--json")
    assert added.code == 0 and "==> Trees" in added.err and "Pretrain" not in added.err
    assert json.loads(added.out)["encoder"] == {"version": 1, "promoted": False, "evaluation": None}
    assert champions() == (1, 1, {"churn": (1, 1), "clicks": (1, 1), "soon": (1, 1)})
    assert len(Registry().versions()) == 1 and profiles() == vectors
    assert ugl.lookup(ROWS["user_id"])[0]["scores"].keys() == {"churn", "soon"}
    before = {task: scores(task) for task in ("clicks", "churn", "soon")}

    # A second encoder, of another width, comes with a new scorer for one task.
    config = smoke(task={"horizon_days": 7}, encoder={"width": 8}, serving={"keep_versions": 1}, **QUICK)
    run(tmp_path / "second", config, task="churn")
    assert command("promote", "2").code == 0
    ugl.clean(keep=0)
    assert champions() == (2, 2, {"churn": (2, 2), "clicks": (1, 1), "soon": (1, 1)})
    assert [scores(task) == before[task] for task in before] == [True, False, True]
    assert profiles(version=1) == vectors

    promoted_at = ugl.status().tasks["churn"].since
    assert command("rollback", "--task=").refused("no task ''")
    assert command("promote", "1", "--task=").refused("no task ''")
    assert command("rollback", "--task=churn").code == 0
    assert ugl.status().tasks["churn"].since > promoted_at
    assert champions()[:2] == (2, 2) and scores("churn") == before["churn"]
    assert ugl.promote(2, task="churn").tasks["churn"] == 2
    assert "keep their scorers" in ugl.rollback().sentence
    assert champions() == (1, 1, {"churn": (1, 1), "clicks": (1, 1), "soon": (1, 1)})
    assert command("rollback", "--task=soon").refused("`ugl promote VERSION --task soon`")
    assert command("promote", "2", "--task=soon").refused("no version 2 of ugl-scorer-soon")


def test_a_history_summary_is_served_and_scored_as_it_was_judged(home, tmp_path):
    config = smoke(candidates=["history-summary", "scratch"], summary={"rows": 2000, "steps": 40, "width": 24})
    stages, evaluation = run(tmp_path, config, LOG.events, LOG.labels)
    assert evaluation.winner == "history-summary" and evaluation.encoder.decision.promote
    test = stages.data.labels.filter(split_codes(stages.data.labels) == TEST)
    predicted = ugl.predict(LOG.events, test.drop_columns("label"))["score"].to_numpy()
    assert evaluation.scorer.test_auc == pytest.approx(auc(test["label"].to_numpy(), predicted), abs=1e-4)
    embedded = ugl.embed(LOG.events).slice(0, 5).to_pydict()
    served = [each["embedding"] for each in ugl.lookup(embedded["user_id"])]
    assert np.shape(served) == (5, 24)
    np.testing.assert_allclose(served, embedded["embedding"], atol=1e-5)


def test_event_properties_are_read_by_every_command_and_model(home, tmp_path, monkeypatch):
    config = smoke(candidates=["history-summary"], scorer={"members": ["trees"]})
    events = LOG.events.to_pandas().assign(amount=np.arange(len(LOG.events)) % 7 / 2)
    run(tmp_path, config, pa.table(events), LOG.labels)
    events.rename(columns={"amount": "Amount"}).to_csv(tmp_path / "log.csv", index=False)
    vectors = ugl.embed(tmp_path / "log.csv")
    scores = ugl.predict(tmp_path / "log.csv", ROWS)["score"].to_numpy()
    assert vectors != ugl.embed(events.assign(amount=9))
    assert (scores != ugl.predict(events.assign(amount=9), ROWS)["score"].to_numpy()).any()
    for amounts, cause in ((None, "0 events have a number"), (100 * events["amount"], "usual size")):
        with pytest.raises(ugl.InputError, match=cause):
            ugl.predict(events.assign(amount=amounts), ROWS)
    assert command("refresh", "--events", tmp_path / "log.csv").code == 0
    assert command("refresh", "--events", saved(tmp_path / "less.csv", LOG.events.to_pandas())).refused("'amount'")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", Registry().store.uri)
    encoder, scorer = (mlflow.pyfunc.load_model(f"models:/ugl-{kind}@champion") for kind in ("encoder", "scorer"))
    np.testing.assert_array_equal(list(encoder.predict(events)["embedding"]), vectors["embedding"].to_pylist())
    stacked = pd.concat([events.assign(record="event"), ROWS.to_pandas().assign(record="row")])
    np.testing.assert_array_equal(scorer.predict(stacked.fillna({"action": "", "source": ""}))["score"], scores)

    with pytest.raises(ugl.InputError, match="no column 'amuont'"):
        ugl.validate(events, config={"input": {"properties": ["amuont"]}})
    narrow = smoke(candidates=["history-summary"], scorer={"members": ["trees"]}, input={"properties": []})
    _, evaluation = run(tmp_path / "narrow", narrow, pa.table(events), LOG.labels)
    assert evaluation.decision.difference and evaluation.encoder.decision.difference
    ugl.promote(2)
    assert ugl.refresh(LOG.events).served
    ugl.promote(1)
    _, evaluation = run(tmp_path / "plain", config, LOG.events, LOG.labels)
    assert evaluation.decision.outcome == evaluation.encoder.decision.outcome == "unusable_champion"


def test_an_added_item_task_may_bring_the_item_table_again(two_tasks, tmp_path):
    tables = LOG.events, LOG.labels, LOG.items
    stages, evaluation = run(tmp_path, smoke(), *tables, task="again", encoder="champion")
    assert stages.data.items.num_rows == LOG.items.num_rows and evaluation.task == "again"
    assert [model.name for model in evaluation.models if model.role in ("encoder", "ablation")] == ["ugl"]


def test_the_form_of_a_pipeline_that_pretrains_can_name_the_champion(two_tasks, first, tmp_path):
    form = {"events": [f"{first[0]}/events.parquet"], "task": "soon", "encoder": "champion"}
    other_width = config_parameter(smoke(task={"horizon_days": 3}, encoder={"width": 4}, **QUICK))
    outputs = execute(training_dag(SOON, LOCAL), form | {"config": other_width}, InProcess(), tmp_path)
    registration = Registration.read(outputs["registration"])
    assert (registration.encoder, registration.encoder_version, len(Registry().versions())) == (None, 1, 1)
    assert not list(tmp_path.glob("*/pretrain/**/*.safetensors")) and len(scores("soon")) == len(ROWS)


def test_test_rows_lie_after_the_encoders_cutoff_or_the_run_is_refused(two_tasks, tmp_path):
    cutoff = two_tasks.encoder.evaluation.cutoff

    def labels(first_test_day, last_day):
        rows = LOG.labels.filter(pc.field("ts") < cutoff + timedelta(days=last_day))
        edges = [pc.less(rows["ts"], cutoff + timedelta(days=first_test_day - days)) for days in (15, 0)]
        return rows.append_column("split", pc.if_else(edges[0], "train", pc.if_else(edges[1], "valid", "test")))

    stages, evaluation = run(tmp_path / "some", smoke(**QUICK), LOG.events, labels(-10, 99), task="early", encoder=1)
    later = LOG.labels.filter(pc.field("ts") >= cutoff)
    predicted = ugl.predict(LOG.events, later.drop_columns("label"), task="early")["score"].to_numpy()
    assert evaluation.scorer.test_auc == pytest.approx(auc(later["label"].to_numpy(), predicted), abs=1e-4)
    assert any("before the encoder's cutoff" in note for note in stages.data.manifest.notes)

    with pytest.raises(ugl.InputError, match=f"cannot be tested on encoder version 1.*up to {cutoff:%Y-%m-%d}"):
        run(tmp_path / "none", smoke(**QUICK), LOG.events, labels(-10, 0), task="earlier", encoder="champion")
    assert Model("earlier") not in Registry().scorers()
    with pytest.raises(ugl.InputError, match="no version 5 of ugl-encoder"):
        run(tmp_path / "absent", SOON, encoder=5)


def test_a_retraining_that_only_ties_keeps_the_vector_space_and_renews_the_values(home, tmp_path):
    config = smoke(task={"horizon_days": 7}, promotion={"margin": 1, "encoder_gain": 0.5}, **QUICK)
    run(tmp_path / "first", config, LOG.events.filter(pc.field("ts") < END - timedelta(days=7)))
    _, evaluation = run(tmp_path / "second", config)
    assert (evaluation.decision.promote, evaluation.encoder.decision.outcome) == (True, "no_gain")
    assert champions() == (1, 1, {"default": (2, 2)}) and ugl.status().features.as_of > END
    assert ugl.rollback().tasks == {"default": 1}

    few = LOG.events.filter(pc.match_substring_regex(LOG.events["user_id"], "[0-2]$"))
    served = ugl.status().features
    _, evaluation = run(tmp_path / "partial", smoke(task={"horizon_days": 7}, **QUICK), few)
    assert evaluation.encoder.decision.outcome == "partial_log" and ugl.status().features == served


def test_an_empty_folder_has_a_status_and_stays_empty(home):
    assert "No model is registered" in command("status").out and not home.exists()
    assert command("run", "--encoder=champion", "--config=smoke").refused("no champion")


def test_the_labels_of_every_task_are_validated(tmp_path):
    strangers = LOG.labels.set_column(0, "user_id", pc.utf8_reverse(LOG.labels["user_id"]))
    pq.write_table(strangers, tmp_path / "labels.parquet")
    config = {"tasks": {"churn": {}, "clicks": {"labels": str(tmp_path / "labels.parquet")}}}
    with pytest.raises(ugl.InputError, match="Known users: clicks"):
        ugl.validate(LOG.events, config=config)
