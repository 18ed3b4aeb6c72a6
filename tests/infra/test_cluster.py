"""A run through KFP's API, and what other teams then get, on the kubeconfig's cluster. Run by `make test-cluster`.

It needs KFP standalone and the overlay, with no model but this test's own.
"""

import json
import os
import random
import shutil
import socket
import subprocess
import time
import uuid

import pytest
from logs import play_log
from services import HOST, free_port, running

import ugl
from ugl.config.presets import PRESETS
from ugl.pipelines.deployment import Deployment
from ugl.pipelines.kfp_client import open_client

pytestmark = pytest.mark.cluster
NAMESPACE = os.environ.get("UGL_TEST_NAMESPACE") or "kubeflow"
LOG = play_log(users=300, days=70)
LOG = LOG.assign(user_id="test-cluster-" + LOG.user_id)
KEPT, *OTHERS = LOG.user_id.unique()
CONFIG = PRESETS["smoke"] | {"candidates": ["history-summary"]}
UPLOAD = """
import sys
from ugl.runtime.storage import locate
files, path = locate(sys.argv[1])
with files.open_output_stream(path) as stream:
    stream.write(sys.stdin.buffer.read())
"""
PAGES = """
import json, sys
from pyarrow.fs import FileSelector
from ugl.runtime.storage import locate
files, root = locate(sys.argv[1])
found = [each.path for each in files.get_file_info(FileSelector(root, recursive=True)) if each.is_file]
pages = [path for path in found if path.endswith(("/report", "/summary", "/mlflow_run"))]
print(json.dumps({path.split("/")[-3]: files.open_input_stream(path).read().decode() for path in pages}))
"""
POST = """
import sys
from urllib.request import Request, urlopen
request = Request(sys.argv[1], sys.argv[2].encode(), {"Content-Type": "application/json"})
print(urlopen(request, timeout=30).read().decode())
"""


