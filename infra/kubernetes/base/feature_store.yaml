project: ugl
provider: local
registry:
  registry_type: sql
  path: postgresql+psycopg://ugl:${POSTGRES_PASSWORD}@ugl-postgres:5432/feast
  cache_ttl_seconds: 60
online_store:
  type: redis
  connection_string: ugl-redis:6379,password=${REDIS_PASSWORD}
offline_store:
  type: duckdb
  staging_location: ${UGL_STORAGE}/snapshots
entity_key_serialization_version: 3
