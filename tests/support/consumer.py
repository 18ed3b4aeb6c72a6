"""Another team's environment: Feast with what it requires, and neither ugl, torch nor MLflow."""

import json
import subprocess
import venv
from contextlib import contextmanager
from importlib.metadata import distribution
from urllib.request import Request, urlopen

from packaging.requirements import Requirement

READER = """
import importlib.util, json, sys
from feast import FeatureStore

assert not any(map(importlib.util.find_spec, ("ugl", "torch", "mlflow")))
store = FeatureStore(sys.argv[1])
for line in sys.stdin:
    name, users = json.loads(line)
    service = store.get_feature_service(name, allow_cache=True)
    print(json.dumps(store.get_online_features(service, {"user_id": users}).to_dict(), default=str), flush=True)
"""


def feast_only_python(folder):
    """A virtual environment that links to the installed `feast[redis,postgres]` and its requirements alone."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    wanted, seen = [("feast", "redis"), ("feast", "postgres")], set()
    while wanted:
        if (entry := wanted.pop()) in seen:
            continue
        seen.add(entry)
        installed = distribution(entry[0])
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(installed.locate_file(top))
        for needed in map(Requirement, installed.requires or []):
            if not needed.marker or needed.marker.evaluate({"extra": entry[1]}):
                wanted += [(needed.name, extra) for extra in ("", *needed.extras)]
    return folder / "bin" / "python"


@contextmanager
def sdk_reader(python, repo):
    """A long-lived client, with its cached registry."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-I", "-c", READER, repo], cwd=repo, **pipes) as process:

        def read(service, users):
            print(json.dumps([service, users]), file=process.stdin, flush=True)
            return by_user(json.loads(process.stdout.readline()))

        yield read


def read_over_http(server, service, users):
    body = json.dumps({"feature_service": service, "entities": {"user_id": users}}).encode()
    request = Request(f"{server.url}/get-online-features", body, {"Content-Type": "application/json"})
    with urlopen(request, timeout=60) as response:
        reply = json.load(response)
    names = reply["metadata"]["feature_names"]
    return by_user({name: result["values"] for name, result in zip(names, reply["results"], strict=True)})


def by_user(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
