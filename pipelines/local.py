"""Runs a DAG on this machine through kfp.local."""

import os
import shutil
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from kfp import local
from kfp.dsl.graph_component import GraphComponent

from ugl.components.stage import RESUME_VARIABLE
from ugl.config import Config
from ugl.feature_repo.store_file import CHOICE_VARIABLE
from ugl.pipelines.deployment import Deployment
from ugl.pipelines.processes import Containers, Subprocesses, Tasks, replacing_handlers
from ugl.pipelines.runs import require_space, resume_folder
from ugl.runtime.home import home
from ugl.schema.errors import InputError, UglError
from ugl.steps.preflight import is_state_remote


class _ThisMachine(Deployment):
    on_cluster = False


# A failure is reported at once; running the command again is the retry.
LOCAL = _ThisMachine(retries=0)


def execute(dag: GraphComponent, arguments: dict[str, Any], tasks: Tasks, folder: Path) -> dict[str, Path]:
    """Returns the folder of each of the DAG's outputs. KFP's own output goes to `folder`/run.log."""
    log_file = folder / "run.log"
    scratch = folder / "scratch"
    runner = tasks.runner()
    scratch.mkdir()
    try:
        with (
            log_file.open("w", encoding="utf-8", buffering=1) as log,
            redirect_stdout(log),
            tasks.started() as run,
            replacing_handlers(run),
            warnings.catch_warnings(action="ignore", category=UserWarning),  # That resources mean nothing here.
        ):
            local.init(runner, pipeline_root=str(folder), workspace_root=str(scratch))
            return {name: Path(artifact.path) for name, artifact in dag(**arguments).outputs.items()}
    except (UglError, OSError) as error:
        # Each library has its own words for a full disk, and some blame the input.
        require_space(folder)
        if isinstance(error, InputError):
            raise
        raise UglError(f"{error}\nThe log is {log_file}. It is safe to run the same command again.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def local_tasks(runner: str, image: str | None, config: Config, sources: list[str], folder: Path) -> Tasks:
    if runner == "docker":
        return _in_containers(image or LOCAL.image, sources, folder)
    if image or runner != "subprocess":
        raise InputError("The runner is `subprocess` or `docker`, and only `docker` takes an image.")
    variables = {"UGL_HOME": str(home()), "TMPDIR": str(folder / "scratch")}
    return Subprocesses(variables | {RESUME_VARIABLE: str(resume_folder(config))})


def _in_containers(image: str, sources: list[str], folder: Path) -> Tasks:
    """Given real services and URIs, the containers share nothing but the run's artifacts, as on a cluster."""
    feature_store = os.environ.get(CHOICE_VARIABLE)
    files = [source for source in (*sources, feature_store) if source and "://" not in source]
    readable = sorted({_enclosing(Path(file).expanduser().absolute()) for file in files})
    if is_state_remote():
        return Containers(image, {}, folder, readable)
    return Containers(image, {"UGL_HOME": str(home())}, home(), readable)


def _enclosing(path: Path) -> Path:
    """The file itself, or the folder in which a glob begins."""
    return next(candidate for candidate in (path, *path.parents) if candidate.exists())
