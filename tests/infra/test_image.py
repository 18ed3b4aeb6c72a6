"""The DAGs in the image, with real services and no shared state on disk. Run by `make test-image`."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pyarrow.parquet as pq
import pytest
from commands import UGL
from manifests import BASE, container_of, on_loopback
from pyarrow.fs import copy_files
from services import HOST, PASSWORD, answers, free_port, postgres, redis, running, s3

pytestmark = pytest.mark.image
IMAGE = os.environ.get("UGL_TEST_IMAGE")
IN_DOCKER = ("--runner=docker", f"--image={IMAGE}")
PASSWORDS = ("PGPASSWORD", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
STRICT = ("--rm", "--interactive", "--init", "--read-only", "--tmpfs=/tmp", "--user=54321", "--network=host")


def command(*arguments):
    return subprocess.run([*UGL, *arguments], capture_output=True, text=True)


def metrics(result):
    models = (result["scorer"], *result["candidates"], *result["models"])
    return {(model["name"], key): model[key] for model in models for key in ("valid_auc", "test_auc", "test_log_loss")}


def containers():
    return subprocess.check_output(["docker", "ps", "--quiet", f"--filter=ancestor={IMAGE}"]).split()


@contextmanager
def deployed(name, folder, **ports):
    """A server in the image, started as its Kubernetes manifest starts it."""
    container, port = container_of(name), free_port()
    words = [on_loopback(word, **ports).replace("reader_store", "feature_store") for word in container["command"]]
    words = [re.sub(r"--port=\d+", f"--port={port}", word).replace("0.0.0.0", HOST) for word in words]
    options = [f"--env={name}" for name in os.environ if name.startswith(("AWS_", "UGL_STORAGE", *PASSWORDS))]
    options += [f"--env={variable['name']}={variable['value']}" for variable in container["env"] if "value" in variable]
    options += [f"--volume={folder}/feature_store.yaml:/etc/ugl/feature_store.yaml:ro"]
    server = ["docker", "run", *STRICT, *options, IMAGE, *words]
    with running(server, port, folder, answers(port, "/health"), signal.SIGTERM, stdin=subprocess.DEVNULL) as service:
        yield service


@pytest.fixture
def cluster(tmp_path, monkeypatch, home):
    """The services, described by the very feature_store.yaml that Kubernetes gets."""
    with (
        s3(tmp_path / "s3") as storage,
        postgres(tmp_path / "postgres") as database,
        redis(tmp_path / "redis") as online,
    ):
        store = tmp_path / "feature_store.yaml"
        store.write_text(on_loopback((BASE / store.name).read_text(), postgres=database.port, redis=online.port))
        variables = storage.env | {"FEAST_FS_YAML_FILE_PATH": str(store), "UGL_STORAGE": storage.url}
        variables |= dict.fromkeys(PASSWORDS, PASSWORD)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with deployed("mlflow", tmp_path, postgres=database.port) as mlflow:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow.url)
            yield storage.url


def test_containers_give_the_default_runners_metrics_and_serve_them(smoke_run, cluster, home, tmp_path):
    for file in smoke_run.data.iterdir():
        copy_files(str(file), f"{cluster}/data/{file.name}")
    arguments = [argument.replace(str(smoke_run.data), f"{cluster}/data") for argument in smoke_run.arguments]
    done = command("run", *IN_DOCKER, *arguments)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["promoted"] and result["winner"] == smoke_run.result["winner"]
    # Another build of Python and libc may round float32 differently.
    assert metrics(result) == pytest.approx(metrics(smoke_run.result), abs=1e-6)
    assert result["run_url"] in next(home.glob("runs/*/*/register/mlflow_run")).read_text()
    assert not (home / "feast").exists() and not (home / "stages").exists()
    assert PASSWORD not in done.stderr + next(home.glob("runs/*/run.log")).read_text()

    done = command("refresh", *IN_DOCKER, f"--events={cluster}/data/events.parquet", "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["served"], done.stderr

    user = pq.read_table(smoke_run.data / "events.parquet")["user_id"][0].as_py()
    question = json.dumps({"feature_service": "user_profile", "entities": {"user_id": [user]}}).encode()
    with deployed("feast", tmp_path) as feast:
        request = Request(f"{feast.url}/get-online-features", question, {"Content-Type": "application/json"})
        answer = json.load(urlopen(request))
    (vector,) = answer["results"][answer["metadata"]["feature_names"].index("embedding")]["values"]
    assert vector == pytest.approx(json.loads(command("lookup", user, "--json").stdout)[0]["embedding"])


def test_a_failed_step_fails_the_run_every_time(home, tmp_path):
    (tmp_path / "events.csv").write_text("user_id,ts\na,2026-01-01\n")
    for _ in range(20):
        done = command("refresh", *IN_DOCKER, f"--events={tmp_path}/events.csv")
        assert done.returncode == 2 and "champion" in done.stderr, done.stderr


def test_no_container_outlives_a_killed_run(smoke_run, home):
    with subprocess.Popen([*UGL, "run", *IN_DOCKER, *smoke_run.arguments], stderr=subprocess.PIPE, text=True) as run:
        assert "==> Validate\n" in run.stderr
        (container,) = containers()
        waiting = subprocess.Popen(["docker", "wait", container], stdout=subprocess.PIPE)
        run.kill()
    assert int(waiting.communicate(timeout=60)[0]) == 128 + signal.SIGKILL


def test_every_library_loads_under_an_unknown_user_with_a_read_only_root():
    script = "import lightgbm, feast, great_expectations, mlflow, torch; torch.optim.AdamW([torch.ones(1)])"
    subprocess.run(["docker", "run", *STRICT, IMAGE, "python", "-c", script], stdin=subprocess.DEVNULL, check=True)
