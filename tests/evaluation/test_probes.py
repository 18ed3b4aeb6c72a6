import numpy as np
import pyarrow as pa
import pytest
from planted import at, events

from ugl.config.promotion import PromotionConfig
from ugl.data.log import EventLog
from ugl.evaluation.controls import counts_and_svd
from ugl.evaluation.probes import Probes, effective_rank

USERS = 600


def tastes(seed=0):
    """Each user keeps to one of three pairs of items, and plays at a rate of their own."""
    rng = np.random.default_rng(seed)
    user = rng.choice(USERS, 12_000, p=rng.dirichlet(np.ones(USERS)))
    return events(user, rng.uniform(0, 60, len(user)), item=2 * (user % 3) + rng.integers(2, size=len(user)))


LOG = EventLog.of(tastes())
PROBES = Probes.of(LOG, None, int(at(46)), int(at(60)))


def test_vectors_that_know_the_taste_beat_noise_which_stays_at_chance():
    rng = np.random.default_rng(0)
    group = LOG.users.cast(pa.int64()).to_numpy()[PROBES.rows.user] % 3
    # A user's noise is the same in both windows, so a probe fitted on the user's other row would learn it.
    knowing, noise = (
        PROBES.scores(vectors) for vectors in (np.eye(3)[group], rng.normal(size=(USERS, 64))[PROBES.rows.user])
    )
    assert PROBES.metrics("knowing", knowing).families["taste"] > 0.85
    assert PROBES.metrics("noise", noise).auc == pytest.approx(0.5, abs=0.04)
    gain, none = PROBES.gains(knowing, [noise, knowing], PromotionConfig())
    assert gain.value == pytest.approx(PROBES.metrics("", knowing).auc - PROBES.metrics("", noise).auc)
    assert 0 < gain.low < gain.value < gain.high and (none.low, none.high) == (0, 0)


def test_the_hand_made_control_knows_both_activity_and_taste_and_sees_no_later_event():
    control = counts_and_svd(LOG, None, int(at(46)), PROBES.rows, PROBES.window)
    families = PROBES.metrics("control", PROBES.scores(control)).families
    assert families["activity"] > 0.7 and families["taste"] > 0.85
    first = PROBES.rows.ts == at(46)
    blind = counts_and_svd(LOG.before(int(at(46))), None, int(at(46)), PROBES.rows[first], PROBES.window)
    np.testing.assert_allclose(blind, control[first], atol=1e-5)


@pytest.mark.parametrize(("start", "end"), [(60, 60), (70, 60), (200, 220)])
def test_a_period_without_outcomes_has_no_probes(start, end):
    assert Probes.of(LOG, None, int(at(start)), int(at(end))) is None


def test_the_effective_rank_counts_directions():
    vectors = np.random.default_rng(0).normal(size=(5000, 4))
    assert effective_rank(np.tile(vectors, 8) + 100) == pytest.approx(4, abs=0.05)
    assert effective_rank(np.ones((50, 8))) == 1
