"""Feast's online store. Values go in and come out through Feast; only what it cannot do depends on the store."""

import gc
import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from feast import FeatureStore, FeatureView
from feast.infra.key_encoding_utils import serialize_entity_key, serialize_entity_key_prefix
from feast.infra.online_stores.helpers import _mmh3, compute_table_id
from feast.protos.feast.types.EntityKey_pb2 import EntityKey
from feast.protos.feast.types.Value_pb2 import Value
from tqdm import tqdm

from ugl.feature_repo.fields import KEY
from ugl.feature_repo.store_file import StoreFile
from ugl.feature_repo.views import field_names, published_as_of
from ugl.integrations.feast.rows import encode, entity_keys
from ugl.integrations.feast.stores import redis_client

BATCH_USERS = 2000
MAX_READ_BACK_STRIDE = 100


class OnlineStore:
    """Any store that Feast has."""

    def __init__(self, feast: FeatureStore, file: StoreFile) -> None:
        self.file = file
        self.feast = feast

    def check(self) -> None:
        """Raises if the store does not answer."""

    def load(self, view: FeatureView, parts: Iterable[pa.Table], users: int) -> None:
        with tqdm(total=users, desc="Loading Feast", unit=" users", disable=None, leave=False) as bar:
            for batch in (batch for part in parts for batch in part.to_batches(BATCH_USERS)):
                with _no_collection():
                    self._write(view, *encode(batch), published_as_of(view))
                bar.update(len(batch))

    def reads_back(self, view: FeatureView, parts: Iterable[pa.Table], users: int) -> bool:
        """Compares every field of evenly spread users: all of a small snapshot, and some from each batch of any."""
        stride = min(users // BATCH_USERS, MAX_READ_BACK_STRIDE) or 1
        for part in parts:
            for batch in part.take(np.arange(len(part))[::-stride]).to_batches(BATCH_USERS):
                keys, expected = encode(batch)
                found = self.feast.provider.online_read(self.feast.config, view, keys, field_names(view))
                if [values for _, values in found] != expected:
                    return False
        return True

    def drop(self, view: FeatureView) -> None:
        self.feast.provider.update_infra(self.feast.project, [view], [], [], [], partial=True)

    def erase(self, views: list[FeatureView], users: list[str]) -> None:
        """Feast has no delete, so the values are blanked."""
        for view in views:
            self._write(
                view, entity_keys(users), [dict.fromkeys(field_names(view), Value())] * len(users), datetime.now(UTC)
            )

    def _write(self, view: FeatureView, keys: list[EntityKey], rows: list[dict[str, Value]], time: datetime) -> None:
        data: list[Any] = [(key, values, time, None) for key, values in zip(keys, rows, strict=True)]
        self.feast.provider.online_write_batch(self.feast.config, view, data, None)

    def _stored_keys(self, users: list[str]) -> list[bytes]:
        version = self.feast.config.entity_key_serialization_version
        return [serialize_entity_key(key, version) for key in entity_keys(users)]


class SqliteStore(OnlineStore):
    def load(self, view: FeatureView, parts: Iterable[pa.Table], users: int) -> None:
        with self._connect() as database:
            # Readers then never wait for a load.
            database.execute("PRAGMA journal_mode = WAL")
            # It repeats the primary key's, and costs a sixth of the load.
            database.execute(f'DROP INDEX IF EXISTS "{self._table(view)}_ek"')
        super().load(view, parts, users)

    def erase(self, views: list[FeatureView], users: list[str]) -> None:
        keys = [(key,) for key in self._stored_keys(users)]
        with self._connect() as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            with database:
                for table in tables.intersection(map(self._table, views)):
                    database.executemany(f'DELETE FROM "{table}" WHERE entity_key = ?', keys)
            # Deleted rows stay readable in free pages and in the journal until both are rewritten.
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _table(self, view: FeatureView) -> str:
        return compute_table_id(self.feast.project, view)

    def _connect(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(Path(self.feast.repo_path, self.feast.config.online_store.path), timeout=60))


class RedisStore(OnlineStore):
    """Feast keeps one hash a user, which all of the project's views share."""

    def check(self) -> None:
        self._client.ping()

    def drop(self, view: FeatureView) -> None:
        """Feast's own deletion holds every user's field names in memory at once."""
        fields = [f"_ts:{view.name}", *(_mmh3(f"{view.name}:{feature.name}") for feature in view.features)]
        pattern = serialize_entity_key_prefix([KEY]) + b"*" + self.feast.project.encode()
        keys = self._client.scan_iter(pattern, count=BATCH_USERS)
        while batch := list(itertools.islice(keys, BATCH_USERS)):
            with self._client.pipeline(transaction=False) as commands:
                for key in batch:
                    commands.hdel(key, *fields)
                commands.execute()

    def erase(self, views: list[FeatureView], users: list[str]) -> None:
        self._client.delete(*(key + self.feast.project.encode() for key in self._stored_keys(users)))
        from redis import ResponseError

        # Its files hold deleted keys until they are rewritten. A managed Redis may forbid this.
        with suppress(ResponseError):
            if self._client.info("persistence").get("aof_enabled"):
                self._client.bgrewriteaof()
            if self._client.config_get("save").get("save"):
                self._client.bgsave(schedule=True)

    @cached_property
    def _client(self) -> Any:
        return redis_client(self.file)


def online_store(file: StoreFile, feast: FeatureStore) -> OnlineStore:
    stores: dict[str, type[OnlineStore]] = {"sqlite": SqliteStore, "redis": RedisStore}
    return stores.get(file.online_kind, OnlineStore)(feast, file)


@contextmanager
def _no_collection() -> Iterator[None]:
    """A batch makes many short-lived objects and no cycles, so the garbage collector would only take time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
