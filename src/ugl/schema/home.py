"""Where local state lives."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("UGL_HOME") or ".ugl").expanduser().resolve()
