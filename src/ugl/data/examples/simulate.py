"""A seeded log of a multi-game platform. It exercises the pipeline; scores on it are no evidence of quality."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ugl.schema.errors import InputError
from ugl.schema.tables import EVENTS, TIME
from ugl.schema.time import DAY

START = np.datetime64("2026-01-01", "us").astype(np.int64)
SECOND = 1 / 86_400  # times are in days until they reach a table
GENRES = ("shooter", "strategy", "puzzle", "racing", "role-playing", "sports", "cards", "sandbox")
GAMES_PER_GENRE = 40
GAMES = len(GENRES) * GAMES_PER_GENRE  # game = its rank in the genre * len(GENRES) + genre
GAME_IDS = [f"{genre}-{rank + 1:02d}" for rank in range(GAMES_PER_GENRE) for genre in GENRES]
COUNTRIES = ("BR", "CN", "DE", "ID", "JP", "US")
PLATFORMS = ("console", "mobile", "pc")
SLATE = 4

# action -> (source, share of what follows a login)
ACTIONS = {
    "login": ("in_game", 0.0),
    "match": ("in_game", 0.62),
    "purchase": ("in_game", 0.04),
    "guide": ("search", 0.09),
    "video": ("search", 0.09),
    "share": ("social", 0.04),
    "like": ("social", 0.08),
    "post": ("social", 0.04),
    "click": ("ads", 0.0),
    "download": ("ads", 0.0),
}
LOGIN, CLICK, DOWNLOAD = (list(ACTIONS).index(name) for name in ("login", "click", "download"))


@dataclass(frozen=True)
class Simulation:
    events: pa.Table
    labels: pa.Table
    items: pa.Table
    users: pa.Table

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in vars(self).items():
            pq.write_table(table, folder / f"{name}.parquet")


@dataclass(frozen=True)
class _Players:
    """What the log never shows."""

    taste: np.ndarray  # [users, genres], rows sum to 1
    games: np.ndarray  # [users, 4]; a player with three games has one of them twice
    pace: np.ndarray  # sessions a day in a game that is new to them
    joins: np.ndarray
    leaves: np.ndarray
    returns: np.ndarray  # infinite for those who stay away


def simulate(users: int = 3000, days: int = 120, seed: int = 0) -> Simulation:
    """Events from four sources, ad impressions with their clicks as labels, and both attribute tables."""
    if users < 1 or days < 1 or seed < 0:
        raise InputError("The simulator needs at least one user, at least one day and a seed of 0 or more.")
    random = np.random.default_rng(seed)
    players = _draw_players(random, users, days)
    user_ids = pa.array([f"player-{number:07d}" for number in range(users)])
    item_ids = pa.array(GAME_IDS)

    user, game, time = _sessions(random, players, days)
    ad_user, ad_game, ad_time, position, clicked = _impressions(random, players, user, time)
    time = time + 120 * SECOND  # the launcher shows its ads first, so silent players meet them too
    follows = np.repeat(np.arange(len(user)), random.poisson(1.2, len(user)))
    follow_up = random.choice(len(ACTIONS), len(follows), p=[share for _, share in ACTIONS.values()])
    downloaded = clicked & (random.random(len(clicked)) < 0.25)
    parts: list[tuple] = [
        (user, LOGIN, game, time),
        (user[follows], follow_up, game[follows], time[follows] + random.uniform(60, 5400, len(follows)) * SECOND),
        (ad_user[clicked], CLICK, ad_game[clicked], ad_time[clicked] + 5 * SECOND),
        (ad_user[downloaded], DOWNLOAD, ad_game[downloaded], ad_time[downloaded] + 90 * SECOND),
    ]
    columns = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
    user, action, game, time = map(np.concatenate, columns)
    logged = _in_time_order(time, days)
    shown = _in_time_order(ad_time, days)

    events = [
        user_ids.take(user[logged]),
        pa.array(list(ACTIONS)).take(action[logged]),
        item_ids.take(game[logged]),
        _timestamps(time[logged]),
        pa.array([source for source, _ in ACTIONS.values()]).take(action[logged]),
    ]
    labels = {
        "user_id": user_ids.take(ad_user[shown]),
        "item_id": item_ids.take(ad_game[shown]),
        "ts": _timestamps(ad_time[shown]),
        "label": clicked[shown].astype(np.int8),
        "position": position[shown],
    }
    items = {
        "item_id": item_ids,
        "category": list(GENRES) * GAMES_PER_GENRE,
        "brand": [f"studio-{number:02d}" for number in random.integers(24, size=GAMES)],
    }
    attributes = {
        "user_id": user_ids,
        "country": pa.array(COUNTRIES).take(random.integers(len(COUNTRIES), size=users)),
        "platform": pa.array(PLATFORMS).take(random.integers(len(PLATFORMS), size=users)),
    }
    return Simulation(pa.table(events, schema=EVENTS), pa.table(labels), pa.table(items), pa.table(attributes))


def is_simulated(items: Iterable[str], actions: Iterable[str]) -> bool:
    """Told by the names of its games and actions, which survive any change of file format."""
    return set(items) <= set(GAME_IDS) and set(actions) <= set(ACTIONS)


def _draw_players(random: np.random.Generator, users: int, days: int) -> _Players:
    taste = random.dirichlet(np.full(len(GENRES), 0.3), users)
    genres = (random.random((users, 4, 1)) > taste.cumsum(1)[:, None, :-1]).sum(2)
    joins = np.maximum(0, random.uniform(-0.8, 0.9, users)) * days
    leaves = joins + random.exponential(0.8 * days, users)
    returns = np.where(random.random(users) < 0.5, leaves + random.uniform(10, 40, users), np.inf)
    return _Players(taste, _hits_first(random, genres), random.lognormal(-1.85, 0.7, users), joins, leaves, returns)


def _hits_first(random: np.random.Generator, genres: np.ndarray) -> np.ndarray:
    """A game of each genre, by Zipf's law."""
    popularity = np.arange(1, GAMES_PER_GENRE + 1) ** -1.4
    return random.choice(GAMES_PER_GENRE, genres.shape, p=popularity / popularity.sum()) * len(GENRES) + genres


