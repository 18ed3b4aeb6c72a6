"""What the evaluate and register stages conclude."""

from typing import Literal

from pydantic import BaseModel

from ugl.schema.results import Record

SCORER = "scorer"
WITHOUT_PRETRAINING = "scorer without pretraining"
SCRATCH = "scratch"
TREES = "trees"

Outcome = Literal[
    "first",
    "win",
    "tie",
    "loss",
    "inconclusive",
    "chance",
    "other_task",
    "no_unseen_rows",
    "unusable_champion",
    "replaces_simulated",
    "simulated",
]


class Interval(BaseModel):
    """An AUC, or a difference of two, with its bootstrap interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} (interval {self.low:{spec}} to {self.high:{spec}})"


class ModelMetrics(BaseModel):
    name: str
    role: Literal["encoder", "baseline", "downstream", "scorer", "ablation"]
    valid_auc: float | None = None
    test_auc: float | None = None
    test_user_auc: float | None = None
    test_log_loss: float | None = None
    test_interval: Interval | None = None
    failure: str | None = None


class Comparison(BaseModel):
    """The test AUC of `model` less that of `against`."""

    question: str
    model: str
    against: str
    difference: Interval
    sentence: str


class Decision(BaseModel):
    outcome: Outcome
    promote: bool
    sentence: str
    champion: int | None = None
    # The scorer's AUC less the champion's, where the two were compared.
    difference: Interval | None = None


class Evaluation(Record):
    """Its folder also holds `report.html`."""

    file_name = "evaluation.json"

    winner: str
    # The scorer comes first.
    models: list[ModelMetrics]
    comparisons: list[Comparison]
    decision: Decision
    # The scorer's on the test rows: (false positive rate, true positive rate, threshold), all finite.
    roc: list[tuple[float, float, float]]
    # What a reader must know before trusting the figures.
    caveats: list[str]

    @property
    def scorer(self) -> ModelMetrics:
        return self.models[0]

    @property
    def sentences(self) -> list[str]:
        return [self.decision.sentence, *(comparison.sentence for comparison in self.comparisons), *self.caveats]


class Registration(Record):
    file_name = "registration.json"

    run_id: str
    # None unless MLflow is a server.
    run_url: str | None
    version: int
    promote: bool
    # The champion at the time of the decision.
    decided_against: int | None
