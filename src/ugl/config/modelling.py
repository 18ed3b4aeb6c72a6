"""Settings of tokens, encoders and scorers."""

from pydantic import PositiveFloat

from ugl.config.base import Settings


class LifecycleConfig(Settings):
    merge_gap_days: PositiveFloat = 7
    lost_after_days: PositiveFloat = 7
    silence_after_days: PositiveFloat = 7
