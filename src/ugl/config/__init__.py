"""The experiment's config."""

from ugl.config.base import Settings
from ugl.config.inputs import InputConfig, TaskConfig, ValidationConfig
from ugl.config.modelling import LifecycleConfig
from ugl.config.promotion import PromotionConfig
from ugl.config.serving import ServingConfig


class Config(Settings):
    seed: int = 0
    candidates: tuple[str, ...] = ("ugl", "msdp", "ugl+msdp", "scratch")
    input: InputConfig = InputConfig()
    task: TaskConfig = TaskConfig()
    validation: ValidationConfig = ValidationConfig()
    lifecycle: LifecycleConfig = LifecycleConfig()
    promotion: PromotionConfig = PromotionConfig()
    serving: ServingConfig = ServingConfig()
