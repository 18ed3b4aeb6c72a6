"""A Ray cluster, if the environment names one: the connection, and the storage that its nodes share."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

from pyarrow import fs

from ugl.runtime.redaction import redact
from ugl.runtime.storage import atomic_write, locate
from ugl.schema.errors import InputError, UglError

ADDRESS = "UGL_RAY_ADDRESS"
STORAGE = "UGL_RAY_STORAGE"
TRAINERS = "UGL_RAY_TRAINERS"
CONNECTION_ATTEMPTS = 3


def on_ray() -> bool:
    """Whether work goes to a cluster. Raises if the settings cannot be right."""
    if not os.environ.get(ADDRESS):
        return False
    # Given "local", Ray would start a cluster of its own, whose head asks the cloud's metadata service where it runs.
    if not os.environ[ADDRESS].startswith("ray://"):
        raise InputError(f"{ADDRESS} must be the client address of a running cluster: ray://HOST:10001")
    if not find_spec("ray"):
        raise InputError(f"{ADDRESS} is set, but Ray is not installed. In ugl's folder, run: pip install '.[ray]'")
    if not os.environ.get(STORAGE):
        raise InputError(f"Set {STORAGE} to a folder or bucket that this machine and every Ray node can write to.")
    trainers()
    return True


def trainers() -> int:
    count = os.environ.get(TRAINERS) or "2"
    if not count.isdecimal():
        raise InputError(f"{TRAINERS} is {count!r}. Give a number of workers, or 0 to train in this process.")
    return int(count)


@dataclass(frozen=True)
class SharedFolder:
    """It travels as text, so that each node opens the storage with its own credentials."""

    location: str
    name: str

    def locate(self, name: str = "") -> tuple[fs.FileSystem, str]:
        files, root = locate(self.location)
        return files, f"{root}/{self.name}/{name}".rstrip("/")

    def put(self, source: Path, name: str) -> None:
        """Whole or not at all, since a worker may die at any time."""
        files, path = self.locate(name)
        with atomic_write(path, files) as draft:
            fs.copy_files(str(source), draft, source_filesystem=fs.LocalFileSystem(), destination_filesystem=files)

    def get(self, name: str, target: Path) -> bool:
        files, path = self.locate(name)
        if found := files.get_file_info(path).is_file:
            fs.copy_files(path, str(target), source_filesystem=files, destination_filesystem=fs.LocalFileSystem())
        return found


@contextmanager
def shared_folder() -> Iterator[SharedFolder]:
    """A job's own. It holds users' events, so it goes when the job ends."""
    location = os.environ[STORAGE]
    folder = SharedFolder(location if "://" in location else locate(location)[1], f"ugl-{uuid4().hex}")
    try:
        files, path = folder.locate()
        files.create_dir(path)
    except (OSError, ValueError) as error:
        raise InputError(redact(f"Cannot write to {STORAGE}, {location}: {error}")) from None
    try:
        yield folder
    finally:
        with suppress(OSError):
            files.delete_dir(path)


def connect_to_ray() -> None:
    import ray

    for attempts_left in reversed(range(CONNECTION_ATTEMPTS)):
        try:
            if not ray.is_initialized():
                ray.init(os.environ[ADDRESS], logging_level=logging.ERROR, log_to_driver=False)
            return
        except (OSError, ValueError, RuntimeError) as error:
            # The process that the head starts for each client can die as it forks, a known fault of Ray's.
            if not (attempts_left and isinstance(error, ConnectionAbortedError)):
                raise UglError(redact(f"Cannot reach Ray at {os.environ[ADDRESS]}: {error}")) from None
            ray.shutdown()


def check_cluster() -> None:
    """Ray Train would wait for missing workers for ever."""
    import ray

    connect_to_ray()
    if (cores := ray.cluster_resources().get("CPU", 0)) < max(trainers(), 1):
        raise InputError(f"The Ray cluster has {cores:g} CPUs and {TRAINERS} is {trainers()}. Add nodes, or lower it.")


def run_on_head[Result](job: Callable[..., Result], *arguments: Any) -> Result:
    """Ray Data and Ray Train cannot be driven through Ray Client, and the head is the node that outlives workers."""
    import ray

    connect_to_ray()
    task = ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.001}, max_retries=0)(job)
    try:
        return ray.get(task.remote(*map(ray.put, arguments)))
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise UglError(redact(f"The Ray job failed: {error}")) from None
