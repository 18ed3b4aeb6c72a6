"""What `ugl status` reports."""

from datetime import datetime

from pydantic import BaseModel


class VersionStatus(BaseModel):
    version: int
    registered: datetime
    auc: float | None
    """A scorer's test AUC, or an encoder's probe AUC, when it was registered."""
    gini: float | None = None
    """The test Gini of a scorer of amounts."""
    encoder_version: int | None = None
    """The encoder that a scorer stands on."""


class ModelStatus(BaseModel):
    model: str
    champion: int | None
    since: datetime | None
    versions: list[VersionStatus]

    @property
    def served(self) -> VersionStatus | None:
        return next((each for each in self.versions if each.version == self.champion), None)


class FeatureStatus(BaseModel):
    encoder_version: int
    as_of: datetime
    users: int


class Status(BaseModel):
    encoder: ModelStatus
    tasks: dict[str, ModelStatus]
    features: FeatureStatus | None
    """What Feast serves."""
