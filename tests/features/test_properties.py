import numpy as np
import pyarrow as pa
import pytest
from planted import at, events

from ugl.data.log import EventLog, Rows
from ugl.data.tables import read_events
from ugl.features.properties import Property, property_counts, target_property_counts
from ugl.features.property_choice import find_properties
from ugl.features.timelines import own_events
from ugl.schema.errors import InputError

AMOUNT = Property(name="amount", values=None)
DEVICE = Property(name="device", values=["pc", "phone"])


def indexed(log, **columns):
    for name, values in columns.items():
        log = log.append_column(name, pa.array(values))
    return EventLog.of(read_events(log))


@pytest.fixture(scope="module")
def players():
    """Each plays at a pace of their own, until a day of their own."""
    rng = np.random.default_rng(0)
    user = np.arange(1000).repeat(rng.integers(5, 40, 1000))
    days = rng.random(len(user)) * rng.uniform(30, 200, 1000)[user]
    return user[days < 100], days[days < 100]


def test_counts_are_of_the_users_own_earlier_events():
    log = indexed(
        events([1, 1, 1, 1, 2], [0, 7, 7, 14, 1], item=["a", "b", "a", "a", "a"]),
        amount=["10", "-4", "n/a", "1000", "5"],
        device=["pc", "phone", "tv", "pc", None],
    )
    rows = Rows(np.array([0, 0, 1]), at([14, 0, 9000]), np.array([0, 0, 1]))
    found = dict(
        [
            *property_counts(log, own_events(log, Rows(rows.user, rows.ts)), [AMOUNT, DEVICE]),
            *target_property_counts(log, rows, [AMOUNT, DEVICE]),
        ]
    )
    expected = {
        "amount:sum_infd": [6, 0, 5],
        "amount:sum_7d": [10 / 4 - 4 / 2, 0, 0],
        "amount:mean_0.1d": np.arcsinh([-4, np.nan, 5]),
        "amount:mean_infd": [np.arcsinh([10, -4]).mean(), np.nan, np.arcsinh(5)],
        "device:pc/share_infd": [1 / 3, np.nan, 0],
        "device:phone/share_1d": [1 / (2 + 2**-7), np.nan, 0],
        "item/amount:sum": [10, 0, 0],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-9, err_msg=name)


def test_each_column_is_taken_for_what_it_holds(players):
    user, days = players
    rng = np.random.default_rng(1)
    log = indexed(
        events(user, days),
        amount=np.where(np.arange(len(user)) == 7, "oops", rng.lognormal(size=len(user)).astype(str)),
        device=np.array(["pc", "phone"])[user % 2],
        price_tier=user % 3,
        map_id=rng.integers(3, size=len(user)),
        session=[f"s{number}" for number in range(len(user))],
        received=at(days) // 1000,
        received_on=at(days).astype("datetime64[us]").astype("datetime64[M]").astype("datetime64[D]"),
        app=["ugl"] * len(user),
    )
    found, notes = find_properties(log)
    assert list(map(str, found)) == ["amount (number)", "price_tier (number)", "device (category)", "map_id (category)"]
    assert notes[1] == (
        "Columns of the events that are not used: app (it never changes), received (it follows the clock), "
        "received_on (it holds times), session (it has too many values)."
    )


def test_a_users_state_on_the_day_of_the_export_is_left_out(players):
    user, days = players
    last_day = np.zeros(1000)
    np.maximum.at(last_day, user, days)
    log = indexed(
        events(user, days),
        total_sessions=np.bincount(user)[user],
        days_idle=100 - last_day[user],
        status=np.where(last_day[user] < 85, "lapsed", "active"),
    )
    found, [note] = find_properties(log.before(int(at(90))))
    assert not found and note.count("foretells users' later events") == 3
    assert len(find_properties(log, ["Total Sessions", "days_idle", "status"])[0]) == 3


def test_a_property_that_is_gone_or_no_longer_numbers_is_refused():
    log = events(1, np.arange(20))
    with pytest.raises(InputError, match="'amount', which the events lack"):
        AMOUNT.read(indexed(log))
    with pytest.raises(InputError, match=r"held numbers in training.*'5 kg'"):
        AMOUNT.read(indexed(log, amount=["5 kg"] * 20))
    assert not len(AMOUNT.read(indexed(log[:0])))


def test_a_comma_that_could_mean_two_things_is_refused():
    with pytest.raises(InputError, match="may or may not be a decimal one"):
        AMOUNT.read(indexed(events([1], 0), amount=["1,234"]))


def test_a_category_matches_in_any_case_and_without_its_leading_zeros():
    place = Property(name="place", values=["ios", "1234"])
    assert place.read(indexed(events(1, range(4)), place=["iOS", "01234", "1234", "tv"])).tolist() == [0, 1, 1, -1]
