project: ugl
provider: local
registry:
  registry_type: sql
  path: postgresql+psycopg://ugl:${POSTGRES_PASSWORD}@ugl-postgres:5432/feast
  cache_ttl_seconds: 60
  sqlalchemy_config_kwargs: {pool_pre_ping: true}
online_store:
  type: redis
  connection_string: ugl-redis:6379,password="${REDIS_PASSWORD}"
offline_store: duckdb
ugl_snapshots: ${UGL_STORAGE}/snapshots
entity_key_serialization_version: 3
