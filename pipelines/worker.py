"""Runs KFP's tasks on this machine, each in a fork of one process, so that libraries are imported once a run."""

import importlib
import multiprocessing
import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from ugl.runtime.collector import collect_less

# A group is imported while each of the first stages runs. None of these starts a thread or touches a GPU.
PRELOADS = (
    ("pandas", "numba", "scipy.sparse", "scipy.optimize", "torch"),
    ("torch._dynamo", "lightgbm"),
    ("sqlalchemy", "mlflow", "mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store"),
)


def run_task(command: list[str]) -> None:
    """What the task's shell command does: save the component's source, and hand it to KFP's executor."""
    from kfp.dsl.executor_main import executor_main

    _shell, _flags, _script, source, *arguments = command
    with TemporaryDirectory(prefix="ugl-task-") as folder:
        module = Path(folder, "ephemeral_component.py")
        module.write_text(source, encoding="utf-8")
        own_arguments = sys.argv
        sys.argv = ["executor", "--component_module_path", str(module), *arguments]
        try:
            executor_main()
        finally:
            sys.argv = own_arguments


def _run_into(command: list[str], output: str) -> None:
    os.dup2(os.open(output, os.O_WRONLY), sys.stdout.fileno())
    run_task(command)


def serve(requests: Connection) -> None:
    """Answers each (command, file for its stdout) with its exit code."""
    collect_less()
    importlib.import_module("ugl.components.stage")
    preloads = iter(PRELOADS)
    while True:
        try:
            task = multiprocessing.get_context("fork").Process(target=_run_into, args=requests.recv())
        except EOFError:
            os._exit(0)  # unloading the libraries would take half a second
        task.start()
        for name in next(preloads, ()):
            importlib.import_module(name)
        task.join()
        requests.send(task.exitcode)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
