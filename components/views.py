"""The stages' records, in the forms that the Kubeflow UI draws."""

import os
import shutil
from pathlib import Path

from kfp.dsl import HTML, ClassificationMetrics, Markdown, Metrics

from ugl.schema.evaluation import EncoderEvaluation, Evaluation, Registration
from ugl.schema.models import Model
from ugl.schema.serving import Refresh


def show_evaluation(folder: Path, metrics: Metrics, roc: ClassificationMetrics, report: HTML) -> None:
    evaluation = Evaluation.read(folder)
    for model in evaluation.models:
        _log_numbers(metrics, model.model_dump(), prefix=f"{model.name} ")
    for false_positive_rate, true_positive_rate, threshold in evaluation.roc:
        roc.log_roc_data_point(false_positive_rate, true_positive_rate, threshold)
    shutil.copyfile(folder / "report.html", report.path)


def show_judgement(folder: Path, metrics: Metrics) -> None:
    for probed in EncoderEvaluation.read(folder).probes:
        _log_numbers(metrics, {"probe_auc": probed.auc, **probed.families}, prefix=f"{probed.name} ")


def show_registration(folder: Path, task: str, page: Markdown) -> None:
    record = Registration.read(folder)
    registration = record.scorers[task]
    run = f"MLflow run {registration.run_id}"
    url = registration.run_url
    if url and (public := os.environ.get("UGL_MLFLOW_UI_URL")):  # A browser cannot reach the cluster's own names.
        url = f"{public.rstrip('/')}/#{url.partition('#')[2]}"
    link = f"[{run}]({url})" if url else run
    text = f"Registered as version {registration.version} of `{Model(task).name}`, on encoder {record.encoder_version}"
    Path(page.path).write_text(f"{text}, from {link}.\n", encoding="utf-8")


def show_refresh(folder: Path, metrics: Metrics) -> None:
    _log_numbers(metrics, Refresh.read(folder).model_dump())


def _log_numbers(metrics: Metrics, fields: dict[str, object], prefix: str = "") -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            _log_numbers(metrics, value, f"{prefix}{name} ")
        elif isinstance(value, int | float):
            metrics.log_metric(prefix + name, value)
