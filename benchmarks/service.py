"""`ugl serve` beside `mlflow models serve` and beside Feast's server with a plain LightGBM.

    python benchmarks/service.py [--users 20000 100000 1000000]

The log is random: 12 events a user on 50,000 items with a category and a title, five actions and an amount, and
one user with 10,000 events. The default config is trained on the first size, and refreshed on each later one.
`ugl recommend` is timed too.
"""

import argparse
import http.client
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import psutil
from isolation import forget_services
from stopwatch import cost_of

from ugl.integrations.mlflow.registry import Registry

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
import services

UGL = (sys.executable, "-m", "ugl")
END = pd.Timestamp("2026-05-01", tz="UTC")
LATER = (END + pd.Timedelta(minutes=10)).isoformat()
ITEMS = 50_000
EVENTS_A_USER = 12
HEAVY, HEAVY_EVENTS = "heavy", 10_000
SLATE = 50
CLIENTS = 4
RANDOM = np.random.default_rng(0)
Post = Callable[[str, bytes], Any]
# Makes one request ready, so that building it is not timed.
Prepare = Callable[[], Callable[[Post], object]]


def events_of(users: np.ndarray) -> pd.DataFrame:
    size = len(users)
    columns = {
        "user_id": users,
        "action": RANDOM.choice(["view", "click", "cart", "share", "buy"], size, p=[0.6, 0.2, 0.1, 0.05, 0.05]),
        "item_id": (ITEMS ** RANDOM.random(size) - 1).astype(int).astype(str),
        "ts": END - pd.to_timedelta(RANDOM.integers(1, 90 * 86_400, size), "s"),
        "amount": RANDOM.lognormal(size=size).round(2),
    }
    return pd.DataFrame(columns)


def write_task(folder: Path, events: pd.DataFrame) -> list[str]:
    shown = events.sample(min(len(events), 40_000), random_state=0)[["user_id", "item_id", "ts"]]
    chance = 0.5 / np.log(shown.item_id.astype(int) + 3) + 0.05 * (shown.user_id.str[-1] > "4")
    words = RANDOM.integers(3_000, size=(ITEMS, 4))
    item = np.arange(ITEMS)
    tables = {
        "labels": shown.assign(label=RANDOM.random(len(shown)) < chance),
        "items": pd.DataFrame(
            {"item_id": item, "category": item % 40, "title": [f"w{a} w{b} w{c} w{d}" for a, b, c, d in words]}
        ),
    }
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return [f"--{name}={folder / name}.parquet" for name in tables]


@contextmanager
def connected(server: services.Service) -> Iterator[Post]:
    connection = http.client.HTTPConnection(services.HOST, server.port)

    def post(path: str, body: bytes) -> Any:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer)

    yield post
    connection.close()


def measure(title: str, users: int, server: services.Service, prepare: Prepare, requests: int) -> None:
    def client(calls: list[Callable[[Post], object]]) -> list[float]:
        seconds = []
        with connected(server) as post:
            for call in calls:
                start = time.perf_counter()
                call(post)
                seconds.append(time.perf_counter() - start)
        return seconds

    p50, p99 = 1000 * np.percentile(client([prepare() for _ in range(requests + 10)])[10:], [50, 99])
    shares = [[prepare() for _ in range(requests // CLIENTS)] for _ in range(CLIENTS)]
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        rate = sum(map(len, pool.map(client, shares))) / (time.perf_counter() - start)
    process = psutil.Process(server.process.pid)
    memory = sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True))) / 2**30
    print(f"| {title} | {users:,} | {p50:.1f} | {p99:.1f} | {rate:.0f} | {memory:.2f} |", flush=True)


def posting(path: str, body: Callable[[], object]) -> Prepare:
    def prepare() -> Callable[[Post], object]:
        content = json.dumps(body()).encode()
        return lambda post: post(path, content)

    return prepare


