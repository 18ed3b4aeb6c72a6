"""What a publish and a refresh report."""

from datetime import datetime

from pydantic import BaseModel, Field

from ugl.schema.evaluation import Interval
from ugl.schema.results import Record

CLEAR_FALL = 0.02


class Publication(Record):
    """`encoder_version` and `users` describe what is served afterwards, promoted or not."""

    file_name = "publication.json"

    promoted: bool
    encoder_version: int | None
    # None when only scorers were concerned, so that Feast was not asked.
    users: int | None
    # Each task's champion.
    tasks: dict[str, int] = Field(default_factory=dict)
    sentence: str


class Drift(BaseModel):
    """A log beside the one that the champion was trained on."""

    volume_ratio: float
    unknown_item_share: float
    # The share of users who would have to change stage for the two mixes to agree.
    stage_shift: float
    stage_mix: dict[str, float]
    training_stage_mix: dict[str, float]
    warnings: list[str]


class Quality(BaseModel):
    """A champion on outcomes since its cutoff, beside its figure at training."""

    task: str | None
    """None for the encoder."""
    version: int
    metric: str
    at_training: float | None
    now: Interval | None = None
    rows: int = 0
    total_ratio: float | None = None
    """The sum of the scores over that of the labels."""
    reason: str | None = None
    """Why it could not be measured."""

    @property
    def sentence(self) -> str:
        what = f"The task {self.task}" if self.task else "The encoder"
        if self.now is None:
            return f"{what}, version {self.version}, is not measured: {self.reason}"
        then = "" if self.at_training is None else f", against {self.at_training:.4f} at training"
        level = "" if self.total_ratio is None else f" Its scores add up to {self.total_ratio:.2f} times the outcomes."
        fall = " It has clearly fallen: train again." if self.now.high < (self.at_training or 0) - CLEAR_FALL else ""
        return f"{what}, version {self.version}: {self.metric} {self.now:.4f} on {self.rows:,} rows{then}.{level}{fall}"


class Refresh(Record):
    """`served` is false for a backfill, which goes to the history alone."""

    file_name = "refresh.json"

    as_of: datetime
    encoder_version: int
    users: int
    served: bool
    drift: Drift
    # How many users have a new score, by task.
    scored: dict[str, int] = Field(default_factory=dict)
    quality: list[Quality] = Field(default_factory=list)
    sentence: str
