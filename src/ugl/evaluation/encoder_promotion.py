"""Whether a new encoder replaces the champion. That costs every consumer a refit, so a tie is not enough."""

from dataclasses import dataclass

from ugl.config.promotion import PromotionConfig
from ugl.schema.evaluation import Decision, Interval, Outcome

MIN_EFFECTIVE_RANK = 1.5
PROMOTING: tuple[Outcome, ...] = ("first", "replaces_simulated", "same", "win")


@dataclass(frozen=True)
class NewEncoder:
    trained: bool = True
    simulated: bool = False
    # None when there are too few users to tell.
    effective_rank: float | None = None


@dataclass(frozen=True)
class ChampionEncoder:
    version: int
    simulated: bool = False
    is_same: bool = False
    # Why it could not be loaded, or cannot read this log.
    problem: str | None = None
    # What Feast serves and this run's log lacks.
    missing: str | None = None
    # The new encoder's probe AUC less this one's, on a period after both cutoffs.
    difference: Interval | None = None


def is_collapsed(effective_rank: float | None) -> bool:
    return effective_rank is not None and effective_rank < MIN_EFFECTIVE_RANK


def decide_encoder(new: NewEncoder, champion: ChampionEncoder | None, config: PromotionConfig) -> Decision:
    outcome, reason = _judge(new, champion, config.encoder_gain)
    return Decision.of(outcome, outcome in PROMOTING, "Encoder", reason, champion)


def _judge(new: NewEncoder, champion: ChampionEncoder | None, least_gain: float) -> tuple[Outcome, str]:
    if not new.trained:
        return "untrained", "no candidate was pretrained, and untrained vectors are never served."
    if is_collapsed(new.effective_rank):
        return "collapsed", f"its vectors have collapsed to an effective rank of {new.effective_rank:.1f}."
    if champion is None:
        return "first", "there is no champion yet."

    rival = f"the champion, version {champion.version},"
    by_hand = "To serve the new one anyway, use `ugl promote VERSION`."
    if champion.problem:
        return "unusable_champion", f"{rival} could not be used ({champion.problem}). {by_hand}"
    if champion.simulated and not new.simulated:
        return "replaces_simulated", f"{rival} was trained on the simulator, so one of a real log replaces it."
    if new.simulated and not champion.simulated:
        return "simulated", f"{rival} was trained on a real log, and one of the simulator never replaces that."
    if champion.missing:
        return "partial_log", f"{champion.missing} {by_hand}"
    if champion.is_same:
        return "same", f"it is {rival} trained again to the same weights."
    if (gain := champion.difference) is None:
        return (
            "no_unseen_rows",
            f"the log has too little after both cutoffs to compare with {rival} which stays. {by_hand}",
        )
    if gain.low > 0 and gain.value >= least_gain:
        return "win", f"it beats {rival} by a probe AUC of {gain:+.4f}."
    return "no_gain", f"{rival} stays, as a probe AUC of {gain:+.4f} is no clear gain of {least_gain:g} or more."
