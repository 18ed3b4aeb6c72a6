"""Settings of tokens, encoders and scorers."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from ugl.config.base import Settings

Days = Annotated[float, Field(gt=0, le=36_500)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Member = Literal["encoder", "adfm", "trees", "forecast", "linear"]


class LostAfter(Settings):
    action: str
    item_id: str | None = None
    days: Days


class LifecycleConfig(Settings):
    merge_gap_days: Days = 7
    lost_after_days: Days = 7
    silence_after_days: Days = 7
    lost_after: tuple[LostAfter, ...] = ()
    """Exceptions to `lost_after_days`; one that names an item beats one that does not."""


class EncoderConfig(Settings):
    width: PositiveInt = 64
    layers: PositiveInt = 1
    heads: PositiveInt = 2
    dropout: Rate = 0.0
    max_tokens: PositiveInt = 32
    max_items: PositiveInt = 5_000
    tokens: Literal["events", "runs", "lifecycle"] = "lifecycle"

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class PretrainConfig(Settings):
    steps: PositiveInt = 300
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.004
    mask_rate: Annotated[float, Field(ge=0.05, le=0.4)] = 0.2
    mask_alpha: NonNegativeFloat = 0.5
    behaviours: PositiveInt = 200
    windows: PositiveInt = 4
    min_window_days: Days = 1
    max_window_days: Days = 30

    @model_validator(mode="after")
    def _windows_in_order(self) -> Self:
        if self.min_window_days > self.max_window_days:
            raise ValueError("min_window_days must not exceed max_window_days")
        return self


class SummaryConfig(Settings):
    width: PositiveInt = 128
    dropout: Rate = 0.55
    rows: PositiveInt = 40_000
    steps: PositiveInt = 800
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.004


class SupervisedConfig(Settings):
    """Training stops at `steps` or `epochs`, whichever comes first."""

    steps: PositiveInt = 300
    epochs: PositiveFloat = 3
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.003


class FinetuneConfig(SupervisedConfig):
    frozen: bool = False
    counts: bool = True


class AdfmConfig(SupervisedConfig):
    steps: PositiveInt = 240
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 16
    keep: PositiveInt = 20
    max_groups: PositiveInt = 500
    short_events: PositiveInt = 100
    short_days: Days = 3
    aggregate: bool = True
    selection: Literal["learned", "latest", "random", "none"] = "learned"
    adversary: NonNegativeFloat = 1
    counts: bool = True


class TreesConfig(Settings):
    max_rounds: PositiveInt = 600
    learning_rate: PositiveFloat = 0.05
    forecast_rows: PositiveInt = 150_000


class ScorerConfig(Settings):
    members: Annotated[tuple[Member, ...], Field(min_length=1)] = ("encoder", "adfm", "trees", "forecast", "linear")
