"""One writer at a time, as Feast's registries lose simultaneous writes. A killed holder frees the lock."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from sqlalchemy import NullPool, create_engine, make_url, text

from ugl.feature_repo.store_file import POSTGRES_TIMEOUT, StoreFile
from ugl.schema.errors import UglError

log = logging.getLogger(__name__)

WAIT_SECONDS = 3600
_ADVISORY_KEY = int.from_bytes(b"ugl")


@contextmanager
def writer_lock(file: StoreFile) -> Iterator[Callable[[], object]]:
    """Yields a check that raises if the lock has been lost since, as it is when PostgreSQL restarts."""
    if file.has_postgres:
        url = make_url(file.registry["path"]).set(drivername="postgresql+psycopg")
        engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args=POSTGRES_TIMEOUT)
        with engine.connect() as session:
            # A machine that vanishes would otherwise keep the lock for two hours.
            session.execute(text("SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10"))
            _wait_until(lambda: session.scalar(text("SELECT pg_try_advisory_lock(:key)"), {"key": _ADVISORY_KEY}))
            yield lambda: session.execute(text("SELECT 1"))
    else:
        lock = FileLock(f"{file.registry_file or file.path}.lock")
        _wait_until(lambda: _try_to_take(lock))
        try:
            yield lambda: None
        finally:
            lock.release()


def _try_to_take(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


def _wait_until(taken: Callable[[], bool]) -> None:
    if taken():
        return
    log.info("Waiting for another publisher to finish.")
    deadline = time.monotonic() + WAIT_SECONDS
    while not taken():
        if time.monotonic() > deadline:
            raise UglError(f"Another publisher has held Feast for {WAIT_SECONDS // 60} minutes. Nothing was changed.")
        time.sleep(0.2)
