"""What every component does around its step: report progress and failure, and reuse finished work."""

import hashlib
import json
import logging
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from kfp.dsl import Artifact

from ugl.config import Config
from ugl.config.loading import load_config
from ugl.runtime.collector import collect_less
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError
from ugl.schema.results import Manifest, ModelResult

# Names a folder that outlives the run and is tied to this code. Only a run on one machine has such a folder.
RESUME_VARIABLE = "UGL_RESUME_FOLDER"
# A failed task's output ends with this and a message for the user.
FAILURE_MARK = "\nugl failed: "
CONFIG_FILE = "config.json"

log = logging.getLogger("ugl")


@dataclass(frozen=True)
class Work:
    dataset: Path
    config: Config
    out: Path
    checkpoints: Path | None = None
    needed: bool = True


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


@contextmanager
def repeated(title: str, dataset: Artifact, output: Artifact) -> Iterator[Work]:
    """A stage that reads or changes the champion, so every run carries it out."""
    with stage(title):
        folder = Path(dataset.path)
        yield Work(folder, Config.model_validate_json((folder / CONFIG_FILE).read_bytes()), Path(output.path))


@contextmanager
def resumable(title: str, dataset: Artifact, output: Artifact) -> Iterator[Work]:
    """A stage whose output follows from the data, the config and the code alone."""
    with repeated(title, dataset, output) as work:
        if RESUME_VARIABLE not in os.environ:
            yield work
            return
        inputs = (work.dataset / Manifest.file_name).read_bytes() + work.config.model_dump_json().encode()
        experiment = Path(f"{os.environ[RESUME_VARIABLE]}-{hashlib.sha256(inputs).hexdigest()[:16]}")
        folder = experiment / quote(title.replace(" ", "-"), safe="+")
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
            yield Work(work.dataset, work.config, out, checkpoints, needed)
            finished.touch()
            shutil.rmtree(checkpoints, ignore_errors=True)
        output.uri = str(out)


def config_parameter(config: Config) -> str:
    """Text, because KFP turns the integers of a dict into floats."""
    return config.model_dump_json(exclude_unset=True) if config.model_fields_set else "default"


def resolve_config(parameter: str, candidates: list[str] | None = None) -> Config:
    """The config that a run form names or spells out, held to the candidates that the DAG has branches for."""
    try:
        config = load_config(json.loads(parameter) if parameter.lstrip().startswith("{") else parameter or None)
    except json.JSONDecodeError as error:
        raise InputError(f"The config starts with a brace but is not JSON: {error}.") from error
    if not candidates:
        return config
    if "candidates" in config.model_fields_set and list(config.candidates) != candidates:
        raise InputError(
            f"This pipeline has branches for {', '.join(candidates)}, but the config asks for "
            f"{', '.join(config.candidates)}. Compile one for it: ugl compile --config CONFIG --out FILE."
        )
    return config.model_copy(update={"candidates": tuple(candidates)})


def result_folders(*artifacts: Artifact | None) -> list[Path]:
    """The models in some artifacts, each of which holds one model or a gathered set."""
    folders = [Path(artifact.path) for artifact in artifacts if artifact is not None]
    return [
        member
        for folder in folders
        for member in ([folder] if (folder / ModelResult.file_name).exists() else sorted(folder.iterdir()))
    ]
