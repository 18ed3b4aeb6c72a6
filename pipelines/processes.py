"""How kfp.local starts one task, here or in a container.

This replaces KFP's two task handlers. They leave a task running when `ugl` is killed, swallow its exit code and its
progress bars, break on a path that holds a space or "python3", and (Docker) often report a failure as a success.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from kfp import local
from kfp.local import docker_task_handler, subprocess_task_handler
from kfp.local.status import Status

from ugl.components.stage import FAILURE_MARK
from ugl.schema.errors import InputError, UglError

# Only `ugl` holds the other end of stdin. However it dies, the read returns and the task's process group goes too.
_TETHER = """
exec 3<&0
{ read -r _ <&3; kill -9 0; } >/dev/null 2>&1 &
"$@" </dev/null
status=$?
kill $!
wait
exit $status
"""
_TETHERED = ("sh", "-c", _TETHER, "task")
_CONTAINER_VARIABLES = ("AWS_", "FEAST_", "GOOGLE_", "MLFLOW_", "OMP_", "POSTGRES_", "RAY_", "REDIS_", "UGL_")


@dataclass(frozen=True)
class Subprocesses:
    """Tasks run in this Python environment, and import what this process would."""

    variables: dict[str, str]

    def runner(self) -> local.SubprocessRunner:
        return local.SubprocessRunner(use_venv=False)

    def run(self, command: list[str]) -> None:
        shell, flags, script, *arguments = command
        script = script.replace("python3 -m", f"{shlex.quote(sys.executable)} -P -m")
        variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        _wait_for([*_TETHERED, shell, flags, script, *arguments], variables | self.variables)


@dataclass(frozen=True)
class Containers:
    """Tasks run as on a strict cluster: a user that the image does not know, a read-only root, no capabilities."""

    image: str
    variables: dict[str, str]
    writable: Path
    readable: list[Path]

    def runner(self) -> local.DockerRunner:
        if shutil.which("docker") is None:
            raise InputError("--runner docker needs the `docker` command, which is not on PATH.")
        found = subprocess.run(["docker", "image", "inspect", self.image], capture_output=True, text=True)
        if found.returncode:
            raise InputError(f"{found.stderr.strip()}\nBuild the image with `make image`, or pull it, and try again.")
        return local.DockerRunner()

    def run(self, command: list[str]) -> None:
        options = ["--rm", "--interactive", "--init", "--read-only", "--cap-drop=ALL", "--volume=/tmp"]
        options += ["--network=host", f"--user={os.getuid()}:{os.getgid()}"]
        options += [f"--volume={self.writable}:{self.writable}", f"--workdir={Path.cwd()}"]
        options += [f"--volume={path}:{path}:ro" for path in self.readable]
        # By name alone, so that no secret shows in the process list.
        names = {name for name in os.environ if name.startswith(_CONTAINER_VARIABLES)} - {"UGL_HOME"}
        options += [f"--env={name}" for name in sorted(names | self.variables.keys())]
        _wait_for(["docker", "run", *options, self.image, *_TETHERED, *command], self.variables)


Tasks = Subprocesses | Containers


@contextmanager
def tasks_started_by(run: Callable[[list[str]], None]) -> Iterator[None]:
    def handler(full_command: list[str], **_: object) -> SimpleNamespace:
        def run_or_raise() -> Status:
            run(full_command)
            return Status.SUCCESS

        return SimpleNamespace(run=run_or_raise)

    with (
        patch.object(subprocess_task_handler, "SubprocessTaskHandler", handler),
        patch.object(docker_task_handler, "DockerTaskHandler", handler),
    ):
        yield


def _wait_for(command: list[str], variables: dict[str, str]) -> None:
    """The task shares our stderr. Its stdout, which ends with the cause of a failure, is copied to ours."""
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | variables,
        start_new_session=True,
        errors="replace",
    ) as task:
        assert task.stdout is not None
        output = task.stdout.read()
        status = task.wait()
    print(output)
    if status == 0:
        return
    _, marked, message = output.rpartition(FAILURE_MARK)
    if marked:
        raise (InputError if status == InputError.exit_code else UglError)(message.strip())
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        raise UglError("The stage was killed, perhaps for want of memory.")
    raise UglError(f"The stage ended with status {status}.")
