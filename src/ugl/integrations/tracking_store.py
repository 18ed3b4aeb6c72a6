"""The connection to MLflow: the server or database in MLFLOW_TRACKING_URI, else SQLite under UGL_HOME."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request_safe

from ugl.schema.errors import UglError
from ugl.schema.home import home
from ugl.schema.redaction import redact

CONNECT_SECONDS = 10

logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)


class TrackingStore:
    def __init__(self) -> None:
        self.folder = home() / "mlflow"
        self._database = self.folder / "mlflow.db"
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(self._database)
        self.is_local = self.uri == _sqlite_uri(self._database)
        self.is_server = self.uri.startswith(("http://", "https://"))

    @property
    def exists(self) -> bool:
        return not self.is_local or self._database.exists()

    @cached_property
    def client(self) -> MlflowClient:
        self.check()
        with self.failures_explained():
            if not self.exists:
                self._create_database()
            return MlflowClient(self.uri)

    def check(self) -> None:
        """One attempt to connect. MLflow's own client would retry for minutes before it said anything."""
        with self.failures_explained():
            if self.is_server:
                credentials = get_default_host_creds(self.uri)
                endpoint = "/api/2.0/mlflow/experiments/search"
                http_request_safe(
                    credentials, endpoint, "GET", params={"max_results": 1}, max_retries=0, timeout=CONNECT_SECONDS
                )
            elif self.uri.startswith(("postgresql", "mysql")):
                connect_args = {"connect_timeout": CONNECT_SECONDS}
                engine = sqlalchemy.create_engine(self.uri, poolclass=sqlalchemy.NullPool, connect_args=connect_args)
                engine.connect().close()

    def lock(self) -> FileLock:
        """Makes the processes of one UGL_HOME take turns."""
        return FileLock(self.folder / "lock", is_singleton=True)

    @contextmanager
    def failures_explained(self) -> Iterator[None]:
        try:
            yield
        except (MlflowException, sqlalchemy.exc.SQLAlchemyError) as error:
            cause = str(error).strip().partition("\n")[0]
            # The original error is dropped because it quotes the URI, password included.
            raise UglError(redact(f"MLflow at {self.uri} cannot be used: {cause}")) from None

    def _create_database(self) -> None:
        # MLflow's migrations are not atomic, and a half-migrated database cannot be opened again.
        with self.lock(), TemporaryDirectory(dir=self.folder) as scratch:
            if not self.exists:
                draft = Path(scratch, self._database.name)
                MlflowClient(_sqlite_uri(draft))
                draft.replace(self._database)


@contextmanager
def ignoring(*error_codes: str) -> Iterator[None]:
    """`suppress` for MLflow, which has one exception class and tells its errors apart by code."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise


def _sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"
