"""The stages' records, in the forms that the Kubeflow UI draws."""

import os
import re
import shutil
from pathlib import Path

from kfp.dsl import HTML, ClassificationMetrics, Markdown, Metrics

from ugl.schema.evaluation import EncoderEvaluation, Evaluation, Registration
from ugl.schema.models import Model
from ugl.schema.serving import Publication, Refresh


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


def show_publication(folder: Path, registration: Path, page: Markdown) -> None:
    record = Registration.read(registration)
    models = {f"Task {task}": scorer for task, scorer in record.scorers.items()} | {"Encoder": record.encoder}
    sections = {f"{title}, version {new.version}": [new.decision.sentence] for title, new in models.items() if new}
    _write_sections(page, sections | {"What is served": [Publication.read(folder).sentence]})


def show_refresh(folder: Path, metrics: Metrics, page: Markdown) -> None:
    refresh = Refresh.read(folder)
    _log_numbers(metrics, refresh.model_dump())
    sections = {
        "What is served": [refresh.sentence],
        "Drift": refresh.drift.warnings or ["No warning."],
        "Quality since training": [quality.sentence for quality in refresh.quality],
    }
    _write_sections(page, sections)


def _write_sections(page: Markdown, sections: dict[str, list[str]]) -> None:
    blocks = []
    for title, paragraphs in sections.items():
        if any(paragraphs):
            blocks += [f"### {_as_text(title)}", *map(_as_text, paragraphs)]
    Path(page.path).write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def _as_text(sentence: str) -> str:
    """A sentence may quote the log, which must not become a link or a tag."""
    return re.sub(r"[\\`*_\[\]<>&~|#:]", r"\\\g<0>", " ".join(sentence.split()))


def _log_numbers(metrics: Metrics, fields: dict[str, object], prefix: str = "") -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            _log_numbers(metrics, value, f"{prefix}{name} ")
        elif isinstance(value, int | float):
            metrics.log_metric(prefix + name, value)
