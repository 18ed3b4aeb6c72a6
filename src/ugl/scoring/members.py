"""What the scorer asks of its members, and how a fitted one passes from stage to stage."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.schema.results import ModelResult
from ugl.scoring.training_set import TrainingSet

if TYPE_CHECKING:  # it loads torch, which the trees do not need
    from ugl.scoring.encoded import Encoded

SCORES = "scores.parquet"
OLDEST_WEIGHT = 0.3


def recency_weights(ts: np.ndarray) -> np.ndarray:
    """Behaviour drifts, so the latest rows count for more."""
    weights = OLDEST_WEIGHT ** ((ts.max() - ts) / max(np.ptp(ts), 1))
    return weights / weights.mean()


class Member(Protocol):
    def logits(self, encoded: Encoded) -> np.ndarray: ...

    def contributions(self, encoded: Encoded) -> np.ndarray:
        """[rows, categories and then numbers]: what each feature adds to the logit, against a usual row."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Fitted:
    """A model's folder. Its scores are aligned with the labels, and none is of a row that it was fitted on."""

    folder: Path

    @classmethod
    def within(cls, *folders: Path | None) -> list[Self]:
        return [
            cls(path.parent)
            for folder in folders
            if folder
            for path in sorted(folder.glob(f"*/{ModelResult.file_name}"))
        ]

    @property
    def result(self) -> ModelResult:
        return ModelResult.read(self.folder)

    @property
    def bundle_files(self) -> Path:
        return self.folder / "bundle"

    @property
    def has_scores(self) -> bool:
        return (self.folder / SCORES).exists()

    @property
    def scores(self) -> np.ndarray:
        return pq.ParquetFile(self.folder / SCORES).read()["score"].to_numpy()

    @property
    def logits(self) -> np.ndarray:
        return pq.ParquetFile(self.folder / SCORES).read()["logit"].to_numpy()

    def write(
        self, rows: TrainingSet, result: ModelResult, valid: np.ndarray, test: np.ndarray, member: Member | None = None
    ) -> None:
        """`valid` are the logits of the first fit, and `test` those of the refit, which is the `member`."""
        logits = np.full(len(rows.y), np.nan)
        logits[rows.valid] = valid
        logits[rows.test] = test
        quality = {f"valid_{rows.target.metric}": rows.target.quality(rows.y[rows.valid], valid)}
        result.model_copy(update=quality | {"finished": datetime.now(UTC)}).write(self.folder)
        pq.write_table(pa.table({"score": rows.target.mean(logits), "logit": logits}), self.folder / SCORES)
        if member:
            self.bundle_files.mkdir(exist_ok=True)
            member.save(self.bundle_files)
