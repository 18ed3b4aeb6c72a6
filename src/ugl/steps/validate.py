"""Stop the run, before anything is trained, if the data cannot be trusted."""

import shutil
from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.integrations.validation.checks import check_dataset
from ugl.integrations.validation.page import PAGE, describe_failures, write_report
from ugl.schema.results import Origin
from ugl.schema.validation import RefusedError


def validate(data: Dataset, config: Config, out: Path) -> None:
    validation = check_dataset(data, config.validation)
    origin = Origin.read(data.folder)
    validation.notes = origin.notes + data.manifest.notes + validation.notes
    validation.files = origin.sources
    out.mkdir(parents=True, exist_ok=True)
    (out / data.set_aside_path.name).unlink(missing_ok=True)
    if data.set_aside_path.exists():
        shutil.copy(data.set_aside_path, out)
        validation.notes.append(f"The rows set aside are in {data.set_aside_path.name}, beside {PAGE}.")
    write_report(validation, out)
    if not validation.passed:
        lead = [note for note in validation.notes if note.startswith("Set aside")]
        lines = ["The data failed validation.", *lead, describe_failures(validation), f"Report: {out / PAGE}"]
        raise RefusedError("\n".join(lines), validation)
