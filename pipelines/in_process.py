"""The training DAG in the caller's own process, for tests and benchmarks."""

from collections.abc import Container
from pathlib import Path

from ugl.config import Config
from ugl.pipelines.dags import Request, training_dag
from ugl.pipelines.local import LOCAL, execute
from ugl.pipelines.processes import InProcess

# The components that lead to a scorer, without validation, MLflow or Feast.
FITTING = ("ingest", "pretrain", "probe", "choose", "examples", "baselines", "finetune", "scorer")


def run_in_process(
    folder: Path,
    config: Config,
    files: dict[str, Path],
    only: Container[str] | None = None,
    task: str | None = None,
    encoder: str | int | None = None,
) -> Path:
    """`files` are `events` and perhaps `labels`, `items` and `users`. Returns the folder of the stages' outputs."""
    folder.mkdir(parents=True, exist_ok=True)
    arguments = {name: [str(file)] if name == "events" else str(file) for name, file in files.items()}
    dag = training_dag(config, LOCAL, Request(task, encoder, has_labels="labels" in files))
    return execute(dag, arguments, InProcess(only), folder)["publication"].parents[1]
