"""Opens Feast's stores."""

import uuid
from pathlib import Path
from typing import Any

from feast import FeatureStore, RepoConfig
from feast.errors import FeastError, FeastModuleImportError
from feast.infra.registry.file import FileRegistryStore
from feast.protos.feast.core.Registry_pb2 import Registry as RegistryProto
from pydantic import ValidationError

from ugl.feature_repo.store_file import POSTGRES_TIMEOUT, StoreFile
from ugl.runtime.redaction import redact
from ugl.runtime.storage import atomic_write
from ugl.schema.errors import InputError

_REDIS_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 60}


class AtomicFileRegistryStore(FileRegistryStore):
    """Feast's own empties the file before writing it, which a reader, a kill or a full disk can catch halfway."""

    def update_registry_proto(self, registry_proto: RegistryProto) -> None:
        registry_proto.version_id = str(uuid.uuid4())
        registry_proto.last_updated.GetCurrentTime()
        with atomic_write(self._filepath) as draft:
            Path(draft).write_bytes(registry_proto.SerializeToString())


def open_store(file: StoreFile) -> FeatureStore:
    """The same data as any other client of `file` sees."""
    # Feast's default offline store drops repeated rows. Named in this short form, DuckDB loads only when used.
    settings: dict[str, Any] = file.content | {"registry": file.registry, "offline_store": "duckdb"}
    if file.registry_file:
        settings["registry"]["registry_store_type"] = f"{__name__}.{AtomicFileRegistryStore.__name__}"
    if file.has_postgres:
        engine = {"connect_args": POSTGRES_TIMEOUT, "pool_pre_ping": True}
        settings["registry"]["sqlalchemy_config_kwargs"] = engine | file.registry.get("sqlalchemy_config_kwargs", {})
    if file.online_kind == "redis":
        settings["online_store"] = _redis_settings(file.section("online_store"))
    try:
        config = RepoConfig(**settings, repo_path=file.folder)
        _ = config.registry, config.online_store
    except ValidationError as error:
        # Its own text would quote the values, passwords included.
        causes = "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
        raise InputError(f"Feast refuses {file.path}: {causes}.") from None
    except FeastModuleImportError as error:
        raise ImportError(error) from error
    except FeastError as error:
        raise InputError(f"Feast refuses {file.path}: {redact(str(error))}") from None
    return FeatureStore(repo_path=str(file.folder), config=config)


def redis_client(file: StoreFile, timeout: float | None = None) -> Any:
    """Feast offers no public way to its connection, which knows of clusters and sentinels."""
    from feast.infra.online_stores.redis import RedisOnlineStore, RedisOnlineStoreConfig

    return RedisOnlineStore()._get_client(
        RedisOnlineStoreConfig(**_redis_settings(file.section("online_store"), timeout))
    )


def _redis_settings(section: dict[str, Any], timeout: float | None = None) -> dict[str, Any]:
    # Of two equal keys the later counts, so the user's own timeouts win.
    timeouts = ",".join(f"{key}={timeout or seconds}" for key, seconds in _REDIS_TIMEOUTS.items())
    address = section.get("connection_string", "localhost:6379")
    # A view is written once, so there is nothing newer to protect, and a repair must not be skipped.
    return section | {"connection_string": f"{timeouts},{address}", "skip_dedup": True}
