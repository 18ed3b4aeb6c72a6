"""Runs the tools that ugl is compared with, each in an environment of its own.

    python benchmarks/peer_runner.py {trees,coles,din} TASK_FOLDER [--seed 0] [--threads 1]

A task folder holds events.parquet, labels.parquet with a `split` column, and perhaps items.parquet.
An environment is made at first use, under UGL_PEER_ENVS (default .ugl/peers).
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock

Peer = Literal["trees", "coles", "din", "recommenders"]
ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
# RecTools needs NumPy 1, which has no build for a newer Python.
PYTHONS = {"recommenders": "python3.12"}
# pytorch-lifestream imports Transformers.
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


def _install(name: str, python: Path) -> None:
    pip = [python, "-m", "pip", "install", "--quiet"]
    run = partial(subprocess.run, cwd=ROOT, stdout=sys.stderr, check=True)
    if name in ("coles", "din", "recommenders"):
        # The same torch as ugl's, so that speeds differ by the tools alone.
        run(["sh", "infra/install-torch.sh", python, "cpu"])
        run([*pip, "--constraint", "requirements.lock", "torch"])
    run([*pip, "--no-deps", "--requirement", PEERS / "requirements" / f"{name}.txt"])


def interpreter(name: str) -> Path:
    """The peer's Python. An environment whose pins have changed, or whose installation broke off, is made again."""
    folder = Path(os.environ.get("UGL_PEER_ENVS") or ROOT / ".ugl" / "peers").resolve() / name
    python = folder / "bin" / "python"
    stamp = folder / "pins.sha256"
    pins = [line for line in (ROOT / "requirements.lock").read_text().split() if line.startswith("torch==")]
    pins += [(PEERS / "requirements" / f"{file}.txt").read_text() for file in ("trees", name)]
    digest = hashlib.sha256("".join(pins).encode()).hexdigest()
    with FileLock(folder.with_suffix(".lock")):
        if not stamp.exists() or stamp.read_text() != digest:
            print(f"Installing the peer `{name}` in {folder}", file=sys.stderr)
            subprocess.run([PYTHONS.get(name, sys.executable), "-m", "venv", "--clear", folder], check=True)
            _install(name, python)
            stamp.write_text(digest)
    return python


def run_peer(
    name: Peer, task_folder: Path, seed: int = 0, threads: int = 1, measure: str = "quality"
) -> dict[str, float]:
    """Test AUCs by the model's name, and timings under keys that end in `_seconds` or `_per_second`.

    For the `measure` "speed", CoLES only embeds every user and DIN only trains. DIN needs labels with an item.
    """
    command = [interpreter(name), PEERS / f"{name}.py", task_folder, str(seed), measure]
    environment = os.environ | OFFLINE | thread_limits(threads)
    environment.pop("GOMP_SPINCOUNT", None)  # importing ugl sets it, and a peer keeps its own defaults
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=get_args(Peer))
    parser.add_argument("task_folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    print(json.dumps(run_peer(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
