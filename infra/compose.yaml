# Real services for one machine, reachable from localhost alone. docs/serving.md says how to start and use them.
name: ugl

x-ugl: &ugl
  build: {context: .., dockerfile: infra/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped

x-health: &health {interval: 5s, timeout: 5s, retries: 30}

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: ugl
      POSTGRES_PASSWORD: &password ${UGL_PASSWORD:?set it to the output of openssl rand -hex 16}
      POSTGRES_DB: feast
    configs: [{source: mlflow-database, target: /docker-entrypoint-initdb.d/mlflow.sql}]
    volumes: [postgres:/var/lib/postgresql/data]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck: {<<: *health, test: pg_isready -h 127.0.0.1 -U ugl}
    restart: unless-stopped

  redis:
    image: redis:7.4
    command: [--appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, *password]
    environment: {REDISCLI_AUTH: *password}
    volumes: [redis:/data]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck: {<<: *health, test: redis-cli ping | grep PONG}
    restart: unless-stopped

  storage:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    # The folder becomes the bucket.
    entrypoint: [sh, -c, mkdir -p /data/ugl && exec minio server /data]
    environment: {MINIO_ROOT_USER: ugl, MINIO_ROOT_PASSWORD: *password, MINIO_BROWSER: "off", MINIO_UPDATE: "off"}
    volumes: [storage:/data]
    ports: ["127.0.0.1:9000:9000"]
    healthcheck: {<<: *health, test: mc ready local}
    restart: unless-stopped

  mlflow:
    <<: *ugl
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --workers=2
      - --backend-store-uri=postgresql+psycopg://ugl@postgres/mlflow
      - --artifacts-destination=s3://ugl/mlflow
      - --allowed-hosts=localhost:*,127.0.0.1:*
    environment:
      PGPASSWORD: *password
      AWS_ENDPOINT_URL: http://storage:9000
      AWS_ACCESS_KEY_ID: ugl
      AWS_SECRET_ACCESS_KEY: *password
      AWS_DEFAULT_REGION: us-east-1
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
    depends_on: {postgres: {condition: service_healthy}, storage: {condition: service_healthy}}

  feast:
    <<: *ugl
    command: [feast, --chdir=/repo, serve, --host=0.0.0.0, --registry_ttl_sec=10, --no-access-log]
    environment: {UGL_PASSWORD: *password, UGL_POSTGRES: "postgres:5432", UGL_REDIS: "redis:6379"}
    volumes: ["./compose/feature_store.yaml:/repo/feature_store.yaml:ro"]
    ports: ["127.0.0.1:6566:6566"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:6566/health')"]
    depends_on: {postgres: {condition: service_healthy}, redis: {condition: service_healthy}}

configs:
  mlflow-database:
    content: CREATE DATABASE mlflow;

volumes: {postgres: {}, redis: {}, storage: {}}
