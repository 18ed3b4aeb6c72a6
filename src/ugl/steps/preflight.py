"""Find out before any training that its results would have nowhere to go."""

import logging
import os
import time

from ugl.feature_repo.store_file import CHOICE_VARIABLE, StoreFile
from ugl.integrations.mlflow.registry import Registry
from ugl.runtime.ray_cluster import check_cluster, on_ray
from ugl.schema.errors import InputError, UglError

log = logging.getLogger(__name__)
# The commit that starts a run on a cluster may also restart a service.
POD_PATIENCE_SECONDS = 300


def preflight() -> None:
    in_pod = "KFP_POD_NAME" in os.environ
    if in_pod and not is_state_remote():
        raise InputError(
            f"A pod's disk goes with the pod, so MLFLOW_TRACKING_URI and {CHOICE_VARIABLE} must name real services, "
            "with `ugl_snapshots` in a bucket. Set them in the ConfigMap that the deployment settings name; "
            "infra/kubernetes makes one."
        )
    deadline = time.monotonic() + POD_PATIENCE_SECONDS * in_pod
    while True:
        try:
            return _check_all()
        except UglError as error:
            if isinstance(error, InputError) or time.monotonic() > deadline:
                raise
            log.info("Waiting: %s", error)
            time.sleep(10)


def _check_all() -> None:
    Registry().check()
    check_services()
    if on_ray():
        check_cluster()


def is_state_remote() -> bool:
    """Whether a run keeps nothing on this machine's disk."""
    tracking = os.environ.get("MLFLOW_TRACKING_URI", "")
    feast = StoreFile.find()
    return (
        tracking.startswith(("http://", "https://"))
        and not feast.is_unwritten
        and feast.registry_file is None
        and feast.online_kind != "sqlite"
        and "://" in feast.snapshots
    )


def check_services() -> None:
    if not (file := StoreFile.find()).is_unwritten and not file.is_local:
        from ugl.integrations.feast.publisher import check_stores

        check_stores(file)
