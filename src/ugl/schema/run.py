"""What `ugl run` returns."""

from pathlib import Path

from pydantic import BaseModel

from ugl.schema.evaluation import EncoderEvaluation, ModelMetrics


class TaskResult(BaseModel):
    task: str
    run_id: str
    run_url: str | None
    version: int
    """Of the task's scorer, as this run registered it."""
    promoted: bool
    report: Path
    scorer: ModelMetrics
    candidates: list[ModelMetrics]
    models: list[ModelMetrics]
    sentences: list[str]


class EncoderResult(BaseModel):
    version: int
    """That the run's scorers stand on."""
    promoted: bool
    evaluation: EncoderEvaluation | None
    """None when the run stood on a registered encoder."""


class RunResult(TaskResult):
    """The main task's result, with the encoder's and every task's."""

    winner: str
    encoder_version: int | None
    """The encoder that is served after the run."""
    encoder: EncoderResult
    tasks: dict[str, TaskResult]