def slate(user: str) -> list[dict[str, str]]:
    return [{"user_id": user, "item_id": str(item), "ts": LATER} for item in RANDOM.integers(ITEMS // 10, size=SLATE)]


def as_json(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", date_format="iso"))


def ugl_serve(folder: Path, users: int, requests: int, is_first: bool) -> None:
    def anyone() -> str:
        return str(RANDOM.integers(users))

    def with_fresh() -> object:
        user = anyone()
        return {"instances": slate(user), "events": as_json(events_of(np.full(10, user)).assign(ts=END))}

    bodies = {"`ugl serve`": lambda: {"instances": slate(anyone())}}
    if is_first:
        bodies |= {"with 10 fresh events": with_fresh, "a user of 10,000 events": lambda: {"instances": slate(HEAVY)}}
    with services.ugl_server(folder) as server:
        for title, body in bodies.items():
            measure(title, users, server, posting("/v1/models/default:predict", body), requests)
        if is_first:
            trees = posting("/v1/models/trees:predict", bodies["`ugl serve`"])
            measure("with `scorer.members: [trees]`", users, server, trees, requests)
        measure("top 10 items", users, server, posting("/v1/recommend", lambda: {"user_id": anyone()}), requests)


def mlflow_serve(folder: Path, events: pd.DataFrame, users: int, requests: int) -> None:
    """The same scorer. The caller has each user's events at hand, at no cost."""
    by_user = events.groupby("user_id")

    def body() -> object:
        user = str(RANDOM.integers(users))
        own = as_json(by_user.get_group(user).assign(record="event"))
        rows = [row | {"record": "row", "action": "", "amount": 0} for row in slate(user)]
        return {"dataframe_records": [*own, *(row | {"ts": events_end} for row in rows)]}

    events_end = events.ts.max().isoformat()
    port = services.free_port()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "--model-uri=models:/ugl-scorer@champion"]
    command += ["--env-manager=local", "--host", services.HOST, "--port", str(port)]
    settings = {
        "MLFLOW_TRACKING_URI": Registry().store.uri,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    with services.running(command, port, folder, services.answers(port, "/ping"), env=os.environ | settings) as server:
        measure("`mlflow models serve`", users, server, posting("/invocations", body), requests)


def feast_and_lightgbm(folder: Path, users: int, requests: int) -> None:
    """One look-up of the user's profile, and 300 trees in the caller's own process, on item features that it holds."""
    items = RANDOM.random((ITEMS, 20))
    x = RANDOM.random((20_000, 160))
    trees = lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(x, x[:, 0] > RANDOM.random(len(x))), 300
    )

    def prepare() -> Callable[[Post], object]:
        body = json.dumps(
            {"feature_service": "user_profile", "entities": {"user_id": [str(RANDOM.integers(users))]}}
        ).encode()
        shown = items[RANDOM.integers(ITEMS, size=SLATE)]

        def call(post: Post) -> object:
            values = [result["values"][0] for result in post("/get-online-features", body)["results"]]
            user = np.resize(np.hstack([value for value in values if isinstance(value, list | float | int)]), 140)
            return trees.predict(np.hstack([np.tile(user, (SLATE, 1)), shown]), num_threads=1)

        return call

    with services.feast_server(folder / "home/feast", registry_seconds=10) as server:
        measure("Feast's server + LightGBM", users, server, prepare, requests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, nargs="+", default=[20_000, 100_000, 1_000_000])
    parser.add_argument("--requests", type=int, default=500)
    arguments = parser.parse_args()
    forget_services()
    commands = []
    print("| 50 items for a user | users | p50, ms | p99, ms | requests a second | GB |\n|---|" + "--:|" * 5)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["UGL_HOME"] = str(folder / "home")
        (log := folder / "events").mkdir()
        for known, users in zip([0, *arguments.users], arguments.users, strict=False):
            owners = np.arange(known, users).astype(str).repeat(EVENTS_A_USER)
            events = events_of(owners if known else np.r_[owners, [HEAVY] * HEAVY_EVENTS])
            events.to_parquet(log / f"{users}.parquet")
            work = ["refresh"] if known else ["run", *write_task(folder, events)]
            commands.append((work[0], users, cost_of(*UGL, *work, "--events", log)))
            if not known:
                (folder / "trees.yaml").write_text("scorer: {members: [trees]}")
                cost_of(
                    *UGL, *work, "--events", log, "--task=trees", "--encoder=champion", f"--config={folder}/trees.yaml"
                )
            ugl_serve(folder, users, arguments.requests, is_first=not known)
            if not known:
                mlflow_serve(folder, events, users, arguments.requests // 5)
                feast_and_lightgbm(folder, users, arguments.requests)
            if users <= 100_000:
                commands.append(
                    ("recommend", users, cost_of(*UGL, "recommend", "--events", log, "--out", folder / "top.parquet"))
                )
    print(*(f"`ugl {name}`, {users:,} users: {cost}" for name, users, cost in commands), sep="\n")


if __name__ == "__main__":
    main()
