"""Results as plain text."""

from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ugl.schema.run import RunResult, TaskResult
    from ugl.schema.status import ModelStatus, Status

LISTED_VERSIONS = 8


def run_summary(result: RunResult) -> str:
    lines = []
    for task in result.tasks.values():
        lines += ["", *_models(task, result.winner), "", *task.sentences, f"Report: {task.report}"]
        lines.append(
            f"MLflow: version {task.version}, on encoder {result.encoder.version}, run {task.run_url or task.run_id}"
        )
    about_the_encoder = result.sentences[len(result.tasks[result.task].sentences) :]
    return "\n".join([*lines, "", *about_the_encoder]).rstrip()


def status_summary(status: Status) -> str:
    if not status.encoder.versions:
        return "No model is registered. Train one with `ugl run`, or set UGL_HOME or MLFLOW_TRACKING_URI."
    rows = [("", "champion", "since (UTC)", "AUC", "on encoder", "versions"), _standing("encoder", status.encoder)]
    rows += [_standing(f"task {name}", task) for name, task in status.tasks.items()]
    lines = [
        *_table(rows),
        "",
        "The encoder's AUC is that of frozen probes, and a task's that of its test rows; for an amount, its Gini.",
    ]
    if not (features := status.features):
        return "\n".join([*lines, "Feast serves nothing yet."])
    lines.append(
        f"Feast serves encoder version {features.encoder_version} for {features.users:,} users, "
        f"as of {features.as_of:%Y-%m-%d %H:%M:%S} UTC."
    )
    if features.encoder_version != status.encoder.champion:
        lines.append("That is not MLflow's champion. `ugl promote VERSION` or `ugl refresh` brings the two together.")
    return "\n".join(lines)


def _models(task: TaskResult, winner: str) -> list[str]:
    is_amount = task.scorer.valid_gini is not None
    rows: list[tuple[str, ...]] = [(f"task {task.task}", *task.scorer.figures(is_amount), "")]
    others = sorted(task.models, key=lambda model: model.role == "ablation")
    for model in (*task.candidates, *others, task.scorer):
        figures = model.figures(is_amount).values()
        if model.failure:
            remark = f"failed: {model.failure}"
        elif model.name == winner:
            remark = "the encoder"
        else:
            remark = "" if model.is_fitted else "lost on frozen probes"
        rows.append((model.name, *map(_cell, figures), remark))
    return _table(rows)


def _standing(title: str, model: ModelStatus) -> tuple[str, ...]:
    served = model.served
    numbers = [str(version.version) for version in model.versions]
    listed = ", ".join(["...", *numbers[-LISTED_VERSIONS:]] if len(numbers) > LISTED_VERSIONS else numbers)
    cells = (model.champion, model.since, served and (served.auc or served.gini), served and served.encoder_version)
    return title, *map(_cell, cells), listed


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _table(rows: list[tuple[str, ...]]) -> list[str]:
    """The first and last columns are text, and those between them figures."""
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "   ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True), last]).rstrip()
        for name, *cells, last in rows
    ]
