"""What the evaluate and register stages conclude."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from ugl.schema.results import Record

SCORER = "scorer"
UNTRAINED_ADFM = "adfm without pretraining"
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
    "partial_log",
    # Of an encoder alone.
    "untrained",
    "collapsed",
    "same",
    "no_gain",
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
    probe_auc: float | None = None
    test_auc: float | None = None
    test_user_auc: float | None = None
    test_log_loss: float | None = None
    test_interval: Interval | None = None
    test_user_interval: Interval | None = None
    test_mean_score: float | None = None
    # Of an amount, in place of the AUCs and the log loss. `test_interval` is then the Gini's.
    valid_gini: float | None = None
    test_gini: float | None = None
    test_total_ratio: float | None = None
    failure: str | None = None

    def figures(self, is_amount: bool) -> dict[str, float | None]:
        if is_amount:
            return {
                "valid Gini": self.valid_gini,
                "test Gini": self.test_gini,
                "predicted / true total": self.test_total_ratio,
            }
        return {
            "valid AUC": self.valid_auc,
            "test AUC": self.test_auc,
            "per-user AUC": self.test_user_auc,
            "log loss": self.test_log_loss,
        }

    @property
    def is_fitted(self) -> bool:
        return self.valid_auc is not None or self.valid_gini is not None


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
    # The new model's AUC less the champion's, where the two were compared.
    difference: Interval | None = None

    @classmethod
    def of(cls, outcome: Outcome, promote: bool, subject: str, reason: str, champion: Any) -> Self:
        """`champion` is None, or has a `version` and a `difference`."""
        verdict = f"{subject} {'promoted' if promote else 'not promoted'}".strip().capitalize()
        met = {"champion": champion.version, "difference": champion.difference} if champion else {}
        return cls(outcome=outcome, promote=promote, sentence=f"{verdict}: {reason}", **met)


class ProbeMetrics(BaseModel):
    """Frozen vectors' mean AUC, and that of each family of probes."""

    name: str
    auc: float
    families: dict[str, float]
    # The encoder's mean AUC less this one's. None in the encoder's own row.
    gain: Interval | None = None


class EncoderEvaluation(Record):
    file_name = "encoder.json"

    candidate: str
    cutoff: datetime
    effective_rank: float | None
    # The encoder comes first, then its controls. Empty when the log after the cutoff is too short.
    probes: list[ProbeMetrics]
    decision: Decision

    @property
    def sentences(self) -> list[str]:
        if not self.probes:
            return [
                self.decision.sentence,
                "The log after the encoder's cutoff is too short for probes, so it is unmeasured.",
            ]
        own, *controls = self.probes
        rivals = ", ".join(f"{control.auc:.4f} for {control.name}" for control in controls)
        losses = [
            f"On this log, {control.name} would serve other teams clearly better."
            for control in controls
            if control.gain and control.gain.high < 0
        ]
        figures = f"Its frozen vectors have a probe AUC of {own.auc:.4f}, against {rivals}."
        return [self.decision.sentence, figures, *losses]


class TopItemsEvaluation(Record):
    """NDCG@10 on the log's last window, of any item and of new ones. None where no user had such an item."""

    file_name = "top-items.json"

    start: datetime
    users: int
    any: float | None
    new: float | None
    bestsellers_any: float | None
    bestsellers_new: float | None

    @property
    def sentence(self) -> str:
        if self.any is None:
            return "Too few users came back in the log's last window to measure the top items."
        new = "" if self.new is None else f", and of new items {self.new:.4f} against {self.bestsellers_new:.4f}"
        return f"Top items have an NDCG@10 of {self.any:.4f} against the bestsellers' {self.bestsellers_any:.4f}{new}."


class Evaluation(Record):
    """Its folder also holds `report.html`."""

    file_name = "evaluation.json"

    task: str
    winner: str
    # None when the run stood on a registered encoder.
    encoder: EncoderEvaluation | None = None
    # The scorer comes first.
    models: list[ModelMetrics]
    comparisons: list[Comparison]
    decision: Decision
    # The scorer's on the test rows: (false positive rate, true positive rate, threshold), all finite.
    roc: list[tuple[float, float, float]]
    calibration: str = ""
    # The scorer's mean score and the mean label, in each tenth of the test rows by score.
    deciles: list[tuple[float, float]] = Field(default_factory=list)
    top_items: TopItemsEvaluation | None = None
    # What a reader must know before trusting the figures.
    caveats: list[str]

    @property
    def scorer(self) -> ModelMetrics:
        return self.models[0]

    @property
    def sentences(self) -> list[str]:
        comparisons = [comparison.sentence for comparison in self.comparisons]
        return list(
            filter(
                None,
                [
                    self.decision.sentence,
                    *comparisons,
                    self.calibration,
                    *self.caveats,
                    self.top_items.sentence if self.top_items else "",
                ],
            )
        )


class Registered(BaseModel):
    """A new version, and the decision on it."""

    run_id: str
    # None unless MLflow is a server.
    run_url: str | None
    version: int
    decision: Decision


class Registration(Record):
    file_name = "registration.json"

    # The version that the scorers stand on.
    encoder_version: int
    # None when the run stood on a registered encoder.
    encoder: Registered | None = None
    # By task, the main one first.
    scorers: dict[str, Registered] = Field(default_factory=dict)
