"""A partial, stale or foreign log is told from one that has only grown."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from planted import at, events, table

from ugl.config.modelling import LifecycleConfig
from ugl.config.serving import ServingConfig
from ugl.data.shards.sharded_log import ShardedLog
from ugl.data.tables import default_as_of
from ugl.evaluation import continuity
from ugl.evaluation.continuity import Known, missing_from
from ugl.evaluation.label_sketch import LabelSketch
from ugl.lifecycle.profile import profile_table
from ugl.schema.time import instant

RNG = np.random.default_rng(0)
USER = np.arange(1000).repeat(20)
DAYS = (RNG.uniform(-20, 90, 1000)[USER] + RNG.uniform(0, 40, len(USER))).round(4)
IS_SERVED = (DAYS >= 0) & (DAYS < 70)


def day(number):
    return instant(int(at(number)))


def missing(kept, user=USER, as_of=None, **settings):
    """Feast serves the first 70 days."""
    profiles = profile_table(events(USER[IS_SERVED], DAYS[IS_SERVED]), day(70), LifecycleConfig())
    log = events(user[kept & (DAYS >= 0)], DAYS[kept & (DAYS >= 0)])
    known = Known.of(day(70), len(profiles), [profiles])
    time = day(as_of) if as_of else default_as_of(log)
    return missing_from(ShardedLog.of(log), time, known, ServingConfig(**settings), is_backfill=bool(as_of))


@pytest.mark.parametrize("users", [100_000, 400])
@pytest.mark.parametrize(
    ("kept", "options", "cause"),
    [
        (DAYS < 70, {}, None),
        (DAYS < 77, {}, None),
        (USER % 50 > 0, {}, None),
        (np.arange(len(USER)) % 100 > 0, {}, None),
        (DAYS < 69, {}, "ends at 2026-03-10"),
        (USER % 3 == 0, {}, "% of the users that Feast serves."),
        (DAYS > 49, {}, "lacks earlier events"),
        ((DAYS < 30) | (DAYS > 44), {}, "lacks earlier events"),
        (DAYS >= 0, {"user": 999 - USER}, "lacks earlier events"),
        (DAYS > 49, {"min_user_share": 0}, None),
        ((DAYS > 47) & (DAYS < 77), {"retention_days": 30}, None),
        ((DAYS > 63) & (DAYS < 77), {"retention_days": 30}, "lacks"),
        (DAYS < 40, {"as_of": 40}, None),
        (DAYS < 77, {"as_of": 40}, None),
        ((DAYS < 40) & (USER % 10 == 0), {"as_of": 40}, "lacks"),
        ((DAYS < 40) & (DAYS > 20), {"as_of": 40}, "lacks earlier events"),
    ],
)
def test_what_a_log_lacks_is_named(monkeypatch, users, kept, options, cause):
    monkeypatch.setattr(continuity, "MAX_USERS", users)
    found = missing(kept, **options)
    assert cause in found if cause else found is None


@pytest.mark.parametrize("days", [2, 20, 2000])
def test_a_stray_event_does_not_move_the_as_of_time(days):
    log = events(USER[IS_SERVED], DAYS[IS_SERVED])
    assert default_as_of(pa.concat_tables([log, events([1], [69.9 + days])])) == default_as_of(log)


def test_a_log_that_goes_on_after_a_weekend_or_an_outage_has_no_strays():
    weekdays = IS_SERVED & (DAYS % 7 < 5)
    for kept, later in ((weekdays, [70.1]), (IS_SERVED, np.linspace(73, 73.5, 100))):
        log = pa.concat_tables([events(USER[kept], DAYS[kept]), events(1, later)])
        assert default_as_of(log) > pc.max(log["ts"]).as_py()


def test_labels_agree_as_far_as_they_correlate_on_shared_rows():
    rng = np.random.default_rng(0)
    user, days = np.divmod(np.arange(12_000), 6)
    y = (rng.random(len(user)) < 0.2) * 1

    def agreement(other, kept=slice(None), shift=0):
        served = LabelSketch.of(table(user, 7 * days, label=y).filter(days < 5))
        return served.agreement(LabelSketch.of(table(user[kept] + shift, 7 * days[kept], label=other[kept])))

    corrected = np.where(rng.random(len(y)) < 0.02, 1 - y, y)
    assert agreement(y) == pytest.approx(1) and agreement(1 - y) == pytest.approx(-1)
    assert agreement(corrected, rng.random(len(y)) < 0.6) == pytest.approx(np.corrcoef(y, corrected)[0, 1], abs=0.1)
    assert agreement(rng.permutation(y)) == pytest.approx(0, abs=0.1)
    assert agreement(y, shift=5000) is None
