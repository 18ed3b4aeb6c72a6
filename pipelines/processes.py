"""How kfp.local starts one task, here or in a container.

This replaces KFP's two task handlers. They leave a task running when `ugl` is killed, swallow its exit code and its
progress bars, break on a path that holds a space or "python3", and (Docker) often report a failure as a success.
"""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace
from typing import Any, Protocol

from kfp import local
from kfp.local import docker_task_handler, subprocess_task_handler
from kfp.local.status import Status

from ugl.components.stage import FAILURE_MARK
from ugl.pipelines.worker import run_task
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
_WORKER_VARIABLES = {
    "MLFLOW_CONFIGURE_LOGGING": "false",
    # By default glibc hands each training step's tensors back to the kernel, and the next step faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
_CONTAINER_VARIABLES = ("AWS_", "FEAST_", "GOOGLE_", "MLFLOW_", "OMP_", "POSTGRES_", "RAY_", "REDIS_", "UGL_")


Run = Callable[[list[str]], None]


class Tasks(Protocol):
    def runner(self) -> local.SubprocessRunner | local.DockerRunner: ...

    def started(self) -> AbstractContextManager[Run]:
        """Gives the function that runs a task's command, and raises if the task fails."""


@dataclass(frozen=True)
class Subprocesses:
    """Each task is a process in this Python environment, and imports what this process would."""

    variables: dict[str, str]

    def runner(self) -> local.SubprocessRunner:
        return local.SubprocessRunner(use_venv=False)

    @contextmanager
    def started(self) -> Iterator[Run]:
        requests, theirs = Pipe()
        command = [*_TETHERED, sys.executable, "-P", "-m", "ugl.pipelines.worker", str(theirs.fileno())]
        variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} | _WORKER_VARIABLES

        def run(task: list[str]) -> None:
            with NamedTemporaryFile("r", errors="replace", dir=self.variables.get("TMPDIR")) as output:
                try:
                    requests.send((task, output.name))
                    status = requests.recv()
                except EOFError, ConnectionError:
                    status = worker.wait()
                _check(status, output.read())

        with _tethered(
            command, variables | self.variables, stdout=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
        ) as worker:
            theirs.close()
            with requests:
                yield run
            worker.wait()  # so that its time and memory count as ours


@dataclass(frozen=True)
class InProcess:
    """Tasks run in the caller's process, where a test or a profiler can see into them."""

    only: Container[str] | None = None
    """The components to run. The others are passed over, and their outputs stay empty."""

    def runner(self) -> local.SubprocessRunner:
        return local.SubprocessRunner(use_venv=False)

    @contextmanager
    def started(self) -> Iterator[Run]:
        yield self._run

    def _run(self, command: list[str]) -> None:
        if self.only is not None and command[command.index("--function_to_execute") + 1] not in self.only:
            outputs = json.loads(command[command.index("--executor_input") + 1])["outputs"]
            Path(outputs["outputFile"]).parent.mkdir(parents=True, exist_ok=True)
            Path(outputs["outputFile"]).write_text(json.dumps({"artifacts": outputs["artifacts"]}), encoding="utf-8")
            return
        status = 0
        with redirect_stdout(io.StringIO()) as output:
            try:
                run_task(command)
            except SystemExit as end:
                status = int(end.code or 0)
        _check(status, output.getvalue())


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

    @contextmanager
    def started(self) -> Iterator[Run]:
        yield self._run

    def _run(self, command: list[str]) -> None:
        options = ["--rm", "--interactive", "--init", "--read-only", "--cap-drop=ALL", "--volume=/tmp"]
        options += ["--network=host", f"--user={os.getuid()}:{os.getgid()}"]
        options += [f"--volume={self.writable}:{self.writable}", f"--workdir={Path.cwd()}"]
        options += [f"--volume={path}:{path}:ro" for path in self.readable]
        # By name alone, so that no secret shows in the process list.
        names = {name for name in os.environ if name.startswith(_CONTAINER_VARIABLES)} - {"UGL_HOME"}
        options += [f"--env={name}" for name in sorted(names | self.variables.keys())]
        docker = ["docker", "run", *options, self.image, *_TETHERED, *command]
        with _tethered(docker, self.variables, stdout=subprocess.PIPE, errors="replace") as task:
            assert task.stdout is not None
            output = task.stdout.read()
            _check(task.wait(), output)


@contextmanager
def replacing_handlers(run: Run) -> Iterator[None]:
    """The one reach into kfp.local, which has no public way to start a task differently."""

    def handler(full_command: list[str], **_: object) -> SimpleNamespace:
        def run_or_raise() -> Status:
            run(full_command)
            return Status.SUCCESS

        return SimpleNamespace(run=run_or_raise)

    places = {"SubprocessTaskHandler": subprocess_task_handler, "DockerTaskHandler": docker_task_handler}
    originals = {name: getattr(module, name) for name, module in places.items()}
    try:
        for name, module in places.items():
            setattr(module, name, handler)
        yield
    finally:
        for name, module in places.items():
            setattr(module, name, originals[name])


def _tethered(command: list[str], variables: dict[str, str], **options: Any) -> subprocess.Popen:
    """It shares our stderr, and ends when we close its stdin."""
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, env=os.environ | variables, start_new_session=True, **options
    )


def _check(status: int, output: str) -> None:
    """A task's stdout, which ends with the cause of a failure, is copied to ours."""
    print(output)
    if status == 0:
        return
    _, marked, message = output.rpartition(FAILURE_MARK)
    if marked:
        raise (InputError if status == InputError.exit_code else UglError)(message.strip())
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        raise UglError("The stage was killed, perhaps for want of memory.")
    raise UglError(f"The stage ended with status {status}.")
