"""ugl's publish beside stock `feast materialize` of the same view, and look-ups from the stores that they fill.

    python benchmarks/serving.py [--users 200000] [--large 1000000]

The users are random, with the real fields and a vector of 64. Redis is measured too if `redis-server` is installed.
"""

import argparse
import multiprocessing
import os
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from feast import FeatureStore

import ugl
from ugl.config.serving import ServingConfig
from ugl.feature_repo.store_file import CHOICE_VARIABLE
from ugl.feature_repo.views import STABLE_SERVICE, profile_service, profile_view, user_entity
from ugl.integrations.feast.publisher import publishing
from ugl.integrations.feast.snapshots import Snapshot
from ugl.schema.profile import PROFILE_FIELDS

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
import services
from published import write_store_file

AS_OF = datetime(2026, 1, 1, tzinfo=UTC)
WIDTH = 64
PART_USERS = 100_000
LOOKUPS = 1000
Cost = tuple[float, float]


def user_id(number: int) -> str:
    return str(76561198000000000 + number)


def random_users(users: int, seed: int) -> Iterator[pa.Table]:
    random = np.random.default_rng(seed)
    for start in range(0, users, PART_USERS):
        count = min(PART_USERS, users - start)
        columns = {"user_id": [user_id(start + number) for number in range(count)]}
        for name, (kind, _) in PROFILE_FIELDS.items():
            values = random.exponential(30, count)
            columns[name] = pa.array(values if pa.types.is_floating(kind) else values.astype(int)).cast(kind)
        vectors = pa.FixedSizeListArray.from_arrays(random.standard_normal(count * WIDTH, np.float32), WIDTH)
        yield pa.table(columns | {"embedding": vectors})


def publish(repo: Path, users: int, rounds: int) -> None:
    """With writing the snapshot and reading back. A second round also removes the first's values."""
    os.environ[CHOICE_VARIABLE] = str(repo / "feature_store.yaml")
    config = ServingConfig(grace_minutes=0)
    for seed in range(rounds):
        with publishing() as publisher:
            publisher.snapshots.save(Snapshot(1, AS_OF), random_users(users, seed))
            publisher.switch(publisher.prepare(1, config), config)
            publisher.retire(config)


def materialize(repo: Path, snapshots: Path) -> None:
    store = FeatureStore(repo, fs_yaml_file=repo / "feature_store.yaml")
    view = profile_view("stock", 1, AS_OF, str(snapshots), timedelta(days=7), "")
    store.apply([user_entity(), view, profile_service(STABLE_SERVICE, view)])
    with redirect_stdout(sys.stderr):
        store.materialize(AS_OF - timedelta(days=1), AS_OF + timedelta(days=1))


def timed(work: Callable[..., None], *arguments: object) -> Cost:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(work: Callable[..., None], *arguments: object) -> Cost:
    """Seconds after the imports, and peak GB, of a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(timed, work, *arguments).result()


def sdk_reader(repo: Path) -> Callable[[list[str]], object]:
    store = FeatureStore(repo, fs_yaml_file=repo / "feature_store.yaml")
    service = store.get_feature_service(STABLE_SERVICE)
    return lambda users: store.get_online_features(service, {"user_id": users}).to_dict()


def latencies(readers: dict[str, Callable[[list[str]], object]], users: int, asked: int) -> dict[str, list[float]]:
    """Milliseconds. Readers take turns in runs of 100, since Feast's request cache holds one store at a time."""
    random = np.random.default_rng(0)
    times: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(LOOKUPS // 100):
        for name, read in readers.items():
            read([user_id(0)])
            for _ in range(100):
                ids = list(map(user_id, random.integers(users, size=asked).tolist()))
                times[name].append(1000 * timed(read, ids)[0])
    return times


def compare(kind: str, folder: Path, redis: services.Service | None, users: int, large: int) -> None:
    ours, stock, big = (write_store_file(folder / name, redis).parent for name in ("ours", "stock", "large"))
    (seconds, memory), (stock_seconds, stock_memory) = (
        measure(publish, ours, users, 1),
        measure(materialize, stock, ours / "snapshots" / "v1"),
    )
    print(
        f"| {kind} | publish {users:,} users | {seconds:.1f} s, {memory:.2f} GB ({stock_seconds / seconds:.1f}x) "
        f"| {stock_seconds:.1f} s, {stock_memory:.2f} GB |"
    )
    os.environ[CHOICE_VARIABLE] = str(ours / "feature_store.yaml")
    readers = {"SDK": sdk_reader(ours), "ugl.lookup": ugl.lookup, "stock": sdk_reader(stock)}
    for asked in (1, 100):
        shown = {
            name: "{:.2f} / {:.2f} ms".format(*np.percentile(times, [50, 99]))
            for name, times in latencies(readers, users, asked).items()
        }
        for name in ("SDK", "ugl.lookup"):
            print(f"| {kind} | look up {asked} by {name}, p50 / p99 | {shown[name]} | {shown['stock']} |")
    if large:
        seconds, memory = measure(publish, big, large, 2)
        print(f"| {kind} | publish {large:,} users, then replace them | {seconds:.1f} s, {memory:.2f} GB | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--large", type=int, default=1_000_000, help="users for the memory figure; 0 skips it")
    arguments = parser.parse_args()
    print("| store | work | ugl | stock Feast |\n|---|---|---|---|")
    for kind in ("SQLite", "Redis") if shutil.which("redis-server") else ("SQLite",):
        with (
            TemporaryDirectory() as folder,
            services.redis(Path(folder)) if kind == "Redis" else nullcontext() as redis,
        ):
            compare(kind, Path(folder), redis, arguments.users, arguments.large)


if __name__ == "__main__":
    main()
