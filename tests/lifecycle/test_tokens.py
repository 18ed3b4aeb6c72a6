import os
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from logs import command
from planted import at, events, random_events, table

from ugl.config.modelling import LifecycleConfig
from ugl.data.log import EventLog, Rows
from ugl.data.segments import sort_segments
from ugl.features.bags import decayed_items
from ugl.lifecycle.profile import profile_rows, profile_table, profiles
from ugl.lifecycle.tokens import ACTION, SILENCE, Tokenizer, token_table
from ugl.schema.time import DAY, instant

UNEVEN = LifecycleConfig(
    merge_gap_days=3,
    lost_after_days=2,
    silence_after_days=1,
    lost_after=[
        {"action": "a", "item_id": "7", "days": 9},
        {"action": "a", "days": 0.5},
        {"action": "unused", "days": 1},
    ],
)


def plain_tokens(log, as_of, config):
    by_pair, by_user, tokens = defaultdict(list), defaultdict(list), []
    for event in sorted(log.to_pylist(), key=lambda event: event["ts"]):
        if event["ts"] < as_of:
            by_pair[event["user_id"], event["action"], event["item_id"]].append(event["ts"])
            by_user[event["user_id"]].append(event["ts"])
    day, rules = instant(DAY) - instant(0), {(rule.action, rule.item_id): rule.days for rule in config.lost_after}
    for (user, action, item), times in by_pair.items():
        runs = [[times[0]]]
        for before, after in pairwise(times):
            runs[-1].append(after) if after - before <= config.merge_gap_days * day else runs.append([after])
        tokens += [(user, "action", action, item, run[0], run[-1], len(run)) for run in runs]
        limit = rules.get((action, item), rules.get((action, None), config.lost_after_days)) * day
        tokens += [(user, "lost", action, item, a + limit, b, 0) for a, b in pairwise([*times, as_of]) if b - a > limit]
    limit = config.silence_after_days * day
    for user, times in by_user.items():
        tokens += [
            (user, "silence", None, None, a + limit, b, 0) for a, b in pairwise([*times, as_of]) if b - a > limit
        ]
    return sorted(tokens, key=lambda token: (token[0], token[4], *token[1:4]))


@pytest.mark.parametrize("config", [LifecycleConfig(), UNEVEN])
@pytest.mark.parametrize("seed", range(12))
def test_tokens_equal_a_plain_loop(seed, config, monkeypatch):
    monkeypatch.setattr("ugl.lifecycle.tokens.BLOCK_EVENTS", 50)
    log, as_of = random_events(seed, size=1 + 40 * seed), instant(int(at(6.5 * seed)))
    tokens = [tuple(token.values()) for token in token_table(log, as_of, config).to_pylist()]
    assert tokens == plain_tokens(log, as_of, config)


@pytest.mark.skipif("UGL_TEST_DATA" not in os.environ, reason="UGL_TEST_DATA is not set")
def test_tokens_equal_the_worked_example():
    case = Path(os.environ["UGL_TEST_DATA"]) / "cases" / "lifecycle"
    done = command("tokens", "--events", case / "events.csv", "--as-of", "2026-02-01")
    assert done.out.splitlines() == (case / "tokens.csv").read_text().splitlines()


@pytest.mark.parametrize("config", [LifecycleConfig(), UNEVEN])
@pytest.mark.parametrize("limit", [1, 5, 20])
def test_a_cut_history_keeps_its_most_recent_tokens(limit, config):
    log, rng = EventLog.of(random_events(limit)), np.random.default_rng(limit)
    rows, tokenize = (
        Rows(rng.integers(len(log.users), size=50), at(rng.integers(140, size=50) / 2)),
        Tokenizer.lifecycle(log, config),
    )

    def recencies(tokens):
        recency = np.where(tokens.kind == ACTION, tokens.end, tokens.start)
        return [sorted(part, reverse=True) for part in np.split(recency, tokens.offsets[1:-1])]

    assert recencies(tokenize(rows, limit)) == [whole[:limit] for whole in recencies(tokenize(rows))]


def test_a_log_of_thousands_of_users_is_sorted_whole():
    log = EventLog.of(
        random_events(0, size=20_000).set_column(0, "user_id", pa.array((np.arange(20_000) % 2001).astype(str)))
    )
    assert np.lexsort((log.pair, log.ts, log.user)).tolist() == list(range(20_000))


def test_segments_sort_like_numpy():
    rng = np.random.default_rng(0)
    sizes = np.array([0, 1, 23, 24, 25, 49, 0, 1000])
    major, minor = rng.integers(30, size=(2, sizes.sum()))
    expected = np.lexsort((minor, major, np.repeat(np.arange(len(sizes)), sizes)))
    assert sort_segments(np.r_[0, sizes.cumsum()], major, minor).tolist() == expected.tolist()


def test_each_stage_has_its_user():
    histories = {
        "new": [58, 59],
        "active": [40, 45, 50, 55, 59],
        "cooling": [44, 47, 48, 49, 50, 55],
        "silent": [10, 52.5],
        "returned": [10, 58],
    }
    log = pa.concat_tables(events(stage, days) for stage, days in histories.items())
    profile = profile_table(log, instant(int(at(60))), LifecycleConfig())
    assert profile["stage"].to_pylist() == profile["user_id"].to_pylist() == sorted(histories)


def test_named_features_of_a_history_and_of_none():
    log = events("u", [10, 31, 31.5, 53, 58, 58.25, 60], item=["a", "b", "b", "c", "a", "a", "b"])
    known, unknown = profile_rows(log, table(["u", "v"], 60), LifecycleConfig()).to_pylist()
    assert known == {
        "user_id": "u", "days_since_last_seen": 1.75, "tenure_days": 50, "events_total": 6, "events_7d": 3,
        "events_30d": 5, "active_days_7d": 2, "active_days_30d": 3, "items_active": 2, "items_lost": 1,
        "top_item": "a", "stage": "returned",
    }  # fmt: skip
    assert (unknown["days_since_last_seen"], unknown["top_item"], unknown["events_total"]) == (None, None, 0)


def test_a_long_history_gives_each_row_what_it_gets_alone():
    rng = np.random.default_rng(0)
    days = np.r_[rng.uniform(0, 20, 3000), rng.uniform(35, 60, 3000)]
    log = EventLog.of(events(0, days, item=rng.zipf(2.5, len(days))))
    rows = Rows(np.zeros(40, np.int32), at(np.sort(rng.uniform(0, 70, 40))))
    config = LifecycleConfig()
    together = profiles(log, rows, config), decayed_items(log, rows, DAY).toarray()
    for place, now in enumerate(rows.ts):
        past, row = log.before(now), rows[place : place + 1]
        assert together[0][place : place + 1] == profiles(past, row, config)
        assert together[1][place] == pytest.approx(
            np.bincount(past.item, 0.5 ** ((now - past.ts) / DAY), len(log.items)), rel=1e-5, abs=1e-30
        )
        tokens = Tokenizer.lifecycle(log, config)(row)
        assert tokens.freq.sum() == len(past) and (tokens.kind == SILENCE).any() == (now > at(27))
        for found, expected in zip(tokens, Tokenizer.lifecycle(past, config)(row), strict=True):
            np.testing.assert_array_equal(found, expected)
