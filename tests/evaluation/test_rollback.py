from datetime import UTC, datetime

import pytest

from ugl.evaluation.rollback import Standing, roll_back_all, roll_back_one
from ugl.schema.models import ENCODER, Model, Promotion

A, B = Model("a"), Model("b")


def standing(*entries, alias=None):
    """Each entry is (version, the day of its promotion); a negative day marks a promotion with --task."""
    history = [
        Promotion(version=version, since=datetime(2026, 1, abs(day), tzinfo=UTC), with_encoder=day > 0)
        for version, day in entries
    ]
    return Standing(alias or history[0].version, history)


@pytest.mark.parametrize(
    ("encoder", "a", "b", "expected"),
    [
        # One run brought the encoder and `a`.
        (standing((2, 2), (1, 1)), standing((2, 2), (1, 1)), standing((1, 1)), {ENCODER: 1, A: 1}),
        # The scorer won and its encoder did not.
        (standing((1, 1)), standing((2, 2), (1, 1)), standing((1, 1)), {A: 1}),
        # That encoder was promoted by hand later, and its scorer leaves with it.
        (standing((2, 3), (1, 1)), standing((2, 2), (1, 1)), standing((1, 1)), {ENCODER: 1, A: 1}),
        # A scorer that was promoted on its own stays.
        (standing((2, 2), (1, 1)), standing((2, 2), (1, 1)), standing((7, -5), (1, 1)), {ENCODER: 1, A: 1}),
        # So does one with nothing to go back to.
        (standing((2, 2), (1, 1)), standing((2, 2)), standing((1, 1)), {ENCODER: 1}),
        # A rollback was killed after the scorer and the encoder's alias had moved.
        (standing((3, 3), (2, 2), (1, 1), alias=2), standing((2, 2), (1, 1)), standing((1, 1)), {ENCODER: 2}),
        # A promotion was killed before the encoder's history had it.
        (standing((1, 1), alias=2), standing((2, 2), (1, 1)), standing((1, 1)), {ENCODER: 1, A: 1}),
        (standing((1, 1)), standing((1, 1)), standing((7, -5), (1, 1)), {}),
    ],
)
def test_a_rollback_with_no_task(encoder, a, b, expected):
    moves = roll_back_all({ENCODER: encoder, A: a, B: b}, came_with=lambda version: {A: version})
    assert {model: history[0].version for model, history in moves.items()} == expected


@pytest.mark.parametrize(("alias", "left"), [(3, [2, 1]), (2, [2, 1]), (9, [3, 2, 1])])
def test_a_tasks_rollback_goes_one_back_or_undoes_a_move_that_was_cut_short(alias, left):
    assert [entry.version for entry in roll_back_one(standing((3, 3), (2, 2), (1, 1), alias=alias))] == left
