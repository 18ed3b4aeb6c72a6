"""Reads what was published, online and point in time. Loads neither torch nor MLflow."""

import logging
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from warnings import catch_warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from feast import FeatureStore, FeatureView
from feast.protos.feast.types.Value_pb2 import Value
from feast.type_map import feast_value_type_to_python_type

from ugl.feature_repo.fields import FIELDS, KEY, TIME_FIELD
from ugl.feature_repo.store_file import StoreFile
from ugl.feature_repo.views import (
    STABLE_SERVICE,
    field_names,
    is_ours,
    pinned_name,
    profile_view,
    published_as_of,
    task_of,
    ttl_of,
    version_of,
    view_name,
)
from ugl.integrations.feast.failures import failures_explained
from ugl.integrations.feast.rows import entity_keys
from ugl.integrations.feast.snapshots import Snapshot, Snapshots
from ugl.integrations.feast.stores import open_store
from ugl.schema.errors import InputError

log = logging.getLogger(__name__)
# Feast's SQLite store has one connection, whose cached statements give threads each other's rows.
_SQLITE_TURNS = threading.Lock()


class _NothingPublishedError(InputError):
    pass


def look_up(users: list[str], version: int | None) -> list[dict[str, Any]]:
    with _reading(version) as (file, feast, view):
        answers = _answers(feast, view, users)
        cached = file.registry_file is not None
        scores = {
            task: _answers(
                feast,
                cast(FeatureView, feast.registry.get_any_feature_view(view_name(service), feast.project, cached)),
                users,
            )
            for service in feast.registry.list_feature_services(feast.project, allow_cache=cached)
            if is_ours(service) and (task := task_of(service))
        }
    return [
        {KEY: user} | answers[at] | ({"scores": {task: scores[task][at] for task in sorted(scores)}} if scores else {})
        for at, user in enumerate(users)
    ]


def _answers(feast: FeatureStore, view: FeatureView, users: list[str]) -> list[dict[str, Any]]:
    # `get_online_features` would first import the driver of every store that is installed.
    with _SQLITE_TURNS if "sqlite" in feast.config.online_store.type else nullcontext():
        found = feast.provider.online_read(feast.config, view, entity_keys(users), field_names(view))
    return [_answer(view, values) for _, values in found]


def _answer(view: FeatureView, values: dict[str, Value] | None) -> dict[str, Any]:
    # For an unknown user, Redis gives empty values.
    if not values or not values["as_of"].ListFields():
        return {"status": "missing"} | dict.fromkeys(field_names(view))
    status = "stale" if datetime.now(UTC) - published_as_of(view) > ttl_of(view) else "fresh"
    fields = {name: feast_value_type_to_python_type(values[name]) for name in field_names(view)}
    # Feast's times are whole seconds.
    return {"status": status} | fields | {"as_of": published_as_of(view)}


def served_snapshot() -> tuple[Snapshots, Snapshot] | None:
    """None if nothing has been published."""
    try:
        with _reading(None) as (file, _, view):
            return Snapshots(file.snapshots), Snapshot(version_of(view), published_as_of(view))
    except _NothingPublishedError:
        return None


def join_history(rows: pa.Table, version: int | None) -> pa.Table:
    """`rows`, in order, each with the values of the latest snapshot at or before its `ts`."""
    if taken := [name for name in FIELDS if name in rows.column_names]:
        raise InputError(f"The rows have a column that the history adds: rename {', '.join(taken)}.")
    with _reading(version) as (file, feast, view):
        found = _join(feast, view, Snapshots(file.snapshots), rows)
    for name, (kind, _) in FIELDS.items():
        rows = rows.append_column(name, found[name].cast(kind))
    if empty := rows["as_of"].null_count:
        log.warning(
            f"{empty:,} of {len(rows):,} rows have no values: version {version_of(view)} has no snapshot of the user "
            f"in the {ttl_of(view) / timedelta(days=1):g} days up to the row. Its latest is as of "
            f"{published_as_of(view):%Y-%m-%d %H:%M:%S} UTC; `ugl refresh --as-of` adds others."
        )
    if early := rows["embedding"].null_count - empty:
        log.warning(f"{early:,} rows have features but no vector, as the encoder was trained on later data.")
    return rows


def _join(feast: FeatureStore, view: FeatureView, snapshots: Snapshots, rows: pa.Table) -> pa.Table:
    if not len(rows):
        return pa.table({name: pa.array([], kind) for name, (kind, _) in FIELDS.items()})
    requests = pa.table({KEY: rows[KEY], TIME_FIELD: rows["ts"], "row": np.arange(len(rows))}).to_pandas()
    # Feast turns on its libraries' deprecation warnings for everyone.
    with _on_disk(view, snapshots, rows["ts"]) as local, catch_warnings(action="ignore", category=DeprecationWarning):
        wanted = [f"{view.name}:{name}" for name in FIELDS]
        job = feast.provider.get_historical_features(
            feast.config, [local], wanted, requests, feast.registry, feast.project, full_feature_names=False
        )
        return job.to_arrow().sort_by("row")


@contextmanager
def _on_disk(view: FeatureView, snapshots: Snapshots, times: pa.ChunkedArray) -> Iterator[FeatureView]:
    """The view over just the snapshots in reach, as local files: to read a bucket DuckDB downloads an extension."""
    version = version_of(view)
    if not (stored := snapshots.find(version)):
        raise InputError(f"Version {version} has no snapshot in {snapshots.location}.")
    first = pc.min(times).as_py()
    last = pc.max(times).as_py()
    # Feast needs one file even when none is in reach.
    needed = [snapshot for snapshot in stored if first - ttl_of(view) <= snapshot.as_of <= last] or stored[-1:]
    with TemporaryDirectory() as scratch:
        for snapshot in needed:
            snapshots.fetch(snapshot, Path(scratch))
        yield profile_view(view.name, version, published_as_of(view), scratch, ttl_of(view), view.owner)


@contextmanager
def _reading(version: int | None) -> Iterator[tuple[StoreFile, FeatureStore, FeatureView]]:
    """Always what is served now: a registry file is read again once it changes, and a database on every call."""
    file = StoreFile.find()
    if file.is_unwritten or ((registry := file.registry_file) and not registry.exists()):
        raise _nothing_published(file)
    with failures_explained(file):
        written = registry and ((status := registry.stat()).st_ino, status.st_mtime_ns)
        feast = _opened(file, (file.text, written))
        cached = registry is not None
        listed = feast.registry.list_feature_services(feast.project, allow_cache=cached)
        if not (services := {service.name: service for service in listed if is_ours(service) and not task_of(service)}):
            raise _nothing_published(file)
        if (name := STABLE_SERVICE if version is None else pinned_name(version)) not in services:
            raise InputError(f"Feast does not serve {name}. It serves {', '.join(sorted(services))}.")
        view = feast.registry.get_any_feature_view(view_name(services[name]), feast.project, cached)
        yield file, feast, cast(FeatureView, view)


@lru_cache(1)
def _opened(file: StoreFile, _state: Hashable) -> FeatureStore:
    return open_store(file)


def _nothing_published(file: StoreFile) -> InputError:
    return _NothingPublishedError(
        f"Nothing has been published to the Feast stores in {file.path}. Publish with `ugl run`, "
        "see with `ugl status` whether an encoder awaits `ugl promote`, "
        "or set UGL_HOME or FEAST_FS_YAML_FILE_PATH to where they are."
    )
