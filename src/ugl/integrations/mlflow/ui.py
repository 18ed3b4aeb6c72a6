"""MLflow's own UI on the local state."""

import os
import socket
import subprocess
import sys

from ugl.integrations.mlflow.store import EXPERIMENT, TrackingStore
from ugl.schema.errors import InputError, UglError

# The UI has no login, so it is never offered to other machines.
HOST = "127.0.0.1"


def serve_ui(store: TrackingStore, port: int) -> None:
    if store.is_server:
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {store.address}")
        return
    if not store.exists:
        raise InputError(f"There are no runs in {store.folder.parent}. Use `ugl run` first, or set UGL_HOME.")
    uri = store.client.tracking_uri  # connecting first makes a broken store fail here, not in the browser
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} cannot be used ({error}). Choose another with --port.") from None

    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1"]
    # The URI travels in the environment, where other users of the machine cannot read a password in it.
    settings = {"MLFLOW_BACKEND_STORE_URI": uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command += ["--no-serve-artifacts", "--default-artifact-root", store.artifacts.as_uri()]
    # Its front page is for tracing, and empty.
    experiment = store.client.get_experiment_by_name(EXPERIMENT)
    runs = f"/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning" if experiment else ""
    print(f"MLflow UI: http://{HOST}:{port}{runs} (Ctrl-C stops it)", flush=True)
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            if server.wait():
                raise UglError(f"The MLflow UI stopped with exit code {server.returncode}.")
        except KeyboardInterrupt:
            server.terminate()
