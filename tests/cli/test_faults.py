"""The real command, killed, interrupted, out of disk, out of services, and run twice at once."""

import json
import resource
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from itertools import cycle
from types import SimpleNamespace

import psutil
import pyarrow.parquet as pq
import pytest
import yaml
from commands import UGL, reuse_stages
from services import PASSWORD, free_port, mlflow_server, redis, s3

import ugl
from ugl.cli import main
from ugl.config.loading import load_config
from ugl.integrations.mlflow.registry import Registry
from ugl.pipelines.runs import resume_folder


def start(*arguments, **options):
    return subprocess.Popen(
        [*UGL, "run", *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def titles(run):
    return (line[4:].strip() for line in run.stderr if line.startswith("==> "))


def finish(run):
    out, err = run.communicate()
    assert run.returncode == 0, err
    return json.loads(out)


def served(smoke_run):
    """The champion, and what Feast answers for a few users."""
    users = pq.read_table(smoke_run.data / "events.parquet")["user_id"].unique()[:20].to_pylist()
    return Registry().champion(), ugl.lookup(users)


def versions():
    return [version.number for version in Registry().versions()]


def written(home):
    """Changes as soon as a stage writes something."""
    with suppress(FileNotFoundError):
        files = [path for path in home.rglob("*") if "scratch" not in path.parts and path.name != "run.log"]
        return sum(path.stat().st_size for path in files if path.is_file())


def end_mid_stage(run, home, how):
    """Signals `ugl` alone. Its tasks are frozen first, so any that it fails to end would stay for ever."""
    before = written(home)
    while written(home) == before and run.poll() is None:
        time.sleep(0.005)
    tasks = psutil.Process(run.pid).children(recursive=True)
    for task in tasks:
        with suppress(psutil.NoSuchProcess):
            if task.name() != "sh":
                task.suspend()
    run.send_signal(how)
    try:
        # The tasks hold stderr open for as long as they live.
        return run.communicate(timeout=30)[1]
    finally:
        for task in tasks:
            with suppress(psutil.NoSuchProcess):
                task.kill()


@pytest.fixture
def trained(smoke_run, home):
    reuse_stages(smoke_run.home, home)


def test_a_run_killed_in_every_stage_serves_whole_data_and_ends_with_the_same_result(
    smoke_run, trained, home, tmp_path
):
    runs = [start(*smoke_run.arguments) for _ in range(2)]
    assert [finish(run)["encoder_version"] for run in runs] == [1, 1]
    assert versions() == [1]
    whole = served(smoke_run)

    # A setting that makes this another experiment, but with the same figures.
    (tmp_path / "config.yaml").write_text("{preset: smoke, validation: {max_duplicate_share: 0.31}}")
    arguments = [*smoke_run.arguments, f"--config={tmp_path}/config.yaml"]
    ended = []
    for how in cycle([signal.SIGKILL, signal.SIGKILL, signal.SIGINT]):
        run = start(*arguments)
        ended.append(next(title for title in titles(run) if title not in ended))
        if len(ended) == 1:
            assert main(["clean", "--keep", "0"]) == 1
        assert "Traceback" not in end_mid_stage(run, home, how)
        assert run.returncode == (130 if how == signal.SIGINT else -how)
        assert served(smoke_run) == whole, ended[-1]
        if ended[-1] == "Publish":
            break
    assert set(ended) == set(titles(SimpleNamespace(stderr=smoke_run.stderr.splitlines())))

    result = finish(start(*arguments))
    assert (result["scorer"], result["winner"]) == (smoke_run.result["scorer"], smoke_run.result["winner"])
    assert versions() == [1, result["version"]] == [1, 2]


def test_services_that_are_away_stop_a_run_which_resumes_when_they_return(smoke_run, trained, tmp_path, monkeypatch):
    mlflow_port, redis_port = free_port(), free_port()
    online = {"type": "redis", "connection_string": f"127.0.0.1:{redis_port},password={PASSWORD}"}
    store = {"project": "ugl", "provider": "local", "registry": "registry.db", "online_store": online}
    (tmp_path / "feature_store.yaml").write_text(yaml.dump(store | {"entity_key_serialization_version": 3}))
    monkeypatch.setenv("FEAST_FS_YAML_FILE_PATH", str(tmp_path / "feature_store.yaml"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{mlflow_port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")

    def failure(service=None, stage=None):
        run = start(*smoke_run.arguments)
        if service:
            assert stage in titles(run)
            service.stop()
        message = run.stderr.read()
        assert run.wait() == 1 and "==> Validate" not in message
        assert "Traceback" not in message and PASSWORD not in message
        return message

    assert "MLflow" in failure()
    with mlflow_server(tmp_path / "mlflow", port=mlflow_port) as mlflow:
        assert "Redis" in failure()
        with redis(tmp_path / "redis", redis_port) as online_store:
            assert "Redis" in failure(online_store, "Publish")
        assert Registry().champion() is None
        with redis(tmp_path / "redis", redis_port):
            assert finish(start(*smoke_run.arguments))["encoder_version"] == 1
            answers = served(smoke_run)[1]
            assert "MLflow" in failure(mlflow, "Judge the encoder")
            assert ugl.lookup([answer["user_id"] for answer in answers]) == answers


def test_storage_that_goes_away_fails_the_run_and_promotes_nothing(smoke_run, trained, tmp_path, monkeypatch):
    with s3(tmp_path / "s3") as storage:
        online = {"type": "sqlite", "path": str(tmp_path / "online.db")}
        store = {"project": "ugl", "provider": "local", "registry": "registry.db", "online_store": online}
        store |= {"ugl_snapshots": f"{storage.url}/snapshots", "entity_key_serialization_version": 3}
        (tmp_path / "feature_store.yaml").write_text(yaml.dump(store))
        for name, value in (storage.env | {"FEAST_FS_YAML_FILE_PATH": str(tmp_path / "feature_store.yaml")}).items():
            monkeypatch.setenv(name, value)
        run = start(*smoke_run.arguments)
        assert "Publish" in titles(run)
        storage.stop()
        message = run.stderr.read()
    assert run.wait() == 1 and "Traceback" not in message and PASSWORD not in message
    assert "snapshots" in message and Registry().champion() is None


def test_a_pod_without_services_says_so_before_it_reads_data(home, monkeypatch, capfd):
    monkeypatch.setenv("KFP_POD_NAME", "ugl-training-ingest")
    assert main(["run"]) == 2
    assert "MLFLOW_TRACKING_URI" in capfd.readouterr().err


def test_a_write_that_is_refused_fails_the_run_without_a_traceback(smoke_run, home):
    run = start(*smoke_run.arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    _, message = run.communicate()
    assert run.returncode == 1 and "File too large" in message and "Traceback" not in message
    assert Registry().versions() == []


def test_a_full_disk_is_named(home, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    assert main(["run"]) == 1
    assert "is full" in capsys.readouterr().err


def test_stages_are_not_reused_after_a_change_of_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    config = load_config({"candidates": ["mine"], "objectives": {"mine": {"my_objective:Term": 1}}})
    with pytest.raises(ugl.InputError, match="PYTHONPATH"):
        resume_folder(config)
    folders = []
    for code in ("Term = 1", "Term = 2", "Term = 1"):
        (tmp_path / "my_objective.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        folders.append(resume_folder(config))
    assert folders[0] == folders[2] != folders[1]
