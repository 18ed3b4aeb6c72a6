"""Whether a new scorer replaces the champion."""

import math
from dataclasses import dataclass

from ugl.config.promotion import PromotionConfig
from ugl.schema.evaluation import Decision, Interval, Outcome
from ugl.schema.results import Task

CHANCE = 0.5
FAR_BELOW_CHANCE = 0.45
BY_HAND = "To serve the new model anyway, use `ugl promote --task NAME VERSION`."
MAX_WORSE_TOTAL = 1.25
MIN_LABEL_AGREEMENT = 0.7
PROMOTING: tuple[Outcome, ...] = ("first", "win", "tie", "replaces_simulated")


@dataclass(frozen=True)
class Champion:
    """What could be learnt about the version being served."""

    version: int
    task: Task | None = None
    # Why it could not be loaded, or could not score the rows.
    problem: str | None = None
    # The test rows at or after its cutoff, and the new scorer's AUC on them less its own.
    unseen_rows: int = 0
    difference: Interval | None = None
    # The same in per-user AUC, where the rows have items.
    user_difference: Interval | None = None
    # Of amounts, its predicted total over the true one.
    total_ratio: float | None = None
    # Its own AUC on them. For an amount, this and the difference are Ginis.
    auc: Interval | None = None
    # How its labels correlate with the new ones, on the rows that both have.
    label_agreement: float | None = None
    # Whether the new scorer was fitted on later rows.
    is_older: bool = False


def decide(
    auc: Interval | None,
    task: Task,
    champion: Champion | None,
    config: PromotionConfig,
    missing: str | None = None,
    user_auc: Interval | None = None,
    total_ratio: float | None = None,
) -> Decision:
    """`auc` and `user_auc` are the new scorer's, on the test rows. `missing` is what is served and its log lacks."""
    # A Gini runs from 0 to 1, which is twice as far as an AUC.
    outcome, reason = _judge(auc, task, champion, config.margin * (2 if task.is_amount else 1))
    if outcome in ("win", "tie") and champion and total_ratio and champion.total_ratio:
        outcome, reason = _by_totals(outcome, reason, total_ratio, champion.total_ratio)
    if outcome == "first" and user_auc:
        reason = _first_ranker(user_auc)
    if outcome in ("win", "tie", "inconclusive") and champion and champion.user_difference:
        outcome, reason = _within_users(outcome, reason, champion.user_difference, config.margin)
    if missing and outcome != "simulated":
        outcome, reason = "partial_log", f"{missing} {BY_HAND}"
    return Decision.of(outcome, outcome in PROMOTING, "", reason, champion)


