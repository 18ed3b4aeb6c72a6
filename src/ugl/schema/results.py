"""What the stages tell each other, as JSON beside their files."""

from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, Field

from ugl.schema.resolution import Resolution

# How the name of a task on the simulator's log begins.
SIMULATED = "simulated"


class Record(BaseModel):
    file_name: ClassVar[str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / cls.file_name).read_bytes())

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.file_name).write_text(self.model_dump_json(indent=1), encoding="utf-8")


class Task(BaseModel):
    """What the labels mean. Two scorers can be compared only when their tasks are equal."""

    name: str
    kind: Literal["labels", "churn", "conversion", "category", "sampled_clicks", "amount"]
    has_item: bool
    horizon_days: float | None = None
    is_amount: bool = False

    @property
    def metric(self) -> str:
        return "Gini" if self.is_amount else "AUC"

    @property
    def simulated(self) -> bool:
        return self.name.startswith(SIMULATED)


class TaskSplit(BaseModel):
    """A named task of a dataset."""

    name: str
    definition: Task
    valid_start: datetime
    test_start: datetime
    counts: dict[str, int] = {}


class EncoderReference(BaseModel):
    """The registered encoder that a run stands on."""

    version: int
    sha256: str
    cutoff: datetime
    properties: list[str] = []


class Manifest(Record):
    """An ingested dataset."""

    file_name = "manifest.json"

    fingerprint: str
    as_of: datetime
    last_second: datetime | None = None
    """The first whole second after the last event."""
    resolution: Resolution | None = None
    tasks: list[TaskSplit]
    """The main one first."""
    encoder: EncoderReference | None = None
    """None when the run pretrains its own."""
    side_tasks: list[Task] = []
    population_share: float = 1
    """The share of users whose events are pretrained on, and counted in popularity."""
    counts: dict[str, int] = {}
    notes: list[str] = []
    missing: str | None = None
    """What is served and this log lacks. Nothing that is trained on it is promoted."""

    @property
    def valid_start(self) -> datetime:
        """Candidates are pretrained up to here, so that none has seen any task's validation rows."""
        return min(task.valid_start for task in self.tasks)

    @property
    def test_start(self) -> datetime:
        """The cutoff of the run's encoder."""
        return min(task.test_start for task in self.tasks)


class Origin(Record):
    """Apart from the manifest, since work is reused whatever the files are called."""

    file_name = "origin.json"

    started: datetime
    sources: dict[str, list[str]]
    """By table, without credentials."""
    notes: list[str] = []
    """How the events were read."""


class ModelResult(Record):
    """One fitted model. Its folder also holds `scores.parquet`, unless it failed or does not apply."""

    file_name = "result.json"

    name: str
    role: Literal["encoder", "baseline", "downstream", "scorer", "ablation"]
    valid_auc: float | None = None
    valid_gini: float | None = None
    failure: str | None = None
    curves: dict[str, list[tuple[int, float]]] = {}
    # A candidate's, frozen, on the validation period.
    probe_auc: float | None = None
    effective_rank: float | None = None
    side_task_auc: dict[str, float] = {}
    # What validation chose (steps, rounds, leaves), for the refit.
    chosen: dict[str, float] = {}
    notes: list[str] = []
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    finished: datetime | None = None
    # The scorer's alone.
    winner: str | None = None
    weights: dict[str, float] = {}
    # Each reason's share of all that moves the scores.
    drivers: dict[str, float] = {}


class Results(Record):
    """Several models' results: a tournament's candidates, or all that a report shows."""

    file_name = "models.json"

    models: list[ModelResult]