def kubectl(*arguments, stdin=b"", namespace=NAMESPACE):
    done = subprocess.run(["kubectl", f"--namespace={namespace}", *arguments], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def admin(*command, stdin=b""):
    return kubectl("exec", "--stdin", "deployment/ugl-admin", "--", *command, stdin=stdin)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            assert condition()
            return
        except AssertionError:  # also of a request that is refused, as one is before the servers have the first model
            if time.monotonic() > deadline:
                raise
        time.sleep(2)


@pytest.fixture(scope="module")
def image():
    probe = ["kubectl", f"--namespace={NAMESPACE}", "--request-timeout=20s", "get", "deployment/ugl-admin"]
    if not shutil.which("kubectl"):
        pytest.exit("kubectl is not on PATH.", 1)
    if (found := subprocess.run(probe, capture_output=True, text=True)).returncode:
        cause = found.stderr.strip().splitlines()[-1]
        pytest.exit(f"The kubeconfig names no cluster with ugl in {NAMESPACE} (see docs/gitops.md): {cause}", 1)
    has_models = json.loads(admin("ugl", "status", "--json"))["encoder"]["versions"]
    if has_models and json.loads(admin("ugl", "lookup", KEPT, "--json"))[0]["status"] == "missing":
        pytest.exit("This installation has models of its own, and the test promotes, rolls back and erases.", 1)
    return kubectl("get", "deployment/ugl-admin", "--output=jsonpath={.spec.template.spec.containers[0].image}")


@pytest.fixture(scope="module")
def events(image):
    uri = admin("printenv", "UGL_STORAGE") + "/test-cluster/events.csv"
    admin("python", "-c", UPLOAD, uri, stdin=LOG.to_csv(index=False).encode())
    return uri


@pytest.fixture(scope="module")
def finished(image, events, tmp_path_factory):
    """The folder of the run's artifacts."""
    folder, port, root = tmp_path_factory.mktemp("cluster"), free_port(), admin("printenv", "UGL_PIPELINE_ROOT")
    small = {"cpu": "100m", "memory": "2Gi"}
    ugl.compile(folder / "dag.yaml", CONFIG, Deployment(image=image, resources=small, training_resources=small))
    proxy = ["kubectl", "proxy", f"--address={HOST}", f"--port={port}"]
    with (
        running(proxy, port, folder, lambda: socket.create_connection((HOST, port)).close()) as api,
        open_client(f"{api.url}/api/v1/namespaces/{NAMESPACE}/services/ml-pipeline:8888/proxy", None) as client,
    ):
        run = client.create_run_from_pipeline_package(
            str(folder / "dag.yaml"), {"events": [events]}, experiment_name="ugl-test-cluster", pipeline_root=root
        )
        assert client.wait_for_run_completion(run.run_id, timeout=3600).state == "SUCCEEDED", f"see run {run.run_id}"
    return f"{root}/ugl-training/{run.run_id}"


@pytest.fixture(scope="module")
def ask(image):
    """Posts from a pod in another team's namespace."""
    team = f"ugl-test-{uuid.uuid4().hex[:8]}"
    kubectl("create", "namespace", team)
    try:
        kubectl("label", "namespace", team, "ugl-features=allowed")
        kubectl("wait", "--for=create", "serviceaccount/default", namespace=team)
        kubectl("run", "caller", f"--image={image}", "--command", "--", "sleep", "infinity", namespace=team)
        kubectl("wait", "--for=condition=Ready", "--timeout=10m", "pod/caller", namespace=team)

        def post(service, port, path, body):
            url = f"http://{service}.{NAMESPACE}:{port}{path}"
            return json.loads(
                kubectl("exec", "caller", "--", "python", "-c", POST, url, json.dumps(body), namespace=team)
            )

        yield post
    finally:
        kubectl("delete", "namespace", team, "--wait=false")


def vector(ask, user):
    question = {"feature_service": "user_profile", "entities": {"user_id": [user]}}
    answer = ask("ugl-feast", 6566, "/get-online-features", question)
    return answer["results"][answer["metadata"]["feature_names"].index("embedding")]["values"][0]


def scored(ask, user):
    return ask("ugl-serve", 8080, "/v1/models/default:predict", {"instances": [{"user_id": user}]})


def test_a_run_leaves_the_pages_that_the_ui_shows(finished):
    pages = json.loads(admin("python", "-c", PAGES, finished))
    assert "<html" in pages["validate"] and "<html" in pages["evaluate"]
    assert "MLflow run" in pages["register"] and "romoted" in pages["publish"]


def test_another_team_looks_up_and_scores_through_a_rollback_and_an_erasure(finished, events, ask):
    (stored,) = json.loads(admin("ugl", "lookup", KEPT, "--json"))
    eventually(lambda: vector(ask, KEPT) == pytest.approx(stored["embedding"]))

    before = json.loads(admin("ugl", "status", "--json"))["tasks"]["default"]["champion"]
    admin("sh", "-c", "cat > /tmp/test.json", stdin=json.dumps(CONFIG | {"seed": random.randrange(2**31)}).encode())
    options = f"--events={events}", "--config=/tmp/test.json", "--encoder=champion", "--json"
    new = json.loads(admin("ugl", "run", *options))["version"]
    admin("ugl", "promote", str(new), "--task=default")
    eventually(lambda: scored(ask, KEPT)["model_version"] == new)
    admin("ugl", "rollback", "--task=default")
    eventually(lambda: scored(ask, KEPT)["model_version"] == before)

    leaver = next(user for user in OTHERS if vector(ask, user))  # earlier runs of this test have erased some
    assert scored(ask, leaver)["predictions"][0]["status"] != "unknown_user"
    admin("ugl", "erase", leaver)
    assert not vector(ask, leaver) and scored(ask, leaver)["predictions"][0]["status"] == "unknown_user"
    assert json.loads(admin("python", "-c", PAGES, finished)).keys() == {"evaluate"}
