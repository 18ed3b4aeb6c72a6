"""The real services on loopback. A missing program skips the test, or fails it when CI=true."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import urlopen

import pytest
from pyarrow.fs import S3FileSystem

HOST = "127.0.0.1"
PASSWORD = "not-for-the-logs-7391"
BUCKET = "ugl"


@dataclass
class Service:
    process: subprocess.Popen
    port: int
    url: str = ""
    # What a client needs in its environment.
    env: dict[str, str] = field(default_factory=dict)

    def stop(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()


def program(name):
    """Debian keeps PostgreSQL's programs off the PATH."""
    if found := shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None):
        return str(found)
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")


def free_port():
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return listener.getsockname()[1]


def succeeds(action):
    try:
        action()
    except OSError, subprocess.CalledProcessError:
        return False
    return True


@contextmanager
def running(command, port, folder, ready, stop_with=signal.SIGKILL, **options):
    """A server in its own process group, from when `ready` no longer raises."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / f"server-{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(part) for part in command], stdout=output, stderr=output, start_new_session=True, **options
        )
    service = Service(process, port, f"http://{HOST}:{port}")
    try:
        deadline = time.monotonic() + 240
        while not succeeds(ready):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield service
    finally:
        service.stop(stop_with)


def answers(port, path):
    return lambda: urlopen(f"http://{HOST}:{port}{path}", timeout=10).close()


@contextmanager
def redis(folder, port=None, options=()):
    """`url` is Feast's connection string."""
    port = port or free_port()
    command = [program("redis-server"), "--bind", HOST, "--port", port, "--dir", folder, "--requirepass", PASSWORD]
    command += ["--save", "", *options]
    with running(command, port, folder, lambda: socket.create_connection((HOST, port)).close()) as it:
        it.url = f"{HOST}:{port},password={PASSWORD}"
        yield it


@contextmanager
def postgres(folder, databases=("feast", "mlflow")):
    """`url` lacks only a database's name."""
    port, initdb = free_port(), Path(program("initdb")).resolve()
    # PostgreSQL refuses to run as root, and no other user can enter pytest's folders.
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as scratch:
        data, secret = Path(scratch, "data"), Path(scratch, "password")
        secret.write_text(PASSWORD)
        if owner:
            shutil.chown(scratch, **owner)
        options = {"cwd": scratch, "env": os.environ | {"PGPASSWORD": PASSWORD}, **owner}

        def tool(name, *arguments):
            subprocess.run([initdb.with_name(name), *arguments], check=True, capture_output=True, **options)

        address = ["-h", HOST, "-p", str(port)]
        tool("initdb", "-D", data, "-U", "ugl", "-A", "scram-sha-256", "-E", "UTF8", "--pwfile", secret, "--no-sync")
        command = [initdb.with_name("postgres"), "-D", data, *address, "-k", scratch, "-F"]
        with running(command, port, folder, lambda: tool("pg_isready", *address), signal.SIGQUIT, **options) as it:
            for database in databases:
                tool("createdb", *address, "-U", "ugl", database)
            it.url = f"postgresql+psycopg://ugl:{PASSWORD}@{HOST}:{port}"
            yield it


@contextmanager
def s3(folder):
    """MinIO with one bucket; `url` is the bucket's."""
    port = free_port()
    command = [program("minio"), "server", folder / "objects", "--address", f"{HOST}:{port}", "--quiet"]
    settings = {
        "MINIO_ROOT_USER": "ugl",
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }

    def create_bucket():
        answers(port, "/minio/health/cluster")()
        keys = {"access_key": "ugl", "secret_key": PASSWORD, "region": "us-east-1"}
        S3FileSystem(endpoint_override=f"http://{HOST}:{port}", allow_bucket_creation=True, **keys).create_dir(BUCKET)

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with running(command, port, folder, create_bucket, env=os.environ | settings) as it:
        it.env = {
            "AWS_ENDPOINT_URL": it.url,
            "AWS_ACCESS_KEY_ID": "ugl",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        it.url = f"s3://{BUCKET}"
        yield it


@contextmanager
def mlflow_server(folder, database=None, storage=None, port=None):
    """An MLflow server on SQLite and a folder, or on the `postgres` and `s3` services."""
    port = port or free_port()
    backend = f"{database.url}/mlflow" if database else f"sqlite:///{folder}/mlflow.db"
    artifacts = f"{storage.url}/mlflow" if storage else folder / "artifacts"
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", port, "--workers", 1]
    command += ["--backend-store-uri", backend, "--artifacts-destination", artifacts]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    env = os.environ | quiet | (storage.env if storage else {})
    with running(command, port, folder, answers(port, "/health"), env=env, cwd=folder) as it:
        it.env = {"MLFLOW_TRACKING_URI": it.url}
        yield it


@contextmanager
def feast_server(repo, python=sys.executable, registry_seconds=1):
    """`feast serve` on the feature_store.yaml in `repo`, started as docs/lookup.md says."""
    uncached = "import functools, sqlite3; sqlite3.connect = functools.partial(sqlite3.connect, cached_statements=0)"
    port = free_port()
    command = [python, "-c", f"{uncached}; from feast.cli.cli import cli; cli()", "-c", repo, "serve", "--host", HOST]
    command += ["--port", port, "--registry_ttl_sec", registry_seconds, "--no-access-log", "--max-requests=0"]
    with running(command, port, repo, answers(port, "/health"), cwd=repo) as it:
        yield it


@contextmanager
def ugl_server(folder):
    """`ugl serve` on the home and the stores that the environment names."""
    port = free_port()
    with running([sys.executable, "-m", "ugl", "serve", "--port", port], port, folder, answers(port, "/")) as it:
        yield it
