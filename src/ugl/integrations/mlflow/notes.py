"""What a person reads on a version and its run: its figures, and when and why it was served or withdrawn."""

import re
from datetime import UTC, datetime

from ugl.integrations.mlflow.registry import Registry
from ugl.schema.evaluation import Evaluation
from ugl.schema.models import Model

STATUS_TAG = "ugl.status"
RUN_NOTE = "mlflow.note.content"
MAX_LENGTH = 5_000


def as_markdown(text: str) -> str:
    """Names from the log must not become links or images."""
    return re.sub(r"([\[\]<>`*])", r"\\\1", text)


def description(model: Model, evaluation: Evaluation) -> str:
    if model.task is None and (encoder := evaluation.encoder):
        decision, *findings = encoder.sentences
        return as_markdown(f"{encoder.candidate}. {' '.join(findings)}\n\nWhen it was trained: {decision}")
    scorer = evaluation.scorer
    figures = scorer.figures(is_amount=scorer.valid_gini is not None)
    listed = ", ".join(f"{name} {value:.4f}" for name, value in figures.items() if value is not None)
    return as_markdown(
        f"Figures: {listed}. {evaluation.calibration}\n\nWhen it was trained: {evaluation.decision.sentence}"
    )


def record_move(registry: Registry, model: Model, old: int | None, new: int, cause: str) -> None:
    """The latest comes first, above what was there."""
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    changes = {new: ("served", f"served by {cause}" + (f", in place of version {old}" if old else ""))}
    if old:
        changes[old] = ("withdrawn", f"withdrawn by {cause}, for version {new}")
    client = registry.store.client
    with registry.store.failures_explained():
        for number, (status, what) in changes.items():
            line = f"**{now}: version {number} of {model.name} was {what}.**\n\n"
            version = client.get_model_version(model.name, str(number))
            client.update_model_version(model.name, str(number), _on_top(line, version.description or ""))
            client.set_model_version_tag(model.name, str(number), STATUS_TAG, status)
            run = client.get_run(str(version.run_id))
            if run.info.lifecycle_stage == "active":
                client.set_tag(run.info.run_id, RUN_NOTE, _on_top(line, run.data.tags.get(RUN_NOTE, "")))


def _on_top(line: str, text: str) -> str:
    """Where room runs out, the oldest moves go, and the figures stay."""
    paragraphs = (line + text).split("\n\n")
    while len("\n\n".join(paragraphs)) > MAX_LENGTH and (
        moves := [each for each in paragraphs[1:] if each.startswith("**")]
    ):
        paragraphs.remove(moves[-1])
    return "\n\n".join(paragraphs)[:MAX_LENGTH]
