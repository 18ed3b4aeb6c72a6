"""What every component does around its step: report progress and failure, and reuse finished work."""

import logging
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from kfp.dsl import Artifact

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.runtime.collector import collect_less
from ugl.runtime.digest import digest
from ugl.runtime.redaction import redact
from ugl.schema.errors import UglError

# Names a folder that outlives the run and is tied to this code. Only a run on one machine has such a folder.
RESUME_VARIABLE = "UGL_RESUME_FOLDER"
# A failed task's output ends with this and a message for the user.
FAILURE_MARK = "\nugl failed: "
CONFIG_FILE = "config.json"

log = logging.getLogger("ugl")


@contextmanager
def stage(title: str) -> Iterator[None]:
    """Our progress goes to stderr. Libraries' logs and tracebacks join KFP's own on stdout."""
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    logging.captureWarnings(True)
    os.environ.update(MLFLOW_CONFIGURE_LOGGING="false", MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")
    collect_less()
    log.info("==> %s", title)
    try:
        yield
    except UglError as error:
        print(redact(f"{FAILURE_MARK}{error}"))
        sys.exit(error.exit_code)
    except Exception as error:
        print(redact(f"{traceback.format_exc()}{FAILURE_MARK}{title}: {type(error).__name__}: {error}"))
        sys.exit(UglError.exit_code)


@dataclass(frozen=True)
class Work:
    data: Dataset
    config: Config
    out: Path
    title: str
    checkpoints: Path | None = None
    needed: bool = True


def folder_of(artifact: Artifact | None) -> Path | None:
    return None if artifact is None else Path(artifact.path)


def task_title(title: str, names: list[str], position: int) -> str:
    return f"{title}: {names[position]}" if len(names) > 1 else title


@contextmanager
def repeated(
    title: str, dataset: Artifact, output: Artifact, task: int | None = None, for_new_encoder: bool = False
) -> Iterator[Work]:
    """A stage that reads or changes a champion, so every run carries it out. `task` is a position in the dataset.

    The graph is static, so a form that names an encoder still starts the stages `for_new_encoder`. They do nothing.
    """
    data = Dataset(dataset.path, task or 0)
    config = Config.model_validate_json((data.folder / CONFIG_FILE).read_bytes())
    if task is not None:
        title = task_title(title, [each.name for each in data.manifest.tasks], task)
        config = config.for_task(data.task.name)
    with stage(title):
        work = Work(data, config, Path(output.path), title)
        if for_new_encoder and data.manifest.encoder:
            log.info("not needed on a registered encoder")
            work.out.mkdir(parents=True, exist_ok=True)
            work = replace(work, needed=False)
        yield work


@contextmanager
def resumable(
    title: str, dataset: Artifact, output: Artifact, task: int | None = None, for_new_encoder: bool = False
) -> Iterator[Work]:
    """A stage whose output follows from the data, the config and the code alone."""
    with repeated(title, dataset, output, task, for_new_encoder) as work:
        if RESUME_VARIABLE not in os.environ or not work.needed:
            yield work
            return
        config = Config.model_validate_json((work.data.folder / CONFIG_FILE).read_bytes())
        inputs = digest(work.data.manifest.model_dump_json() + config.model_dump_json())
        experiment = Path(f"{os.environ[RESUME_VARIABLE]}-{inputs[:16]}")
        folder = experiment / quote(work.title.replace(":", "").replace(" ", "-"), safe="+")
        out = folder / "out"
        checkpoints = folder / "checkpoints"
        finished = folder / "finished"
        folder.mkdir(parents=True, exist_ok=True)
        experiment.touch()
        with FileLock(folder / "lock"):  # Two equal runs take turns, and the second reuses the first's work.
            needed = not finished.exists()
            if needed:
                shutil.rmtree(out, ignore_errors=True)
                checkpoints.mkdir(exist_ok=True)
            else:
                log.info("reused from an earlier run")
            yield replace(work, out=out, checkpoints=checkpoints, needed=needed)
            finished.touch()
            shutil.rmtree(checkpoints, ignore_errors=True)
        output.uri = str(out)
