"""The folders that runs leave under UGL_HOME: `runs/` for logs and reports, `stages/` for work that can be reused."""

import fcntl
import importlib.util
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp

from pyarrow.fs import FileSelector

from ugl.config import Config
from ugl.runtime.digest import digest
from ugl.runtime.home import create_home, home
from ugl.runtime.storage import locate
from ugl.schema.errors import InputError, UglError

log = logging.getLogger(__name__)
# Where a cluster keeps its steps' artifacts.
PIPELINE_ROOT = "UGL_PIPELINE_ROOT"
_RUNS = "runs"
_STAGES = "stages"
_DISPOSABLE = (_RUNS, _STAGES, "validations", "set-aside")
_NUMERICAL_LIBRARIES = ("lightgbm", "numba", "numpy", "torch")
_LEAST_FREE_BYTES = 20 * 2**20


@contextmanager
def new_run(kind: str) -> Iterator[Path]:
    """A folder of the run's own. Any number of runs may go on at once, but not beside `clean`."""
    root = create_home(upgrade=True)
    require_space(root)
    with _runs_lock(fcntl.LOCK_SH):
        (root / _RUNS).mkdir(exist_ok=True)
        folder = Path(mkdtemp(prefix=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{kind}-", dir=root / _RUNS))
        try:
            yield folder
        finally:
            for frame in folder.glob("*.parquet"):  # a copy of the caller's table, with any erased users in it
                frame.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()


def require_space(folder: Path) -> None:
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise UglError(
            f"The disk that holds {folder} is full. Make room (`ugl clean` removes old runs), then run the same "
            "command again: it resumes."
        )


def resume_folder(config: Config) -> Path:
    """Named for the code: ours, the libraries that compute for it, and the user's own objectives."""
    own_terms = [term for name in config.candidates for term in config.terms(name) if ":" in term]
    modules = {"ugl", "ugl.components", *(term.partition(":")[0] for term in own_terms)}
    sources = [digest(file) for module in sorted(modules) for file in _source_files(module)]
    return home() / _STAGES / digest(repr([sys.version, *map(version, _NUMERICAL_LIBRARIES), *sources]))[:16]


def clean(keep: int) -> tuple[int, int]:
    """Removes all but the newest `keep` of each kind of leftover; returns how many, and their bytes."""
    if not home().exists():
        return 0, 0
    try:
        with _runs_lock(fcntl.LOCK_EX | fcntl.LOCK_NB):
            old = [
                entry
                for name in _DISPOSABLE
                for entry in sorted(home().glob(f"{name}/*"), key=lambda path: -path.stat().st_mtime)[keep:]
            ]
            size = sum(map(_remove, old))
    except BlockingIOError:
        raise UglError(f"A run is in progress in {home()}. Clean up after it ends.") from None
    return len(old), size


@contextmanager
def erasing_runs() -> Iterator[None]:
    """Waits for runs in progress, and holds off new ones. Of past runs only the reports stay: they name no user."""
    root = create_home()
    with ExitStack() as held:
        try:
            held.enter_context(_runs_lock(fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            log.info("Waiting for a run to finish.")
            held.enter_context(_runs_lock(fcntl.LOCK_EX))
        copies = [entry for name in (*_DISPOSABLE, "bundles") if name != _RUNS for entry in root.glob(f"{name}/*")]
        for entry in (*copies, *(entry for entry in root.glob(f"{_RUNS}/*/*") if not entry.match("report*.html"))):
            _remove(entry)
        _erase_cluster_runs()
        yield


def _erase_cluster_runs() -> None:
    if not (location := os.environ.get(PIPELINE_ROOT)):
        return
    files, root = locate(location)
    for pipeline in ("ugl-training", "ugl-refresh"):
        for entry in files.get_file_info(FileSelector(f"{root}/{pipeline}", allow_not_found=True, recursive=True)):
            if entry.is_file and not re.search(r"/evaluate[^/]*/([^/]+/)?report$", entry.path):
                files.delete_file(entry.path)


def _remove(entry: Path) -> int:
    size = sum(path.lstat().st_size for path in (entry, *entry.rglob("*")))
    # Marks go first, so that a removal cut short leaves nothing that passes for a finished stage.
    for mark in entry.glob("*/finished"):
        mark.unlink()
    if entry.is_dir():
        shutil.rmtree(entry)
    else:
        entry.unlink()
    return size


@contextmanager
def _runs_lock(mode: int) -> Iterator[None]:
    with (home() / "runs.lock").open("a") as file:
        fcntl.flock(file, mode)
        yield


def _source_files(module: str) -> list[Path]:
    try:
        spec = importlib.util.find_spec(module)
    except ImportError, ValueError:
        spec = None
    if spec is None or spec.origin is None:
        raise InputError(f"An objective is in {module!r}, which stages cannot import. Put it in a file on PYTHONPATH.")
    origin = Path(spec.origin)
    return sorted(origin.parent.rglob("*.py")) if origin.name == "__init__.py" else [origin]
