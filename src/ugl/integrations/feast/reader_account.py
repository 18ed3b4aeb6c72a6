"""Makes the PostgreSQL account with which the Feast server can read the registry, and change nothing.

Run as a module, with the writer's feature_store.yaml and READER_PASSWORD, before that server starts.
"""

import os
import sys

import psycopg
from psycopg import sql
from sqlalchemy import make_url

from ugl.feature_repo.lock import writer_lock
from ugl.feature_repo.store_file import POSTGRES_TIMEOUT, StoreFile
from ugl.integrations.feast.failures import failures_explained
from ugl.integrations.feast.stores import open_store
from ugl.schema.errors import UglError

READER = "ugl_reader"


def create_reader(file: StoreFile, password: str) -> None:
    """Doing it again changes nothing but the password."""
    address = make_url(file.registry["path"]).set(drivername="postgresql").render_as_string(hide_password=False)
    with failures_explained(file), writer_lock(file):
        # Feast makes its tables and its project at first use, which a reader could not.
        open_store(file).list_feature_services()
        with psycopg.connect(address, connect_timeout=POSTGRES_TIMEOUT["connect_timeout"]) as database:
            reader = sql.Identifier(READER)
            if not database.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [READER]).fetchone():
                database.execute(sql.SQL("CREATE ROLE {}").format(reader))
            database.execute(sql.SQL("ALTER ROLE {} LOGIN PASSWORD {}").format(reader, password))
            database.execute(sql.SQL("GRANT SELECT ON ALL TABLES IN SCHEMA public TO {}").format(reader))


if __name__ == "__main__":
    try:
        create_reader(StoreFile.find(), os.environ["READER_PASSWORD"])
    except UglError as error:
        sys.exit(f"ugl: {error}")
