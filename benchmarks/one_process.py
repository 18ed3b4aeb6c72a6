"""The DAG of `ugl run` in a single process.

python benchmarks/one_process.py TASK_FOLDER CONFIG OUT_FOLDER
"""

import sys
from pathlib import Path

from ugl.config.loading import load_config
from ugl.pipelines.in_process import run_in_process


def task_files(task: Path) -> dict[str, Path]:
    files = {table: task / f"{table}.parquet" for table in ("events", "labels", "items")}
    return {table: file for table, file in files.items() if file.exists()}


if __name__ == "__main__":
    run_in_process(Path(sys.argv[3]), load_config(sys.argv[2]), task_files(Path(sys.argv[1])))
