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
    command: [--appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, *password,
      --user, ugl_reader, "on", ">${UGL_READER_PASSWORD}", ~*, +@read, +@connection, -@dangerous]
    environment: {REDISCLI_AUTH: *password}
    volumes: [redis:/data]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck: {<<: *health, test: redis-cli ping | grep PONG}
    restart: unless-stopped

  storage:
    image: chrislusf/seaweedfs:4.18
    command: [mini, -dir=/data, -s3.port=9000, -webdav=false, -admin.ui=false]
    environment: {AWS_ACCESS_KEY_ID: ugl, AWS_SECRET_ACCESS_KEY: *password}
    volumes: [objects:/data]
    ports: ["127.0.0.1:9000:9000"]
    healthcheck:
      <<: *health
      # The first check makes the bucket.
      test: echo s3.bucket.list | weed shell | grep -w ugl || { echo s3.bucket.create -name ugl | weed shell; false; }
    restart: unless-stopped

  mlflow:
    <<: *ugl
    command:
      - sh
      - -ec
      - |
        mlflow db upgrade postgresql+psycopg://ugl@postgres/mlflow
        exec mlflow server --host=0.0.0.0 --workers=2 --backend-store-uri=postgresql+psycopg://ugl@postgres/mlflow \
          --artifacts-destination=s3://ugl/mlflow --allowed-hosts='mlflow:5000,localhost:*,127.0.0.1:*'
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

  reader-account:
    <<: *ugl
    command: [python, -m, ugl.integrations.feast.reader_account]
    environment:
      FEAST_FS_YAML_FILE_PATH: /repo/feature_store.yaml
      READER_PASSWORD: &reader-password ${UGL_READER_PASSWORD:?set it to the output of openssl rand -hex 16}
      UGL_PASSWORD: *password
      UGL_POSTGRES: postgres:5432
      UGL_REDIS: redis:6379
    volumes: ["./compose/feature_store.yaml:/repo/feature_store.yaml:ro"]
    depends_on: {postgres: {condition: service_healthy}}
    restart: "no"

  feast:
    <<: *ugl
    command: [feast, --chdir=/repo, serve, --host=0.0.0.0, --registry_ttl_sec=10, --no-access-log,
      --max-requests=0, --max-requests-jitter=0]
    environment: &reader
      FEAST_FS_YAML_FILE_PATH: /repo/feature_store.yaml
      MLFLOW_TRACKING_URI: http://mlflow:5000
      READER_PASSWORD: *reader-password
      UGL_POSTGRES: postgres:5432
      UGL_REDIS: redis:6379
    volumes: &reader-store ["./compose/reader_store.yaml:/repo/feature_store.yaml:ro"]
    ports: ["127.0.0.1:6566:6566"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:6566/health')"]
    depends_on: {reader-account: {condition: service_completed_successfully}, redis: {condition: service_healthy}}

  serve:
    <<: *ugl
    command: [ugl, serve, --host=0.0.0.0]
    environment: *reader
    volumes: *reader-store
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/ready')"]
    depends_on: {mlflow: {condition: service_healthy}, redis: {condition: service_healthy}}

configs:
  mlflow-database:
    content: CREATE DATABASE mlflow;

volumes: {postgres: {}, redis: {}, objects: {}}
