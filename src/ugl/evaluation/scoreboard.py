"""Every model's figures on the test rows, and the comparisons that a reader asks about first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ugl.config import Config
from ugl.evaluation import metrics
from ugl.evaluation.bootstrap import UserBootstrap
from ugl.schema.evaluation import SCORER, SCRATCH, TREES, WITHOUT_PRETRAINING, Comparison, Interval, ModelMetrics
from ugl.schema.results import ModelResult, Task

ROC_POINTS = 100
CALIBRATION_BINS = 10
IN_WORDS = {
    SCRATCH: "the same network from scratch",
    TREES: "counts + LightGBM",
    WITHOUT_PRETRAINING: "itself without pretraining",
}


@dataclass(frozen=True)
class Scoreboard:
    """The test rows, and by name the scores of each model that has any."""

    rows: pa.Table
    scores: dict[str, np.ndarray]
    scorer: ModelResult
    rivals: list[ModelResult]
    config: Config
    task: Task

    @cached_property
    def y(self) -> np.ndarray:
        return self.rows["label"].to_numpy()

    @cached_property
    def users(self) -> np.ndarray:
        return pc.rank(self.rows["user_id"], tiebreaker="dense").to_numpy()

    @cached_property
    def bootstrap(self) -> UserBootstrap:
        return UserBootstrap(self.y, self.users, self.config.promotion, is_amount=self.task.is_amount)

    @property
    def ranks_items(self) -> bool:
        return "item_id" in self.rows.column_names and not self.task.is_amount

    def quality(self, name: str, rows: np.ndarray) -> float | None:
        return (metrics.gini if self.task.is_amount else metrics.auc)(self.y[rows], self.scores[name][rows])

    @property
    def best_pretrained(self) -> str:
        """The winning encoder; empty when it is the control itself."""
        return "" if self.scorer.winner == SCRATCH else self.scorer.winner or ""

    @property
    def headliners(self) -> list[str]:
        """The few models that charts have room for."""
        return [name for name in (SCORER, self.best_pretrained, SCRATCH, TREES) if name in self.scores]

    def metrics(self) -> list[ModelMetrics]:
        known = {"name", "role", "valid_auc", "valid_gini", "probe_auc", "failure"}
        models = [ModelMetrics(**result.model_dump(include=known)) for result in (self.scorer, *self.rivals)]
        for model in models:
            if (score := self.scores.get(model.name)) is not None:
                model.test_mean_score = float(score.mean())
                model.test_interval = self.bootstrap.auc(score)
                if self.task.is_amount:
                    model.test_gini = metrics.gini(self.y, score)
                    model.test_total_ratio = metrics.total_ratio(self.y, score)
                    continue
                model.test_auc = metrics.auc(self.y, score)
                # Without items it would rank one user's dates, where each outcome is the next date's input.
                if self.ranks_items:
                    model.test_user_auc = metrics.user_auc(self.y, score, self.users)
                    model.test_user_interval = self.bootstrap.interval(self.bootstrap.user_aucs(score))
                model.test_log_loss = metrics.log_loss(self.y, score)
        return models

    def comparisons(self) -> Iterator[Comparison]:
        for question, model, against in (
            ("Did pretraining beat scratch?", self.best_pretrained, SCRATCH),
            ("Did the network beat the trees?", self.best_pretrained, TREES),
            ("Did the scorer beat the trees?", SCORER, TREES),
            ("Does pretraining help the scorer?", SCORER, WITHOUT_PRETRAINING),
        ):
            if not {model, against} <= self.scores.keys() or (
                model == SCORER and self.scorer.weights.keys() == {TREES}
            ):
                continue
            if gain := self.bootstrap.difference(self.scores[model], self.scores[against]):
                subject = (
                    "The scorer"
                    if model == SCORER
                    else f"{'Pretraining' if against == SCRATCH else 'The network'} ({model})"
                )
                verb = "beat" if gain.low > 0 else "lost to" if gain.high < 0 else "is not clearly different from"
                sentence = f"{subject} {verb} {IN_WORDS[against]}: test {self.task.metric} {gain:+.4f}."
                yield Comparison(question=question, model=model, against=against, difference=gain, sentence=sentence)

    def against(self, score: np.ndarray, rows: np.ndarray) -> dict[str, Interval | None]:
        """The `auc` of `score`, which covers the test rows that the mask `rows` keeps, and the scorer's gains on it."""
        bootstrap = UserBootstrap(self.y[rows], self.users[rows], self.config.promotion, is_amount=self.task.is_amount)
        own = self.scores[SCORER][rows]
        within_users = (
            bootstrap.interval(bootstrap.user_aucs(own) - bootstrap.user_aucs(score)) if self.ranks_items else None
        )
        return {
            "auc": bootstrap.auc(score),
            "difference": bootstrap.difference(own, score),
            "user_difference": within_users,
        }

    def calibration_sentence(self, is_recalibrated: bool) -> str:
        mean = self.scores[SCORER].mean()
        figures = f"On the test rows the mean score is {mean:.1%}, and {self.y.mean():.1%} are positive."
        if self.task.is_amount:
            figures = (
                f"On the test rows the mean predicted amount is {mean:,.4g}, and the true one {self.y.mean():,.4g}."
            )
        return f"{figures} Scores for times after the log are shifted to that level." if is_recalibrated else figures

    def roc(self, name: str) -> list[tuple[float, float, float]]:
        """(false positive rate, true positive rate, threshold), from the strictest threshold down."""
        if self.task.is_amount:
            return []
        score = self.scores[name].astype(float)
        thresholds = np.unique(np.quantile(score, np.linspace(0, 1, ROC_POINTS), method="nearest"))
        # The curve starts at (0, 0) from a finite threshold, as Kubeflow refuses infinity.
        thresholds = np.append(thresholds, np.nextafter(thresholds[-1], np.inf))[::-1]
        false, true = (
            1 - np.searchsorted(ranked, thresholds) / max(len(ranked), 1)
            for ranked in (np.sort(score[self.y == label]) for label in (0, 1))
        )
        return list(zip(false.tolist(), true.tolist(), thresholds.tolist(), strict=True))

    def calibration(self, name: str) -> list[tuple[float, float]]:
        """(mean score, mean label) in bins of about equal size. Equal scores stay in one bin."""
        score = self.scores[name]
        bins = np.searchsorted(np.quantile(score, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS), score)
        return [(float(score[bins == k].mean()), float(self.y[bins == k].mean())) for k in np.unique(bins)]
