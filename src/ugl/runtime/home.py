"""Where local state lives."""

import os
from pathlib import Path

from ugl.schema.errors import InputError

FORMAT_VERSION = 1
_STAMP = "format-version"


def home() -> Path:
    """The state folder, which need not exist yet. One written by a newer ugl is refused."""
    folder = Path(os.environ.get("UGL_HOME") or ".ugl").expanduser().resolve()
    if folder.is_file():
        raise InputError(f"UGL_HOME must be a folder, but {folder} is a file.")
    stamp = folder / _STAMP
    found = stamp.read_text(encoding="utf-8").strip() if stamp.exists() else ""
    if found not in ("", str(FORMAT_VERSION)):
        raise InputError(
            f"{folder} has format version {found}, and this ugl reads version {FORMAT_VERSION}. "
            "Upgrade ugl, or set UGL_HOME to another folder."
        )
    return folder


def create_home() -> Path:
    folder = home()
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _STAMP).exists():
        (folder / _STAMP).write_text(f"{FORMAT_VERSION}\n", encoding="utf-8")
    return folder
