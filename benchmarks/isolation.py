"""Benchmarks register and publish models, which must never reach the user's own services."""

import os


def forget_services() -> None:
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "FEAST_FS_YAML_FILE_PATH", "UGL_RAY_ADDRESS"):
        os.environ.pop(name, None)
