"""Explains the failures of Feast's stores, without loading Feast."""

from collections.abc import Iterator
from contextlib import contextmanager

from ugl.feature_repo.store_file import StoreFile
from ugl.runtime.redaction import redact
from ugl.schema.errors import InputError, UglError

# By package, as the drivers are optional.
_STORE_OF_DRIVER = {
    "redis": "online store (Redis)",
    "sqlite3": "online store (SQLite)",
    "sqlalchemy": "registry",
    "psycopg": "registry",
    "google": "registry",
    "pyarrow": "storage",
}


@contextmanager
def failures_explained(file: StoreFile) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise InputError(f"A store in {file.path} needs a driver: {error}. Install ugl[services].") from None
    except Exception as error:
        store = "storage" if isinstance(error, OSError) else _STORE_OF_DRIVER.get(type(error).__module__.split(".")[0])
        if store is None:
            raise
        cause = redact(str(error)).partition("\n")[0]
        raise UglError(f"Feast's {store}, set in {file.path}, failed: {cause}") from None
