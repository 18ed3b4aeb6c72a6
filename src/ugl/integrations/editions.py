"""Where editions are kept: in Feast's Redis, or in a file beside its SQLite store.

An edition has a value under each user's ID, and under a few names that no ID can be. One write makes it current.
"""

import itertools
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from ugl.feature_repo.store_file import StoreFile
from ugl.integrations.mlflow.registry import Version
from ugl.runtime.redaction import redact
from ugl.schema.errors import UglError
from ugl.schema.models import Model

BATCH = 1_000
# IDs are trimmed, so none begins with a space.
WHOLE = " whole"
# An edition of its own, which holds the names of the current one, the one before, and any that is being written.
INDEX = "index"
CURRENT, PREVIOUS, DRAFT = " current", " previous", " draft"


def model_key(model: Model, version: Version) -> str:
    """Another MLflow gives out the same numbers."""
    return f"{model.kind} {version.run_id}"


class StoreDownError(UglError):
    """The store does not answer, or has lost its data."""


class Values(Protocol):
    def get(self, edition: str, keys: Sequence[str]) -> list[bytes | None]: ...

    def put(self, edition: str, pairs: Sequence[tuple[str, bytes]]) -> None: ...

    def drop(self, edition: str) -> None: ...

    def erase(self, keys: Sequence[str]) -> None: ...


class SqliteValues:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._threads = threading.local()

    def get(self, edition: str, keys: Sequence[str]) -> list[bytes | None]:
        try:
            identity = self.path.stat().st_ino
        except FileNotFoundError:
            return [None] * len(keys)
        with _failures("SQLite", sqlite3.Error):
            if getattr(self._threads, "identity", None) != identity:
                self._threads.database = sqlite3.connect(self.path, timeout=2)
                self._threads.identity = identity
            query = f"SELECT key, value FROM entries WHERE edition = ? AND key IN ({', '.join('?' * len(keys))})"
            found = dict(self._threads.database.execute(query, [edition, *keys]))
        return [found.get(key) for key in keys]

    def put(self, edition: str, pairs: Sequence[tuple[str, bytes]]) -> None:
        with self._writing() as database, database:
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", ((edition, *pair) for pair in pairs))

    def drop(self, edition: str) -> None:
        with self._writing() as database, database:
            database.execute("DELETE FROM entries WHERE edition = ?", [edition])

    def erase(self, keys: Sequence[str]) -> None:
        if not self.path.exists():
            return
        with self._writing() as database:
            editions = [name for (name,) in database.execute("SELECT DISTINCT edition FROM entries")]
            with database:
                database.executemany(
                    "DELETE FROM entries WHERE edition = ? AND key = ?", itertools.product(editions, keys)
                )
            # Deleted rows stay readable in free pages and in the journal until both are rewritten.
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with _failures("SQLite", sqlite3.Error), closing(sqlite3.connect(self.path, timeout=60)) as database:
            database.execute("PRAGMA journal_mode = WAL")  # Readers then never wait for a writer.
            database.execute("PRAGMA synchronous = NORMAL")
            database.execute("CREATE TABLE IF NOT EXISTS entries (edition, key, value, PRIMARY KEY (edition, key))")
            yield database


class RedisValues:
    """A hash for each key, with a field for each edition."""

    def __init__(self, client: Any, project: str) -> None:
        from redis import RedisError

        self.client = client
        self.prefix = f"ugl:{project}:"
        self.error = RedisError

    def get(self, edition: str, keys: Sequence[str]) -> list[bytes | None]:
        with self._commands() as commands:
            for key in keys:
                commands.hget(self.prefix + key, edition)
            return commands.execute()

    def put(self, edition: str, pairs: Sequence[tuple[str, bytes]]) -> None:
        with self._commands() as commands:
            for key, value in pairs:
                commands.hset(self.prefix + key, edition, value)
            commands.execute()

    def drop(self, edition: str) -> None:
        with self._commands() as commands:
            for keys in _batches(self.client.scan_iter(f"{self.prefix}*", count=BATCH)):
                for key in keys:
                    commands.hdel(key, edition)
                commands.execute()

    def erase(self, keys: Sequence[str]) -> None:
        with self._commands() as commands:
            for key in keys:
                commands.delete(self.prefix + key)
            commands.execute()

    @contextmanager
    def _commands(self) -> Iterator[Any]:
        with _failures("Redis", self.error), self.client.pipeline(transaction=False) as commands:
            yield commands


class Editions:
    """Writers must hold the writer's lock."""

    def __init__(self, values: Values) -> None:
        self.values = values

    @classmethod
    def beside(cls, file: StoreFile, timeout: float | None = None) -> Editions | None:
        """None for an online store of another kind."""
        if file.online_kind == "sqlite":
            online = file.folder / file.section("online_store").get("path", "data/online.db")
            return cls(SqliteValues(online.with_name(f"editions-{file.content['project']}.db")))
        if file.online_kind == "redis":
            from ugl.integrations.feast.stores import redis_client

            return cls(RedisValues(redis_client(file, timeout), file.content["project"]))
        return None

    def current(self) -> str | None:
        (name,) = self.values.get(INDEX, [CURRENT])
        return name.decode() if name else None

    def blob(self, edition: str, name: str) -> bytes | None:
        return self.values.get(edition, [f" {name}"])[0]

    def records(self, edition: str, users: Sequence[str]) -> dict[str, bytes | None]:
        """Or a store that had lost its data would pass everyone off as a newcomer."""
        is_whole, *found = self.values.get(edition, [WHOLE, *users])
        if not is_whole:
            raise StoreDownError("The store no longer has the users' events. Publish them again with `ugl refresh`.")
        return dict(zip(users, found, strict=True))

    def publish(self, edition: str, records: Iterable[tuple[str, bytes]], blobs: Iterable[tuple[str, bytes]]) -> None:
        """The current edition stays until the next, for servers that have not yet switched."""
        current, *outdated = self.values.get(INDEX, [CURRENT, PREVIOUS, DRAFT])
        for name in {name.decode() for name in outdated if name and name != current}:
            self.values.put(name, [(WHOLE, b"")])
            self.values.drop(name)
        self.values.put(INDEX, [(DRAFT, edition.encode())])
        for batch in _batches(records):
            self.values.put(edition, batch)
        for name, content in blobs:
            self.values.put(edition, [(f" {name}", content)])
        if self.values.get(INDEX, [DRAFT]) != [edition.encode()]:
            raise StoreDownError("The store lost what was being written, so nothing was switched. Was it restarted?")
        self.values.put(edition, [(WHOLE, b"1")])
        self.values.put(INDEX, [(PREVIOUS, current or b""), (CURRENT, edition.encode())])

    def erase(self, users: Sequence[str]) -> None:
        self.values.erase([user for user in users if not user.startswith(" ")])


def _batches(values: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(values)
    return iter(lambda: list(itertools.islice(rest, BATCH)), [])


@contextmanager
def _failures(store: str, kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (kind, OSError) as error:
        cause = redact(str(error))[:200]
        raise StoreDownError(f"The store of the users' events ({store}) cannot be used: {cause}") from None