def _judge(auc: Interval | None, task: Task, champion: Champion | None, margin: float) -> tuple[Outcome, str]:
    if auc is None:
        return "chance", "the test rows have one class or too few users, so the scorer cannot be shown to beat chance."
    if auc.low <= (0 if task.is_amount else CHANCE):
        return "chance", f"the scorer is not clearly better than chance, with a test {task.metric} of {auc:.3f}."
    if champion is None:
        return "first", "there is no champion yet, and the scorer clearly beats chance."

    rival = f"the champion, version {champion.version},"
    if champion.problem or champion.task is None:
        return "unusable_champion", f"{rival} could not be scored ({champion.problem}). {BY_HAND}"
    if champion.task.simulated and not task.simulated:
        return "replaces_simulated", f"{rival} was trained on the simulator, so a model of a real log replaces it."
    if task.simulated and not champion.task.simulated:
        return "simulated", f"{rival} was trained on a real log, and a model of the simulator never replaces that."
    if champion.task != task:
        tasks = f"{describe(champion.task)}; this run: {describe(task)}"
        advice = f"To keep both, name this one with --task. {BY_HAND}"
        return "other_task", f"{rival} was made for another task ({tasks}), so the two cannot be compared. {advice}"
    if cause := _other_meaning(champion, task):
        advice = f"If they are of another task, name it with --task. {BY_HAND}"
        return "other_task", f"the labels do not mean what those of {rival} did: {cause}. {advice}"
    if (gain := champion.difference) is None:
        cause = (
            f"leaves only {champion.unseen_rows:,} test rows unseen, too few or too alike to compare on"
            if champion.unseen_rows
            else "was fitted on data that reaches past every test row, so no fair comparison exists"
        )
        return "no_unseen_rows", f"{rival} {cause}. Train on newer data. {BY_HAND}"

    figures = f"{task.metric} {gain:+.4f} on {champion.unseen_rows:,} rows that neither was fitted on"
    if gain.low == gain.high == 0:
        return (
            "tie",
            f"the scorer ties exactly with {rival} on {champion.unseen_rows:,} rows that neither was fitted on.",
        )
    if gain.low > 0:
        return "win", f"the scorer beats {rival} with {figures}."
    if gain.low >= -margin:
        return "tie", f"the scorer ties with {rival} within the margin of {margin:g}: {figures}. The newer one serves."
    if gain.high < 0:
        return "loss", f"the scorer loses to {rival} with {figures}."
    # On few rows the interval is always wider than the margin, and the first champion would serve for ever.
    if champion.is_older and gain.value >= -margin:
        return "tie", f"the scorer has a later cutoff than {rival} and is not shown to be worse: {figures}."
    return "inconclusive", f"the scorer may be worse than {rival} by more than the margin of {margin:g}: {figures}."


def _first_ranker(user_auc: Interval) -> str:
    if user_auc.low > CHANCE:
        return f"there is no champion yet, and the scorer clearly beats chance, also within a user: {user_auc:.3f}."
    return (
        "there is no champion yet, and the scorer tells users apart. It is not shown to order one user's items better "
        f"than chance, with a per-user AUC of {user_auc:.3f}."
    )


def _within_users(outcome: Outcome, reason: str, gain: Interval, margin: float) -> tuple[Outcome, str]:
    """A slate is shown to one user, so a gain across users does not make up for a loss there."""
    figures = f"per-user AUC {gain:+.4f}"
    if gain.high < 0 and gain.value < -margin:
        return "loss", f"the scorer orders each user's items worse than the champion, with {figures}."
    if outcome == "inconclusive" and gain.low > 0:
        return "win", f"the scorer orders each user's items better than the champion, with {figures}."
    return outcome, f"{reason} Within a user: {figures}."


def _by_totals(outcome: Outcome, reason: str, own: float, champions: float) -> tuple[Outcome, str]:
    figures = f"{own:.2f} times the true total, against the champion's {champions:.2f}"
    if abs(math.log(own)) > abs(math.log(champions)) + math.log(MAX_WORSE_TOTAL):
        return "loss", f"the scorer orders users as well as the champion, but predicts {figures}."
    return outcome, f"{reason} It predicts {figures}."


def _other_meaning(champion: Champion, task: Task) -> str | None:
    if champion.label_agreement is not None and champion.label_agreement < MIN_LABEL_AGREEMENT:
        return f"on the rows that both have, they correlate by about {champion.label_agreement:.1f}"
    if champion.auc and champion.auc.high < (2 * FAR_BELOW_CHANCE - 1 if task.is_amount else FAR_BELOW_CHANCE):
        return f"its {task.metric} on them is {champion.auc.value:.3f}, far below chance"
    return None


def describe(task: Task) -> str:
    """A task in plain words."""
    subject = {
        "labels": "given labels on (user, item) rows" if task.has_item else "given labels on user rows",
        "amount": "an amount",
        "churn": "churn",
        "conversion": "conversion",
        "category": "most-used category",
        "sampled_clicks": "clicks against sampled negatives",
    }[task.kind]
    horizon = f" within {task.horizon_days:g} days" if task.horizon_days else ""
    return f"\u201c{task.name}\u201d, {subject.replace('labels', 'amounts') if task.is_amount else subject}{horizon}"
