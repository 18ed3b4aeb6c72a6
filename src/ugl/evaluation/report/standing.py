"""A report is written before its scorer has a version, so that line is filled in afterwards."""

import re
from html import escape
from pathlib import Path

from ugl.schema.evaluation import Registration
from ugl.schema.models import Model

REPORT = "report.html"


def copy_report(evaluation: Path, registration: Registration, task: str, target: Path) -> Path:
    scorer = registration.scorers[task]
    line = (
        f"Version {scorer.version} of {Model(task).name}, on encoder version {registration.encoder_version} "
        f"· MLflow run {scorer.run_id}"
    )
    page = (evaluation / REPORT).read_text(encoding="utf-8")
    target.write_text(re.sub(r'(?<=<b id="version">)[^<]*', escape(line), page, count=1), encoding="utf-8")
    return target
