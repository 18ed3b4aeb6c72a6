"""Find out before any training that its results would have nowhere to go."""

import os

from ugl.integrations.tracking import Registry
from ugl.schema.errors import InputError
from ugl.steps.publish import check_services

SERVICE_VARIABLES = ("MLFLOW_TRACKING_URI", "FEAST_FS_YAML_FILE_PATH")


def preflight() -> None:
    unset = [name for name in SERVICE_VARIABLES if not os.environ.get(name)]
    if unset and "KFP_POD_NAME" in os.environ:
        raise InputError(
            f"A pod's disk goes with the pod, so {' and '.join(unset)} must name real services. "
            "Set them in the ConfigMap that the deployment settings name; infra/kubernetes makes one."
        )
    Registry().check()
    check_services()
