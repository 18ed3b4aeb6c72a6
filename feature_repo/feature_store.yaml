# Feast's stores on one machine. ugl copies this file to the folder `feast` in UGL_HOME on first use.
# To use other stores, name another such file in FEAST_FS_YAML_FILE_PATH.
project: ugl
provider: local
registry:
  path: ${UGL_HOME}/feast/registry.db
  cache_ttl_seconds: 60
online_store:
  # Under the short name `sqlite`, `feast apply` drops the tables when the same file is reached by another path.
  type: feast.infra.online_stores.sqlite.SqliteOnlineStore
  path: ${UGL_HOME}/feast/online.db
# In this short form, look-ups work where DuckDB is not installed.
offline_store: duckdb
entity_key_serialization_version: 3
# Read by ugl alone: where it keeps the offline data.
ugl_snapshots: ${UGL_HOME}/feast/snapshots
