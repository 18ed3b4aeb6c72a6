project: ugl
provider: local
registry:
  registry_type: sql
  path: postgresql+psycopg://ugl:${UGL_PASSWORD}@${UGL_POSTGRES}/feast
  cache_ttl_seconds: 60
  sqlalchemy_config_kwargs: {pool_pre_ping: true}
online_store:
  type: redis
  connection_string: ${UGL_REDIS},password="${UGL_PASSWORD}"
offline_store: duckdb
entity_key_serialization_version: 3
ugl_snapshots: s3://ugl/snapshots
