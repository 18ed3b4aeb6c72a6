"""Where and with what the DAGs run. None of this changes what an experiment computes."""

from pathlib import Path
from typing import Annotated

from kfp import kubernetes
from kfp.dsl import PipelineTask
from pydantic import Field, NonNegativeInt

from ugl.components.definition import DEFAULT_IMAGE
from ugl.config.base import Settings
from ugl.config.loading import read_settings, validated

Cron = Annotated[str, Field(pattern=r"^\S+( \S+){4}$")]
_SETTINGS_MOUNT = "/etc/ugl"


class Resources(Settings):
    cpu: Annotated[str, Field(pattern=r"^(\d+(\.\d+)?|\d+m)$", coerce_numbers_to_str=True)] = "2"
    memory: Annotated[str, Field(pattern=r"^\d+[KMGT]i?$")] = "8Gi"
    gpus: NonNegativeInt = 0
    gpu_resource: str = "nvidia.com/gpu"


class Schedules(Settings):
    """Five cron fields, in the time zone of the cluster's scheduler. Null means no schedule."""

    refresh: Cron | None = None
    retrain: Cron | None = None


class Deployment(Settings):
    image: Annotated[str, Field(pattern=r"^\w\S*$")] = DEFAULT_IMAGE
    namespace: str | None = None
    """The Kubeflow profile, on a multi-user install."""
    service_account: str | None = None
    pipeline_root: str | None = None
    """Where steps' artifacts go, such as s3://bucket/runs. By default, the cluster's own store."""
    resources: Resources = Resources()
    training_resources: Resources = Resources()
    """For the steps that train a network."""
    retries: NonNegativeInt = 1
    config_map: str = "ugl-settings"
    """Mounted at /etc/ugl. Its keys in `variables` become environment variables."""
    variables: tuple[str, ...] = (
        "MLFLOW_TRACKING_URI",
        "FEAST_FS_YAML_FILE_PATH",
        "UGL_STORAGE",
        "UGL_MLFLOW_UI_URL",
        "UGL_RAY_ADDRESS",
        "UGL_RAY_STORAGE",
        "UGL_RAY_TRAINERS",
        "AWS_ENDPOINT_URL",
        "AWS_REGION",
    )
    secret: str = "ugl-secrets"
    secret_variables: tuple[str, ...] = (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "POSTGRES_PASSWORD",
        "RAY_AUTH_TOKEN",
        "REDIS_PASSWORD",
    )
    schedules: Schedules = Schedules()
    retrain_counter: NonNegativeInt = 0
    """Raise it to make `ugl submit` train again with the same config and image."""

    def place(self, title: str, task: PipelineTask, trains: bool = False) -> PipelineTask:
        resources = self.training_resources if trains else self.resources
        task.set_display_name(title).set_container_image(self.image)
        # KFP's cache knows neither the files' contents nor the champion.
        task.set_caching_options(False)
        task.set_cpu_request(resources.cpu).set_memory_request(resources.memory).set_memory_limit(resources.memory)
        if resources.gpus:
            task.set_accelerator_type(resources.gpu_resource).set_accelerator_limit(resources.gpus)
        if self.retries:
            task.set_retry(self.retries, backoff_duration="30s")
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", "ugl-step")  # For the network policies.
        kubernetes.use_config_map_as_volume(task, self.config_map, _SETTINGS_MOUNT, optional=True)
        kubernetes.use_config_map_as_env(task, self.config_map, {name: name for name in self.variables}, optional=True)
        kubernetes.use_secret_as_env(task, self.secret, {name: name for name in self.secret_variables}, optional=True)
        return task


def load_deployment(source: Deployment | str | Path | None = None, image: str | None = None) -> Deployment:
    settings = source.model_dump() if isinstance(source, Deployment) else read_settings(str(source)) if source else {}
    return validated(Deployment, settings | ({"image": image} if image else {}))
