"""What the quality benchmarks share: tasks, a store of finished results, and the table."""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
import pyarrow.parquet as pq
from isolation import forget_services
from one_process import task_files

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.tasks.splits import TEST, split_codes
from ugl.evaluation.metrics import auc
from ugl.pipelines.in_process import FITTING, run_in_process
from ugl.scoring.members import Fitted
from ugl.scoring.training_set import TrainingSet

Figures = dict[str, float]
# Given a task's folder, a seed and a scratch folder, returns figures by row name.
Experiment = Callable[[Path, int, Path], Figures]


def training_set(task: Path, scratch: Path) -> TrainingSet:
    """The task's feature matrix, without the forecast's rows."""
    outputs = run_in_process(
        scratch, Config(scorer={"members": ["trees"]}), task_files(task), only=("ingest", "examples")
    )
    return TrainingSet(Dataset(outputs / "ingest/dataset"), outputs / "examples/matrix")


def has_items(task: Path) -> bool:
    return "item_id" in pq.read_schema(task / "labels.parquet").names


def test_auc(data: Dataset, scores: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
    """`scores` and `among` are of the test rows."""
    y = data.labels["label"].to_numpy()[split_codes(data.labels) == TEST]
    return auc(y[among], scores[among]) or np.nan


def fitted_auc(task: Path, config: Config, out: Path) -> float:
    """The scorer's, from the stages that fit it and no others."""
    outputs = run_in_process(out, config, task_files(task), only=FITTING)
    data = Dataset(outputs / "ingest/dataset")
    return test_auc(data, Fitted(outputs / "scorer/blended/scorer").scores[split_codes(data.labels) == TEST])


def table(results: Iterable[tuple[str, Figures]]) -> str:
    """Means over seeds. The last column is the mean over tasks, with its standard deviation over seeds."""
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for task, figures in results:
        for row, value in figures.items():
            cells[row][task].append(value)
    tasks = sorted({task for row in cells.values() for task in row})
    lines = [f"| | {' | '.join(tasks)} | mean |", "|---|" + "--:|" * (len(tasks) + 1)]
    for row, by_task in cells.items():
        means = [f"{fmean(by_task[task]):.4f}" if task in by_task else "" for task in tasks]
        by_seed = [fmean(values) for values in zip(*by_task.values(), strict=False)]
        spread = f" ± {stdev(by_seed):.4f}" if len(by_seed) > 1 else ""
        lines.append(f"| {row} | {' | '.join(means)} | {fmean(map(fmean, by_task.values())):.4f}{spread} |")
    return "\n".join(lines)


def main(description: str | None, experiments: dict[str, Experiment], metric: str = "test AUC") -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "tasks", type=Path, nargs="+", help="folders with events.parquet, labels.parquet and perhaps items.parquet"
    )
    parser.add_argument("--only", nargs="+", choices=experiments, default=list(experiments))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--results", type=Path, help="a folder that keeps finished results, so that a rerun resumes")
    arguments = parser.parse_args()
    forget_services()
    with tempfile.TemporaryDirectory() as temporary:
        store = arguments.results or Path(temporary)
        store.mkdir(parents=True, exist_ok=True)
        for name in arguments.only:
            results = []
            for seed in arguments.seeds:
                for task in arguments.tasks:
                    path = store / f"{name}-{task.name}-{seed}.json"
                    if not path.exists():
                        with tempfile.TemporaryDirectory(dir=temporary) as scratch:
                            path.write_text(json.dumps(experiments[name](task, seed, Path(scratch))))
                    results.append((task.name, json.loads(path.read_text())))
            print(f"\n{name}: {metric}, {len(arguments.seeds)} seeds\n\n{table(results)}", flush=True)
