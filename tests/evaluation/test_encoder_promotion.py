import pytest

from ugl.config.promotion import PromotionConfig
from ugl.evaluation.encoder_promotion import ChampionEncoder, NewEncoder, decide_encoder
from ugl.schema.evaluation import Interval

GOOD = NewEncoder(effective_rank=12)


def compared(low, high, **facts):
    return ChampionEncoder(3, difference=Interval(value=(low + high) / 2, low=low, high=high), **facts)


@pytest.mark.parametrize(
    ("new", "champion", "outcome", "promote"),
    [
        (GOOD, None, "first", True),
        (NewEncoder(), None, "first", True),
        (NewEncoder(trained=False), None, "untrained", False),
        (NewEncoder(effective_rank=1.2), compared(0.1, 0.2), "collapsed", False),
        (GOOD, compared(0.001, 0.02), "win", True),
        (GOOD, compared(0, 0), "no_gain", False),
        (GOOD, compared(-0.001, 0.03), "no_gain", False),
        (GOOD, compared(0.0005, 0.001), "no_gain", False),
        (GOOD, ChampionEncoder(3), "no_unseen_rows", False),
        (GOOD, ChampionEncoder(3, is_same=True), "same", True),
        (GOOD, ChampionEncoder(3, problem="it is damaged"), "unusable_champion", False),
        (GOOD, compared(0.1, 0.2, missing="the log has only 2 users."), "partial_log", False),
        (GOOD, ChampionEncoder(3, simulated=True, missing="other users."), "replaces_simulated", True),
        (NewEncoder(simulated=True), compared(0.1, 0.2), "simulated", False),
    ],
)
def test_an_encoder_is_replaced_for_a_gain_alone(new, champion, outcome, promote):
    decision = decide_encoder(new, champion, PromotionConfig())
    assert (decision.outcome, decision.promote) == (outcome, promote)
    assert decision.sentence.startswith("Encoder promoted" if promote else "Encoder not promoted")
