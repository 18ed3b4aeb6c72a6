"""User vectors, click, churn and spend models, and top items from a raw behaviour log."""

import importlib
import os
from typing import Any

__version__ = "0.2.0"

# Set before any of these libraries loads: the product sends no telemetry.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
# MLflow would also print tips, a progress bar for every small copy, and its URI with any password in it.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
# OpenMP threads that spin while they wait make training twenty times slower as soon as another program wants a core.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

# Loaded on first use, so that `import ugl` costs nothing.
_EXPORTS = {
    "Config": "ugl.config",
    "run": "ugl.api.pipeline",
    "refresh": "ugl.api.pipeline",
    "compile": "ugl.api.pipeline",
    "submit": "ugl.api.pipeline",
    "clean": "ugl.api.pipeline",
    "validate": "ugl.api.data",
    "tokens": "ugl.api.data",
    "simulate": "ugl.api.data",
    "download": "ugl.api.data",
    "lookup": "ugl.api.serving",
    "history": "ugl.api.serving",
    "promote": "ugl.api.serving",
    "rollback": "ugl.api.serving",
    "status": "ugl.api.serving",
    "erase": "ugl.api.serving",
    "InputError": "ugl.schema.errors",
    "UglError": "ugl.schema.errors",
    "pretrain": "ugl.api.pretraining",
    "embed": "ugl.api.models",
    "predict": "ugl.api.models",
    "recommend": "ugl.api.answers",
    "similar": "ugl.api.answers",
    "evaluate": "ugl.api.answers",
    "ui": "ugl.api.models",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'ugl' has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)
