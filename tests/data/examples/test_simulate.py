import duckdb
import pyarrow.parquet as pq
import pytest

from ugl.data.examples.simulate import is_simulated, simulate
from ugl.schema.errors import InputError
from ugl.schema.tables import EVENTS


@pytest.fixture(scope="module")
def simulation():
    return simulate()


@pytest.fixture(scope="module")
def ask(simulation):
    database = duckdb.connect()
    for name, table in vars(simulation).items():
        database.register(name, table)
    return lambda query: database.sql(query).fetchone()[0]


def test_the_seed_alone_decides_the_log():
    assert simulate(50, 30, seed=1) == simulate(50, 30, seed=1)
    assert simulate(50, 30, seed=1).events != simulate(50, 30, seed=2).events


def test_tables_have_the_canonical_shape(simulation, tmp_path):
    simulation.write(tmp_path / "new")
    assert pq.read_table(tmp_path / "new/events.parquet").schema == EVENTS
    assert pq.read_table(tmp_path / "new/labels.parquet").column_names == [
        "user_id",
        "item_id",
        "ts",
        "label",
        "position",
    ]
    assert 120_000 < len(simulation.events) < 180_000 and 24_000 < len(simulation.labels) < 36_000


def test_every_id_has_attributes(ask):
    assert ask("SELECT count(*) FROM events ANTI JOIN users USING (user_id)") == 0
    assert ask("SELECT count(*) FROM labels ANTI JOIN items USING (item_id)") == 0


def test_four_sources_few_games_a_player_and_a_long_tail(ask):
    assert ask("SELECT count(DISTINCT source) FROM events") == 4
    games = "SELECT count(DISTINCT item_id) AS n FROM events WHERE action = 'login' GROUP BY user_id"
    assert ask(f"SELECT avg((n IN (3, 4))::INT) FROM ({games})") > 0.6
    top_tenth = "SELECT count(*) AS n FROM events GROUP BY item_id ORDER BY n DESC LIMIT 32"
    assert ask(f"SELECT sum(n) FROM ({top_tenth})") > 0.65 * ask("SELECT count(*) FROM events")


def test_some_regulars_leave_and_some_come_back(ask):
    regulars = "SELECT *, ts - lag(ts) OVER (PARTITION BY user_id ORDER BY ts) AS gap FROM events"
    regulars += " QUALIFY count(*) OVER (PARTITION BY user_id) > 50"
    assert ask(f"SELECT count(DISTINCT user_id) FROM ({regulars}) WHERE gap > INTERVAL 21 DAY") > 100
    assert ask(f"SELECT count(*) FROM (SELECT 1 FROM ({regulars}) GROUP BY user_id HAVING max(ts) < '2026-04-01')") > 50


def test_clicks_in_slates_follow_interests_and_reach_the_log_afterwards(ask):
    assert ask("SELECT min(n) FROM (SELECT count(*) AS n FROM labels GROUP BY user_id, ts)") == 4
    played = "SELECT user_id, category FROM events JOIN items USING (item_id) WHERE action = 'login'"
    rate = f"SELECT avg(label) FROM labels JOIN items USING (item_id) {{}} JOIN ({played}) USING (user_id, category)"
    assert ask(rate.format("SEMI")) > 2 * ask(rate.format("ANTI"))
    clicks = "SELECT * FROM events WHERE action = 'click'"
    assert ask(f"SELECT count(*) FROM labels SEMI JOIN ({clicks}) USING (user_id, item_id, ts)") == 0


def test_a_simulated_log_is_recognised_and_no_other(simulation):
    events = simulation.events
    items, actions = events["item_id"].to_pylist(), events["action"].to_pylist()
    assert is_simulated(items, actions) and not is_simulated(map(str.upper, items), actions)


def test_the_smallest_log_and_impossible_sizes():
    assert simulate(1, 1).events.schema == EVENTS
    with pytest.raises(InputError, match="at least one user"):
        simulate(0)