def _sessions(random: np.random.Generator, players: _Players, days: int) -> tuple[np.ndarray, ...]:
    """(user, game, time) of each login. Interest in a game wears off, and play thins out before a player leaves."""
    shape = players.games.shape
    picked_up = players.joins[:, None] + random.uniform(0, 1, shape) * [0, 0.1, 0.4, 0.7] * days
    lasts = random.exponential(days, shape) + 3
    played = np.minimum(lasts, days - picked_up).clip(0)
    spell = np.repeat(np.arange(players.games.size), random.poisson(players.pace[:, None] * played).ravel())
    user = spell // shape[1]
    age = random.random(len(spell)) * played.ravel()[spell]
    time = picked_up.ravel()[spell] + age
    present = np.where(time < players.returns[user], ((players.leaves[user] - time) / 14).clip(0, 1), 1)
    kept = random.random(len(spell)) < present * (1 - 0.7 * age / lasts.ravel()[spell])
    return user[kept], players.games.ravel()[spell[kept]], time[kept]


def _impressions(
    random: np.random.Generator, players: _Players, user: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, ...]:
    """(user, game, time, position, clicked) of slates of ads, each of different genres, shown at some visits."""
    slates = np.flatnonzero(random.random(len(user)) < 0.115)
    genres = random.random((len(slates), len(GENRES))).argsort(1)[:, :SLATE].ravel()
    game = _hits_first(random, genres)
    user = np.repeat(user[slates], SLATE)
    time = np.repeat(time[slates], SLATE)
    position = np.tile(np.arange(1, SLATE + 1), len(slates))
    plays_it = (players.games[user] == game[:, None]).any(1)
    appeal = random.normal(0, 0.4, GAMES)[game]
    logit = -3.1 + 3.6 * np.sqrt(players.taste[user, genres]) + 0.6 * plays_it + appeal - 0.15 * position
    return user, game, time, position, random.logistic(size=len(game)) < logit


def _in_time_order(time: np.ndarray, days: int) -> np.ndarray:
    return np.argsort(time, kind="stable")[: np.count_nonzero(time < days)]


def _timestamps(time: np.ndarray) -> pa.Array:
    return pa.array(START + (time * DAY).astype(np.int64) // 1_000_000 * 1_000_000, TIME)
