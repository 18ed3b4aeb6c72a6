"""The experiment's config."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, StringConstraints, model_validator

from ugl.config.base import Settings
from ugl.config.inputs import InputConfig, SampleConfig, TaskConfig, ValidationConfig
from ugl.config.modelling import (
    AdfmConfig,
    EncoderConfig,
    FinetuneConfig,
    LifecycleConfig,
    PretrainConfig,
    ScorerConfig,
    TreesConfig,
)
from ugl.config.objectives import OBJECTIVES, TERMS
from ugl.config.promotion import PromotionConfig
from ugl.config.serving import ServingConfig
from ugl.runtime.spelling import suggestion
from ugl.schema.errors import InputError

ObjectiveName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+_-]{0,39}$")]


class Config(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    candidates: Annotated[tuple[str, ...], Field(min_length=1)] = ("ugl", "msdp", "ugl+msdp", "scratch")
    objectives: dict[ObjectiveName, dict[str, PositiveFloat]] = Field(default_factory=dict)
    """Objectives of one's own: term weights by built-in name or `module:attribute`."""
    input: InputConfig = InputConfig()
    task: TaskConfig = TaskConfig()
    sample: SampleConfig = SampleConfig()
    validation: ValidationConfig = ValidationConfig()
    lifecycle: LifecycleConfig = LifecycleConfig()
    encoder: EncoderConfig = EncoderConfig()
    pretrain: PretrainConfig = PretrainConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    adfm: AdfmConfig = AdfmConfig()
    trees: TreesConfig = TreesConfig()
    scorer: ScorerConfig = ScorerConfig()
    promotion: PromotionConfig = PromotionConfig()
    serving: ServingConfig = ServingConfig()

    def terms(self, candidate: str) -> dict[str, float]:
        known = OBJECTIVES | self.objectives
        if candidate not in known:
            raise InputError(f"There is no candidate {candidate!r}. {suggestion(candidate, known)}")
        return known[candidate]

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if taken := self.objectives.keys() & {*OBJECTIVES, "trees", "forecast", "adfm", "scorer"}:
            raise ValueError(f"the name {min(taken)!r} is taken; give your objective another")
        if len(set(self.candidates)) < len(self.candidates):
            raise ValueError("a candidate is listed twice")
        for candidate in self.candidates:
            for term in self.terms(candidate):
                if term not in TERMS and ":" not in term:
                    raise InputError(f"There is no loss term {term!r}. {suggestion(term, TERMS)}")
        return self
