from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pytest

from ugl.data.sampling import in_sample, in_sampling_order, sampling_hash

USERS = pa.array([f"user {number}" for number in range(5000)])


def test_the_users_of_a_sample_are_those_that_stored_scorers_counted():
    places = [int.from_bytes(blake2b(user.encode(), digest_size=4).digest(), "little") for user in USERS.to_pylist()]
    np.testing.assert_array_equal(in_sample(USERS, 0.3), np.array(places) < 0.3 * 2**32)


def test_one_user_has_unrelated_places_at_different_times():
    first, second = (sampling_hash(pa.table({"user_id": USERS, "ts": [day] * len(USERS)})) for day in (0, 1))
    assert first.mean() == pytest.approx(0.5, abs=0.02) and abs(np.corrcoef(first, second)[0, 1]) < 0.05


def test_the_sampling_order_does_not_depend_on_the_order_of_rows():
    rows = pa.table({"user_id": USERS})
    assert in_sampling_order(rows, ["user_id"]) == in_sampling_order(rows[::-1], ["user_id"]) != rows
