# Points ugl and Feast's SDK at the services of compose.yaml. From the checkout: . infra/compose/use.sh
export UGL_POSTGRES=127.0.0.1:5432 UGL_REDIS=127.0.0.1:6379
export FEAST_FS_YAML_FILE_PATH="$PWD/infra/compose/feature_store.yaml"
export MLFLOW_TRACKING_URI=http://127.0.0.1:5000
export AWS_ENDPOINT_URL=http://127.0.0.1:9000 AWS_DEFAULT_REGION=us-east-1
export AWS_ACCESS_KEY_ID=ugl AWS_SECRET_ACCESS_KEY="$UGL_PASSWORD"
