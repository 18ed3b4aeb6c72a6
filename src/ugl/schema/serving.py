"""What a publish and a refresh report."""

from datetime import datetime

from pydantic import BaseModel, Field

from ugl.schema.results import Record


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


class Refresh(Record):
    """`served` is false for a backfill, which goes to the history alone."""

    file_name = "refresh.json"

    as_of: datetime
    encoder_version: int
    users: int
    served: bool
    drift: Drift
    sentence: str
