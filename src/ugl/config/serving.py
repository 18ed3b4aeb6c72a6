"""Settings of what Feast serves."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat

from ugl.config.base import Settings


class ServingConfig(Settings):
    owner: str = "ugl"
    """Whom consumers should ask, as Feast's registry shows it."""
    stale_after_days: Annotated[PositiveFloat, Field(ge=0.001, le=36_500)] = 7
    """Older values are `stale` in a look-up and are not joined to history rows."""
    keep_versions: Annotated[int, Field(ge=1)] = 3
    """How many of the latest champions stay online under their pinned names, the present one included."""
    grace_minutes: NonNegativeFloat = 15
    """How long replaced values stay for readers with a cached registry. Feast caches it for 10 minutes by default."""
    min_user_share: Annotated[float, Field(ge=0, le=1)] = 0.95
    """The share of the served users that a log must still have, with their history. 0 accepts any log."""
    retention_days: Annotated[PositiveFloat, Field(le=36_500)] | None = None
    """Events older than this may be missing from a log."""

    def over(self, trained: Self) -> Self:
        """With the settings of training for all that this one leaves unset."""
        return trained.model_copy(update=self.model_dump(exclude_unset=True))
