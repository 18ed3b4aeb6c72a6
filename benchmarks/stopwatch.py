"""Wall time of a call, and wall time and peak memory of a command."""

import os
import resource
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    """The fastest of some calls."""
    return min(timeit.repeat(work, "gc.enable()", number=1, repeat=repeats))


def cost_of(*command: object, home: Path | None = None, repeats: int = 1) -> Cost:
    """The fastest of some runs. A child starts with its parent's peak memory, so a small launcher stands between."""
    launcher = [sys.executable, "-S", __file__, *map(str, command)]
    environment = os.environ | ({"UGL_HOME": str(home)} if home else {})

    def run() -> Cost:
        done = subprocess.run(launcher, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return Cost(*map(float, done.stdout.split()))

    return min(run() for _ in range(repeats))


if __name__ == "__main__":
    seconds = seconds_of(lambda: subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True))
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)
