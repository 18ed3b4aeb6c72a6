import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient
from services import free_port

from ugl.integrations.mlflow.registry import MODELS, Registry, bundle_path
from ugl.integrations.mlflow.runs import RunLog
from ugl.runtime.digest import digest
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError


@pytest.fixture
def registry(home):
    return Registry()


def upload(registry, name):
    """A run whose bundles say whose they are, ready for `add_pair`."""
    run, digests = RunLog(registry.store, key=name, name=name), {}
    for kind in MODELS:
        registry.store.client.log_text(run.run_id, f"{name} {kind}", f"{bundle_path(kind)}/weights")
        digests[kind] = digest(stored(registry, run.parent, kind))
    return run.parent, digests


def stored(registry, run, kind):
    return registry.store.artifacts / run.info.run_id / "artifacts" / bundle_path(kind)


def owners(registry, version=None):
    return [(registry.bundle(kind, version) / "weights").read_text() for kind in MODELS]


def test_an_empty_home_has_no_champion_and_asking_creates_nothing(registry):
    assert (registry.champion(), registry.versions()) == (None, [])
    with pytest.raises(InputError, match=r"no champion.*ugl run"):
        registry.bundle("encoder")
    assert not registry.store.folder.exists()


def test_the_alias_moves_on_both_models(registry):
    assert [registry.add_pair(*upload(registry, name)) for name in "abca"] == [1, 2, 3, 1]
    assert (registry.champion(), registry.versions()) == (None, [1, 2, 3])
    for version in (1, 3, 3):
        registry.set_champion(version)
    assert registry.champion() == 3
    assert int(registry.store.client.get_model_version_by_alias("ugl-scorer", "champion").version) == 3
    assert owners(registry) == ["c encoder", "c scorer"] and owners(registry, 2) == ["b encoder", "b scorer"]
    with pytest.raises(InputError, match=r"no version 9. Registered: 1, 2, 3"):
        registry.set_champion(9)


def test_numbers_pair_up_after_a_kill_between_the_two_models(registry, monkeypatch):
    create = MlflowClient.create_model_version

    def die_before_the_scorer(client, name, *arguments):
        if name == "ugl-scorer":
            raise KeyboardInterrupt
        return create(client, name, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MlflowClient, "create_model_version", die_before_the_scorer)
        registry.add_pair(*upload(registry, "killed"))
    assert registry.versions() == []

    versions = {name: registry.add_pair(*upload(registry, name)) for name in ("next", "killed")}
    assert registry.versions() == sorted(versions.values())
    for name, version in versions.items():
        assert owners(registry, version) == [f"{name} encoder", f"{name} scorer"]


def test_numbers_pair_up_when_another_machine_registers_in_between(registry, monkeypatch):
    create, rival, versions = MlflowClient.create_model_version, [upload(registry, "rival")], {}

    def let_the_rival_in(client, name, *arguments):
        if name == "ugl-scorer" and rival:
            versions["rival"] = registry.add_pair(*rival.pop())
        return create(client, name, *arguments)

    monkeypatch.setattr(MlflowClient, "create_model_version", let_the_rival_in)
    versions["first"] = registry.add_pair(*upload(registry, "first"))
    assert len(registry.versions()) == 2
    for name, version in versions.items():
        assert owners(registry, version) == [f"{name} encoder", f"{name} scorer"]


def test_two_processes_can_start_one_home(registry):
    script = "from test_registry import *; it = Registry(); print(it.add_pair(*upload(it, sys.argv[1])))"
    options = {"cwd": Path(__file__).parents[2] / "support", "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script, name], **options) for name in "ab"]
    versions = [int(process.communicate()[0]) for process in processes]
    assert sorted(versions) == [1, 2]
    assert owners(registry, versions[1]) == ["b encoder", "b scorer"]


def test_a_damaged_copy_is_fetched_again_and_a_damaged_original_is_refused(registry):
    run, digests = upload(registry, "a")
    registry.set_champion(registry.add_pair(run, digests))
    (registry.bundle("encoder", 1) / "weights").write_text("scribble")
    assert owners(registry, 1) == ["a encoder", "a scorer"]

    shutil.rmtree(registry.store.folder.with_name("bundles"))
    (stored(registry, run, "encoder") / "weights").write_text("scribble")
    shutil.rmtree(stored(registry, run, "scorer"))
    with pytest.raises(InputError, match="Version 1 of ugl-encoder is damaged: its files differ"):
        registry.bundle("encoder")
    with pytest.raises(InputError, match="Version 1 of ugl-scorer is damaged: its files are missing"):
        registry.bundle("scorer")


def test_a_moved_home_keeps_its_models(registry, tmp_path_factory, monkeypatch):
    registry.set_champion(registry.add_pair(*upload(registry, "a")))
    moved = tmp_path_factory.mktemp("moved") / "a folder, 100% odd?"
    shutil.move(registry.store.folder.parent, moved)
    monkeypatch.setenv("UGL_HOME", str(moved))
    assert owners(Registry()) == owners(Registry(), 1) == ["a encoder", "a scorer"]
    assert owners(Registry(), Registry().add_pair(*upload(Registry(), "b"))) == ["b encoder", "b scorer"]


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
