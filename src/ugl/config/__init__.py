"""The experiment's config."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveFloat, StringConstraints, model_validator

from ugl.config.base import Settings
from ugl.config.inputs import InputConfig, NamedTask, SampleConfig, TaskConfig, ValidationConfig
from ugl.config.modelling import (
    AdfmConfig,
    EncoderConfig,
    FinetuneConfig,
    LifecycleConfig,
    PretrainConfig,
    ScorerConfig,
    SummaryConfig,
    TreesConfig,
)
from ugl.config.objectives import OBJECTIVES, TERMS
from ugl.config.promotion import PromotionConfig
from ugl.config.serving import ServingConfig
from ugl.runtime.spelling import suggestion
from ugl.schema.errors import InputError
from ugl.schema.models import DEFAULT_TASK, check_task_name

ObjectiveName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+_-]{0,39}$")]
TaskName = Annotated[str, AfterValidator(check_task_name)]
MAX_TASKS = 20
# What an encoder was built with, and is used with wherever it goes.
ENCODER_SECTIONS = ("objectives", "lifecycle", "encoder", "pretrain", "summary")


class Config(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    candidates: Annotated[tuple[str, ...], Field(min_length=1)] = ("history-summary", "scratch")
    objectives: dict[ObjectiveName, dict[str, PositiveFloat]] = Field(default_factory=dict)
    """Objectives of one's own: term weights by built-in name or `module:attribute`."""
    input: InputConfig = InputConfig()
    task: TaskConfig = TaskConfig()
    tasks: dict[TaskName, NamedTask] = Field(default_factory=dict, max_length=MAX_TASKS)
    """More tasks by name, each with a scorer of its own on the one encoder."""
    sample: SampleConfig = SampleConfig()
    validation: ValidationConfig = ValidationConfig()
    lifecycle: LifecycleConfig = LifecycleConfig()
    encoder: EncoderConfig = EncoderConfig()
    pretrain: PretrainConfig = PretrainConfig()
    summary: SummaryConfig = SummaryConfig()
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

    def task_names(self, main: str | None = None, has_labels: bool = False) -> list[str]:
        """The tasks of a run, the main one first. `main` is `--task`, and `has_labels` tells of `--labels`."""
        if main is not None:
            check_task_name(main)
        describes_task = bool(self.input.labels or self.task.model_fields_set - {"side_tasks"})
        needs_name = has_labels or describes_task or not self.tasks
        if main is None:
            main = DEFAULT_TASK if needs_name or DEFAULT_TASK in self.tasks else next(iter(self.tasks))
        if main in self.tasks and describes_task:
            raise InputError(
                f"The task {main!r} is in `tasks`, and also described by `task` or `input.labels`. "
                "Move those settings into its entry, or give them another name with --task."
            )
        if main not in self.tasks and not needs_name:
            raise InputError(f"The config has no task {main!r}. {suggestion(main, self.tasks)}")
        return list(dict.fromkeys([main, *self.tasks]))

    def for_task(self, name: str) -> Self:
        """As if the task were the only one."""
        if name not in self.tasks:
            return self.model_copy(update={"tasks": {}})
        named = self.tasks[name]
        task = TaskConfig(**named.model_dump(exclude={"labels"}, exclude_unset=True), side_tasks=self.task.side_tasks)
        reading = self.input.model_copy(update={"labels": named.labels})
        return self.model_copy(update={"task": task, "input": reading, "tasks": {}})

    def on_encoder(self, trained: Config) -> Self:
        """With the settings of an encoder that was trained with another config."""
        sections = {name: getattr(trained, name) for name in (*ENCODER_SECTIONS, "candidates")}
        return self.model_copy(update=sections)

    @model_validator(mode="before")
    @classmethod
    def _one_width(cls, given: Any) -> Any:
        """Who sets `encoder.width` gets vectors of that width, whichever candidate wins."""
        match given:
            case {"encoder": {"width": int(width)}} if width > 0 and isinstance(given.get("summary", {}), dict):
                return given | {"summary": {"width": width} | given.get("summary", {})}
        return given

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if taken := self.objectives.keys() & {*OBJECTIVES, "trees", "forecast", "linear", "adfm", "scorer"}:
            raise ValueError(f"the name {min(taken)!r} is taken; give your objective another")
        if len(set(self.candidates)) < len(self.candidates):
            raise ValueError("a candidate is listed twice")
        for candidate in self.candidates:
            for term in self.terms(candidate):
                if term not in TERMS and ":" not in term:
                    raise InputError(f"There is no loss term {term!r}. {suggestion(term, TERMS)}")
        return self
