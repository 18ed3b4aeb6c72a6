"""The `ugl` command as a process of its own."""

import shutil
import sys

UGL = (sys.executable, "-m", "ugl")


def reuse_stages(source_home, target_home):
    """Spares a run in `target_home` the training that one in `source_home` has done."""
    shutil.copytree(source_home / "stages", target_home / "stages")
