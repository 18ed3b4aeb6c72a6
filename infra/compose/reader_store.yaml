# feature_store.yaml with accounts that can only read, for the servers that other teams reach.
project: ugl
provider: local
registry:
  registry_type: sql
  path: postgresql+psycopg://ugl_reader:${READER_PASSWORD}@${UGL_POSTGRES}/feast
  cache_ttl_seconds: 60
  sqlalchemy_config_kwargs: {pool_pre_ping: true}
online_store:
  type: redis
  connection_string: ${UGL_REDIS},username=ugl_reader,password="${READER_PASSWORD}"
offline_store: duckdb
entity_key_serialization_version: 3
