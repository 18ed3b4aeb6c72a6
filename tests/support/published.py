"""Plain Arrow snapshots, and Feast stores to publish them to, for tests that need no model."""

import itertools
import multiprocessing
import os
import pkgutil
import signal
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
import yaml

from ugl.config.serving import ServingConfig
from ugl.integrations.feast.publisher import publishing
from ugl.integrations.feast.snapshots import Snapshot
from ugl.schema.profile import PROFILE_FIELDS

AS_OF = datetime(2026, 3, 1, tzinfo=UTC)
USERS = ["007", "7", "NA", "76561198000000001", "<script>'; --", "ユーザー"]


def profiles(mark, users=USERS):
    """Every value of user number i is `mark + i`, so that a mixed answer shows."""
    values = mark + np.arange(len(users))
    vectors = pa.FixedSizeListArray.from_arrays(np.repeat(values, 4).astype(np.float32), 4)
    fields = {name: pa.array(values).cast(kind) for name, (kind, _) in PROFILE_FIELDS.items()}
    return pa.table({"user_id": users, "embedding": vectors, **fields})


def serve(version, mark, as_of=AS_OF, users=USERS, **settings):
    config = ServingConfig(**settings)
    with publishing() as publisher:
        publisher.snapshots.save(Snapshot(version, as_of), [profiles(mark, users)])
        publisher.switch(publisher.prepare(version, config), config)
        publisher.retire(config)


def mark_of(answers):
    """The one (version, mark) that all of the answers come from."""
    [found] = {
        (answer["encoder_version"], float(value) - place)
        for place, answer in enumerate(answers)
        for value in (*answer["embedding"], *(answer[name] for name in PROFILE_FIELDS))
    }
    return found


def write_store_file(folder, redis=None, postgres=None, s3=None):
    """A feature_store.yaml in `folder`, with the services given and local files for the rest."""
    project = "".join(filter(str.isalnum, "p" + folder.parent.name + folder.name))
    database = postgres and {"registry_type": "sql", "path": f"{postgres.url}/feast", "cache_ttl_seconds": 1}
    content = {
        "project": project,
        "provider": "local",
        "registry": database or "registry.db",
        "online_store": {"type": "redis", "connection_string": redis.url} if redis else {"type": "sqlite"},
        "offline_store": "duckdb",
        "ugl_snapshots": s3 and f"{s3.url}/{project}",
        "entity_key_serialization_version": 3,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "feature_store.yaml").write_text(yaml.safe_dump(content))
    return folder / "feature_store.yaml"


def in_another_process(action, *arguments, kill_at=None, **options):
    """Starts `action`. `kill_at` is (a method's dotted name, a count): that call of it is `kill -9` instead."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["ugl.integrations.champions", "ugl.integrations.feast.publisher", "mlflow", "redis", "psycopg", "pytest"]
    )
    process = context.Process(target=_run, args=(dict(os.environ), kill_at, action, arguments, options))
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def _run(environment, kill_at, action, arguments, options):
    os.environ.clear()
    os.environ.update(environment)
    if kill_at:
        before_call(pytest.MonkeyPatch(), *kill_at, lambda: os.kill(os.getpid(), signal.SIGKILL))
    action(*arguments, **options)


def before_call(patch, method, count, event):
    """Makes `event` happen just before the count-th call of the method, which then runs as usual."""
    original, calls = pkgutil.resolve_name(method), itertools.count(1)

    def interrupted(*arguments, **options):
        if next(calls) == count:
            event()
        return original(*arguments, **options)

    patch.setattr(method, interrupted)
