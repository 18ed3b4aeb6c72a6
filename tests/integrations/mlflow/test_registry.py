import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from services import free_port

from ugl.integrations.mlflow.registry import ENCODER_TAG, HISTORY_TAG, SAME_RUN_TAG, Registry, model_files
from ugl.integrations.mlflow.runs import RunLog
from ugl.runtime.digest import digest
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError
from ugl.schema.models import ENCODER, Model, Promotion


@pytest.fixture
def registry(home):
    return Registry()


SCORER, CHURN = Model("default"), Model("churn")


def add(registry, model, name, **tags):
    """A version whose bundle says whose it is."""
    run = RunLog(registry.store, key=name, name=name)
    registry.store.client.log_text(run.run_id, f"{name} {model.kind}", f"{model_files(model)}/{model.kind}/weights")
    return registry.add(model, run.parent, digest(stored(registry, run.run_id, model)), tags)


def stored(registry, run_id, model):
    return registry.store.artifacts / run_id / "artifacts" / model_files(model) / model.kind


def owner(registry, model, version=None):
    return (registry.bundle(model, version) / "weights").read_text()


def test_an_empty_home_has_no_champion_and_asking_creates_nothing(registry):
    assert (registry.champion(), registry.versions(), registry.scorers()) == (None, [], [])
    with pytest.raises(InputError, match=r"no champion.*ugl run"):
        registry.bundle(ENCODER)
    assert not registry.store.folder.exists()


def test_each_model_has_its_own_versions_and_champion(registry):
    assert [add(registry, ENCODER, name) for name in "abca"] == [1, 2, 3, 1]
    assert [add(registry, model, name) for model, name in ((SCORER, "c"), (CHURN, "d"), (CHURN, "e"))] == [1, 1, 2]
    for model, version in ((ENCODER, 3), (SCORER, 1), (CHURN, 2)):
        registry.set_champion(model, version)
    assert int(registry.store.client.get_model_version_by_alias("ugl-scorer-churn", "champion").version) == 2
    assert [owner(registry, model) for model in (ENCODER, SCORER, CHURN)] == ["c encoder", "c scorer", "e scorer"]
    assert owner(registry, ENCODER, 2) == "b encoder"
    with pytest.raises(InputError, match=r"no version 9 of ugl-encoder. Registered: 1, 2, 3"):
        registry.bundle(ENCODER, 9)


def test_no_task_means_the_default_or_the_only_one(registry):
    add(registry, CHURN, "a")
    registry.store.client.create_registered_model("ugl-scorers-of-another-team")
    assert registry.scorer() == CHURN
    add(registry, Model("spend"), "b")
    with pytest.raises(InputError, match="--task: 'churn', 'spend'"):
        registry.scorer()
    with pytest.raises(InputError, match="Did you mean 'churn'"):
        registry.scorer("chrun")
    add(registry, SCORER, "c")
    assert (registry.scorer(), registry.scorer("churn")) == (SCORER, CHURN)


def test_only_the_scorers_of_an_encoders_own_run_came_with_it(registry):
    for name in "ab":
        add(registry, ENCODER, name)
    add(registry, SCORER, "b", **{ENCODER_TAG: "2", SAME_RUN_TAG: "true"})
    add(registry, CHURN, "second task of b", **{ENCODER_TAG: "2", SAME_RUN_TAG: "true"})
    add(registry, CHURN, "added later", **{ENCODER_TAG: "2", SAME_RUN_TAG: "false"})
    assert (registry.came_with(1), registry.came_with(2)) == ({}, {SCORER: 1, CHURN: 1})
    assert [version.encoder for version in registry.versions(CHURN)] == [2, 2]


def test_a_long_history_fits_its_tag_and_a_newer_format_is_refused(registry):
    add(registry, ENCODER, "a")
    history = [Promotion(version=9999 - age, since=datetime.now(UTC), with_encoder=False) for age in range(100)]
    registry.set_history(ENCODER, history)
    assert registry.history(ENCODER) == history[:60]
    assert len(registry.store.client.get_registered_model("ugl-encoder").tags[HISTORY_TAG]) <= 5000
    registry.store.client.set_registered_model_tag("ugl-encoder", HISTORY_TAG, '{"format": 2}')
    with pytest.raises(InputError, match="Upgrade ugl"):
        registry.history(ENCODER)


def test_two_processes_can_start_one_home(registry):
    script = "from test_registry import *; print(add(Registry(), ENCODER, sys.argv[1]))"
    paths = os.pathsep.join(map(str, (Path(__file__).parent, Path(__file__).parents[2] / "support")))
    options = {"env": os.environ | {"PYTHONPATH": paths}, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script, name], **options) for name in "ab"]
    versions = [int(process.communicate()[0]) for process in processes]
    assert sorted(versions) == [1, 2]
    assert owner(registry, ENCODER, versions[1]) == "b encoder"


@pytest.mark.parametrize("database", [None, "elsewhere.db"])
def test_a_damaged_copy_is_fetched_again_and_a_damaged_original_is_refused(home, tmp_path, monkeypatch, database):
    if database:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / database}")
    registry = Registry()
    for model in (ENCODER, SCORER):
        registry.set_champion(model, add(registry, model, "a"))
    if database:
        (registry.bundle(ENCODER) / "weights").write_text("scribble")
        assert owner(registry, ENCODER) == "a encoder"
        shutil.rmtree(home / "bundles")

    run_id = registry.version(ENCODER).run_id
    (stored(registry, run_id, ENCODER) / "weights").write_text("scribble")
    shutil.rmtree(stored(registry, run_id, SCORER))
    with pytest.raises(InputError, match="Version 1 of ugl-encoder is damaged: its files differ"):
        registry.bundle(ENCODER)
    with pytest.raises(InputError, match="Version 1 of ugl-scorer is damaged: its files are missing"):
        registry.bundle(SCORER)


def test_a_moved_home_keeps_its_models(registry, tmp_path_factory, monkeypatch):
    registry.set_champion(ENCODER, add(registry, ENCODER, "a"))
    moved = tmp_path_factory.mktemp("moved") / "a folder, 100% odd?"
    shutil.move(registry.store.folder.parent, moved)
    monkeypatch.setenv("UGL_HOME", str(moved))
    assert owner(Registry(), ENCODER) == "a encoder"
    assert Registry().store.client.get_model_version("ugl-encoder", "1").source.startswith(moved.as_uri())
    assert owner(Registry(), ENCODER, add(Registry(), ENCODER, "b")) == "b encoder"


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_an_unreachable_store_is_named_without_its_password(home, monkeypatch, scheme):
    if scheme != "http":
        pytest.importorskip("psycopg")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://me:hunter2@127.0.0.1:{free_port()}/mlflow")
    with pytest.raises(UglError, match=r"MLflow at .*127.0.0.1.* cannot be used") as failure:
        Registry().check()
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss/word@db:5432/x", "postgresql://***@db:5432/x"),
        ("https://token@host/file", "https://***@host/file"),
        ('{"path": "https://host/a.csv?sig=abc&se=1", "b": 1}', '{"path": "https://host/a.csv?***", "b": 1}'),
        ("s3://bucket/day=1/part-?.csv", "s3://bucket/day=1/part-?.csv"),
        ("ask me@example.com", "ask me@example.com"),
    ],
)
def test_redaction(text, shown):
    assert redact(text) == shown
