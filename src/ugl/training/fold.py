"""What one round of fitting may see."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.data.extras import Extra, find_extras, joined
from ugl.data.log import EventLog, micros, positions
from ugl.evaluation.metrics import auc
from ugl.lifecycle.features import Examples, Features, FeatureSpec
from ugl.schema.results import ModelResult
from ugl.schema.tables import SPLITS

TRAIN, VALID, TEST = range(3)
SCORES = "scores.parquet"


def split_codes(labels: pa.Table) -> np.ndarray:
    return positions(labels["split"], pa.array(SPLITS))


def probability(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.astype(np.float64).clip(-30, 30)))


def stored_logits(folder: Path) -> np.ndarray:
    scores = pq.ParquetFile(folder / SCORES).read()["score"].to_numpy()
    return np.log(scores / (1 - scores))


class Fold:
    """Choices are made on models fitted before the validation rows; the `final` ones stop before the test rows."""

    def __init__(self, data: Dataset, config: Config, checkpoints: Path | None = None, final: bool = False) -> None:
        self.data, self.config, self.final = data, config, final
        self.checkpoints = checkpoints and checkpoints / ("final" if final else "choice")
        self.cutoff = micros(data.manifest.test_start if final else data.manifest.valid_start)
        self.split = split_codes(data.labels)
        self.fitted, self.valid = self.split <= (VALID if final else TRAIN), self.split == VALID
        # Fitting never needs a test label, so it never gets one.
        self.y = np.where(self.split == TEST, 0, data.labels["label"].to_numpy())

    @cached_property
    def log(self) -> EventLog:
        return EventLog.of(self.data.events, self.data.labels)

    @cached_property
    def past(self) -> EventLog:
        return self.log.before(self.cutoff)

    @cached_property
    def _extras(self) -> tuple[list[Extra], list[Extra]]:
        train = self.split == TRAIN
        return find_extras(joined(self.data.labels.filter(train), self.data.items, self.data.users), self.y[train])

    @property
    def notes(self) -> list[str]:
        return [
            f"The column {extra.name!r} of the {extra.table} gives the label away, so it is not used. "
            "Was it recorded after the outcome?"
            for extra in self._extras[1]
        ]

    @cached_property
    def features(self) -> Features:
        spec = FeatureSpec.fit(self.past, self.cutoff, self.data.items, self._extras[0])
        return Features(spec, self.log, self.data.items)

    @cached_property
    def examples(self) -> Examples:
        labels = self.data.labels
        return self.features(self.log.rows(labels), joined(labels, self.data.items, self.data.users))

    def valid_auc(self, logits: np.ndarray) -> float:
        """`logits` are those of the validation rows."""
        value = auc(self.y[self.valid], logits)
        return 0.5 if value is None else value

    def held_out(self, values: np.ndarray) -> np.ndarray:
        """Values of the rows that are not fitted on, in their places among all rows."""
        spread = np.full(len(self.y), np.nan)
        spread[~self.fitted] = values
        return spread

    def report(self, out: Path, result: ModelResult, logits: np.ndarray, **more: np.ndarray) -> None:
        """Write a model's result and scores. The logits are aligned with the labels."""
        result.model_copy(update={"valid_auc": self.valid_auc(logits[self.valid])}).write(out)
        columns = {name: probability(values) for name, values in {"score": logits, **more}.items()}
        pq.write_table(pa.table(columns), out / SCORES)
