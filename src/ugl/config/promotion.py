"""Settings of the comparison with the champion."""

from pydantic import Field

from ugl.config.base import Settings


class PromotionConfig(Settings):
    margin: float = Field(default=0.005, ge=0, le=1)
    """The loss of AUC against the champion that the interval must rule out."""
    encoder_gain: float = Field(default=0.002, ge=0, le=1)
    """The least gain in probe AUC for which consumers are asked to move to a new vector space."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The level of every interval, in the decision and in the report."""
    resamples: int = Field(default=1000, ge=100, le=10_000)
    """Draws of the bootstrap over users."""
