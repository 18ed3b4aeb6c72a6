"""Where local state lives."""

import os
from pathlib import Path

from ugl.runtime.storage import atomic_write
from ugl.schema.errors import InputError

FORMAT_VERSION = 2
_READABLE = ("", "1", "2")
_STAMP = "format-version"


def home() -> Path:
    """The state folder, which need not exist yet. One written by a newer ugl is refused."""
    folder = Path(os.environ.get("UGL_HOME") or ".ugl").expanduser().resolve()
    if folder.is_file():
        raise InputError(f"UGL_HOME must be a folder, but {folder} is a file.")
    found = _stamp(folder)
    if found not in _READABLE:
        raise InputError(
            f"{folder} has format version {found}, and this ugl reads up to version {FORMAT_VERSION}. "
            "Upgrade ugl, or set UGL_HOME to another folder."
        )
    return folder


def require_home() -> None:
    """For commands that change what a run has made. In the wrong folder they must not pass for having done so."""
    has_services = os.environ.get("FEAST_FS_YAML_FILE_PATH") or os.environ.get("MLFLOW_TRACKING_URI")
    if not (has_services or (home() / "feast").exists() or (home() / "mlflow").exists()):
        raise InputError(
            f"There is no model or feature store in {home()}. Set UGL_HOME to where they are, or train with `ugl run`."
        )


def create_home(upgrade: bool = False) -> Path:
    """`upgrade` comes before any change to the models: ugl 0.1 would pair encoders and scorers by their numbers."""
    folder = home()
    found = _stamp(folder)
    if not found or (upgrade and found != str(FORMAT_VERSION)):
        with atomic_write(folder / _STAMP) as draft:
            Path(draft).write_text(f"{FORMAT_VERSION}\n", encoding="utf-8")
    return folder


def _stamp(folder: Path) -> str:
    return (folder / _STAMP).read_text(encoding="utf-8").strip() if (folder / _STAMP).exists() else ""
