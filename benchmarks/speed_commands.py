"""The speed benchmark's rows that time whole processes, start-up included."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

import duckdb
import pandas as pd
from peer_runner import PEERS, interpreter
from speed_inputs import AS_OF, Bench, Line, count_events
from stopwatch import Cost, cost_of, seconds_of

UGL = Path(sys.executable).with_name("ugl")
TABLES = ("events", "labels", "items")


def _same_table(first: Path, second: Path) -> bool:
    """Row for row, in order."""
    query = "SELECT bool_and(a IS NOT DISTINCT FROM b) FROM read_parquet(?) a POSITIONAL JOIN read_parquet(?) b"
    return duckdb.execute(query, [str(first), str(second)]).fetchall() == [(True,)]


def tokens(bench: Bench) -> Iterator[Line]:
    python = interpreter("sql_tokens")
    as_of = AS_OF.isoformat()
    our_table = bench.scratch / "tokens.parquet"
    their_table = bench.scratch / "sql-tokens.parquet"
    for users in bench.each(tiny=300, small=19_100, large=191_000):  # about 1M and 10M events
        events = bench.simulated(users) / "events.parquet"
        ours = cost_of(UGL, "tokens", "--events", events, "--as-of", as_of, "--out", our_table, repeats=2)
        theirs = cost_of(python, PEERS / "sql_tokens.py", events, as_of, their_table, repeats=2)
        if not _same_table(our_table, their_table):
            sys.exit(f"ugl and DuckDB SQL give different tokens for {users} simulated users.")
        result = f"{theirs.seconds / ours.seconds:.1f}x in {ours.gigabytes / theirs.gigabytes:.0%} of the memory"
        size = count_events(events.parent)
        yield Line("`ugl tokens`", size, str(ours), f"DuckDB SQL: {theirs}", result, "2.5x in 50% at 10M events")


def show_help(bench: Bench) -> Iterator[Line]:
    yield Line("`ugl --help`", "", f"{cost_of(UGL, '--help', repeats=5).seconds:.2f} s", target="under 0.3 s")


@cache
def _in_one_process(task: Path, preset: str) -> tuple[Cost, Path]:
    """The cost of a first run, and the UGL_HOME that it leaves."""
    out = task / f"steps-{preset}"
    script = Path(__file__).with_name("one_process.py")
    return cost_of(sys.executable, script, task, preset, out, home=out / "home"), out / "home"


def _table_options(task: Path) -> list[str]:
    return [f"--{table}={task / table}.parquet" for table in TABLES]


def _tournament(bench: Bench) -> tuple[Path, str]:
    """A task and a preset. One size serves, since the stages' start-up does not grow with the log."""
    return (bench.simulated(300), "smoke") if bench.sizes == ["tiny"] else (bench.simulated(3000), "default")


def lookup(bench: Bench) -> Iterator[Line]:
    task = bench.simulated(300)
    _, home = _in_one_process(task, "smoke")
    user = pd.read_parquet(task / "events.parquet")["user_id"][0]
    ours = cost_of(UGL, "lookup", user, home=home, repeats=3).seconds
    theirs = cost_of(sys.executable, "-c", "import feast", repeats=3).seconds
    peer = f"importing Feast: {theirs:.2f} s"
    result = f"{ours - theirs:+.2f} s"
    yield Line("`ugl lookup`", "one user", f"{ours:.2f} s", peer, result, "at most +0.5 s")


def dag(bench: Bench) -> Iterator[Line]:
    _in_one_process(bench.simulated(300), "smoke")  # fills Numba's cache, so that neither side pays for it
    task, preset = _tournament(bench)
    steps = _in_one_process(task, preset)[0].seconds
    run = cost_of(UGL, "run", *_table_options(task), "--config", preset, home=task / "dag-home").seconds
    peer = f"its steps in one process: {steps:.0f} s"
    result = f"{run - steps:+.0f} s"
    yield Line(f"`ugl run`, {preset} preset", count_events(task), f"{run:.0f} s", peer, result, "under +30 s")


def other_commands(bench: Bench) -> Iterator[Line]:
    task, preset = _tournament(bench)
    _, home = _in_one_process(task, preset)
    events = f"--events={task / 'events.parquet'}"
    out = f"--out={task / 'out.parquet'}"
    labels = pd.read_parquet(task / "labels.parquet")
    labels.assign(ts=AS_OF).to_parquet(task / "served.parquet")
    commands = {
        "validate": _table_options(task),
        "embed": [events, out],
        "predict": [events, f"--rows={task / 'labels.parquet'}", out],
        "history": [f"--rows={task / 'served.parquet'}", out],
        "refresh": [events, f"--as-of={AS_OF + timedelta(days=1):%Y-%m-%d}"],
    }
    for command, options in commands.items():
        size = f"{len(labels):,} rows" if command in ("predict", "history") else count_events(task)
        yield Line(f"`ugl {command}`", size, str(cost_of(UGL, command, *options, home=home)))
    yield from _pyfuncs(home, pd.read_parquet(task / "events.parquet"), labels.drop(columns=["label", "split"]))


def _pyfuncs(home: Path, events: pd.DataFrame, rows: pd.DataFrame) -> Iterator[Line]:
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow/mlflow.db")
    stacked = pd.concat([events.assign(record="event"), rows.assign(record="row")])
    for name, table in {"ugl-encoder": events, "ugl-scorer": stacked}.items():
        model = mlflow.pyfunc.load_model(f"models:/{name}@champion")
        for part in (table[table["user_id"] == rows["user_id"].iloc[-1]], table):
            seconds = seconds_of(partial(model.predict, part), repeats=3)
            yield Line(f"pyfunc `{name}`, loaded", f"users: {part['user_id'].nunique():,}", f"{1000 * seconds:,.0f} ms")
