"""Builds a task's feature matrix."""

import logging
from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.scoring.training_set import TrainingSet

log = logging.getLogger(__name__)


def examples(data: Dataset, config: Config, out: Path) -> None:
    rows = TrainingSet(data, out)
    rows.build(config)
    for note in rows.notes:
        log.info(note)
