"""No test touches the developer's own state or services, and all of them can share one finished run."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from commands import UGL
from filelock import FileLock

from ugl.data.examples.simulate import simulate


@dataclass(frozen=True)
class SmokeRun:
    home: Path
    # Holds events, labels, items and users as Parquet.
    data: Path
    # What followed `ugl run`, and what it printed.
    arguments: list[str]
    result: dict
    stderr: str


# Beside those that use the smoke run: tests that start services, install ugl, or compile or run whole pipelines.
SLOW = (
    "api/",
    "cli/",
    "infra/",
    "integrations/feast/",
    "pipelines/",
    "released/test_home",
    "runtime/test_ray",
    "service/",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "smoke_run" in item.fixturenames or item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith(("AWS_", "FEAST_FS_", "KF_PIPELINES_", "UGL_RAY_"))
        ]:
            patch.delenv(name)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("UGL_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty UGL_HOME."""
    monkeypatch.setenv("UGL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="module")
def in_process():
    """`run` and `refresh` keep their stages in this process, whose libraries are loaded. tests/cli starts real ones."""
    from ugl.pipelines.processes import InProcess

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ugl.pipelines.local.local_tasks", lambda *_: InProcess())
        yield


@pytest.fixture(scope="session")
def smoke_run(_isolated, tmp_path_factory):
    """`ugl run --config smoke` on a small simulated log, once for all workers. Read its home; never change it."""
    base = tmp_path_factory.getbasetemp()
    # KFP's own runner breaks on a space or "python3" in a path.
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "python3 smoke"
    data, printed = folder / "data", folder / "printed.json"
    arguments = ["--config=smoke", "--json"]
    arguments += [f"--{table}={data / table}.parquet" for table in ("events", "labels", "items", "users")]
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not printed.exists():
            simulate(users=400, days=90).write(data)
            environment = os.environ | {"UGL_HOME": str(folder / "home")}
            done = subprocess.run([*UGL, "run", *arguments], env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed.write_text(json.dumps([json.loads(done.stdout), done.stderr]))
    return SmokeRun(folder / "home", data, arguments, *json.loads(printed.read_text()))


@pytest.fixture
def champion(smoke_run, monkeypatch):
    """Points UGL_HOME at the smoke run, for tests that only read."""
    monkeypatch.setenv("UGL_HOME", str(smoke_run.home))
    return smoke_run
