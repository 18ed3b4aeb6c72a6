"""A real Ray cluster of two nodes, a core each, on loopback."""

import json
import os
import socket
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from services import HOST, PASSWORD, free_port, running

# Each node stays on loopback, reports nothing, and is missed within seconds.
SETTINGS = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "GLOO_SOCKET_IFNAME": "lo"}
SETTINGS |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "0", "OMP_NUM_THREADS": "1"}
SETTINGS |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": PASSWORD, "GRPC_ENABLE_FORK_SUPPORT": "0"}
# As `ray.cluster_utils` starts a node. `ray start` joins a cluster only by an address that other machines can reach.
NODE = """
import json, os, signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
node = Node(RayParams(**json.loads(sys.argv[1])), head=os.environ["NODE_ROLE"] == "head", spawn_reaper=False)
open(sys.argv[2], "w").close()
signal.pause()
"""


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.port, client_port = stack, folder, free_port(), free_port()
        # Without this file, the head would ask the cloud's metadata service where it runs.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = {"UGL_RAY_ADDRESS": f"ray://{HOST}:{client_port}", "UGL_RAY_STORAGE": str(folder / "storage")}
        head = {"gcs_server_port": self.port, "ray_client_server_port": client_port, "temp_dir": str(folder)}
        self._node(head | {"include_dashboard": False, "no_monitor": True}, client_port, "head")
        self.add_worker()

    def add_worker(self):
        port = free_port()
        self.worker = self._node({"gcs_address": f"{HOST}:{self.port}", "node_manager_port": port}, port, "worker")

    def _node(self, options, port, role):
        options |= {"node_ip_address": HOST, "num_cpus": 1, "num_gpus": 0, "object_store_memory": 2**29}
        command = [sys.executable, "-c", NODE, json.dumps(options | {"min_worker_port": 0, "max_worker_port": 0})]
        command.append(joined := self.folder / f"joined-{port}")
        environment = os.environ | SETTINGS | {"HOME": str(self.folder), "NODE_ROLE": role}

        def listens():
            joined.stat()
            socket.create_connection((HOST, port), 5).close()

        return self.stack.enter_context(running(command, port, self.folder, listens, env=environment))


@contextmanager
def ray_cluster():
    # Not under pytest's folder: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder, ExitStack() as stack:
        yield Cluster(stack, Path(folder))
