"""The connection to MLflow: the server or database in MLFLOW_TRACKING_URI, else SQLite under UGL_HOME.

MLflow takes seconds to import, so nothing here loads it before there is something to ask it.
"""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

from ugl.runtime.home import create_home, home
from ugl.runtime.redaction import redact
from ugl.runtime.storage import atomic_write
from ugl.schema.errors import UglError

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "ugl"
CONNECT_SECONDS = 10
LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class TrackingStore:
    def __init__(self) -> None:
        self.folder = home() / "mlflow"
        self.database = self.folder / "mlflow.db"
        self.artifacts = self.folder / "artifacts"
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(self.database)
        self.is_local = self.uri == _sqlite_uri(self.database)
        self.address = redact(self.uri).replace("***@", "").rstrip("/")
        self.is_server = self.uri.startswith(("http://", "https://"))

    @property
    def exists(self) -> bool:
        return not self.is_local or self.database.exists()

    @cached_property
    def client(self) -> MlflowClient:
        from mlflow import MlflowClient

        logging.getLogger("mlflow.store").setLevel(logging.WARNING)
        self.check()
        with self.failures_explained():
            if not self.exists:
                self._create_database()
            elif self.is_local:
                self._follow_move()
            return MlflowClient(self.uri)

    def check(self) -> None:
        """One attempt to connect. MLflow's own client would retry for minutes before it said anything."""
        if self.is_local:
            return
        import sqlalchemy
        from mlflow import MlflowClient
        from mlflow.utils.credentials import get_default_host_creds
        from mlflow.utils.rest_utils import http_request_safe

        with self.failures_explained():
            if self.is_server:
                host = get_default_host_creds(self.uri)
                endpoint = "/api/2.0/mlflow/experiments/search"
                http_request_safe(
                    host, endpoint, "POST", json={"max_results": 1}, max_retries=0, timeout=CONNECT_SECONDS
                )
            elif self.uri.startswith(("postgresql", "mysql")):
                timeout = {"connect_timeout": CONNECT_SECONDS}
                sqlalchemy.create_engine(
                    self.uri, poolclass=sqlalchemy.NullPool, connect_args=timeout
                ).connect().close()
            else:
                MlflowClient(self.uri)

    def lock(self) -> FileLock:
        """Makes the processes of one UGL_HOME take turns."""
        create_home()
        return FileLock(self.folder / "lock", is_singleton=True)

    @contextmanager
    def failures_explained(self) -> Iterator[None]:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
            cause = str(error).strip().partition("\n")[0]
            # The original error is dropped because it quotes the URI, password included.
            raise UglError(f"MLflow at {self.address} cannot be used: {redact(cause)}") from None

    def _create_database(self) -> None:
        """Built aside, because MLflow's migrations are not atomic and a half-migrated database cannot be opened."""
        from mlflow import MlflowClient

        with self.lock():
            if not self.exists:
                with atomic_write(self.database) as draft:
                    MlflowClient(_sqlite_uri(Path(draft)))

    def _follow_move(self) -> None:
        """MLflow stores absolute paths, so a moved or copied UGL_HOME would go on using the old folder.

        Its client cannot change them, so this is the one place that touches its tables.
        """
        here = self.artifacts.as_uri()
        with closing(sqlite3.connect(self.database)) as database, database:
            query = "SELECT artifact_location FROM experiments WHERE name = ? AND artifact_location != ?"
            for (old,) in database.execute(query, (EXPERIMENT, here)).fetchall():
                for table, column in LOCATION_COLUMNS:
                    database.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, here))


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    """`suppress` for MLflow, which has one exception class and tells its errors apart by code."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != error_code:
            raise


def _sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"
