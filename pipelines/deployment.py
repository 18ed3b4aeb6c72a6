"""Where and with what the DAGs run. None of this changes what an experiment computes."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from kfp import kubernetes
from kfp.dsl import PipelineTask
from kfp.dsl.structures import ResourceSpec
from pydantic import Field, NonNegativeInt

from ugl.components.definition import DEFAULT_IMAGE
from ugl.config.base import Settings
from ugl.config.loading import read_settings, validated

Cron = Annotated[str, Field(pattern=r"^\S+( \S+){4}$")]
Size = Annotated[str, Field(pattern=r"^\d+[KMGT]i?$")]
_SETTINGS_MOUNT = "/etc/ugl"
# Argo counts it from a step's first start, so with KFP's default of an hour a longer step would never be retried.
_RETRY_WINDOW = "168h"


class Toleration(Settings):
    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoExecute", "NoSchedule", "PreferNoSchedule"] | None = None


class Resources(Settings):
    cpu: Annotated[str, Field(pattern=r"^(\d+(\.\d+)?|\d+m)$", coerce_numbers_to_str=True)] = "500m"
    """A request with no limit: a step uses what the node has to spare."""
    memory: Size = "8Gi"
    """The limit, and unless `memory_request` is set also the request."""
    memory_request: Size | None = None
    gpus: NonNegativeInt = 0
    gpu_resource: str = "nvidia.com/gpu"
    scratch: Size | None = None
    """A volume of each step's own for /tmp, in place of the node's disk."""
    storage_class: str | None = None
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()

    def reserve(self, task: PipelineTask) -> None:
        # Not through the task's setters: each walks the whole stack, which would take seconds for a DAG.
        task.container_spec.resources = ResourceSpec(
            cpu_request=self.cpu,
            memory_request=self.memory_request or self.memory,
            memory_limit=self.memory,
            accelerator_type=self.gpu_resource if self.gpus else None,
            accelerator_count=str(self.gpus) if self.gpus else None,
        )
        if self.scratch:
            kubernetes.add_ephemeral_volume(
                task, "scratch", "/tmp", ["ReadWriteOnce"], self.scratch, self.storage_class
            )
        for label, value in self.node_selector.items():
            kubernetes.add_node_selector(task, label, value)
        for toleration in self.tolerations:
            kubernetes.add_toleration(task, **toleration.model_dump())


class Schedules(Settings):
    """Five cron fields, in the time zone of the cluster's scheduler. Null means no schedule."""

    refresh: Cron | None = None
    retrain: Cron | None = None


class Deployment(Settings):
    # There a failed step loses its report, so bad input stops at a gate; and the UI needs the steps in sections,
    # which kfp.local cannot pass an artifact to.
    on_cluster: ClassVar[bool] = True

    image: Annotated[str, Field(pattern=r"^\w\S*$")] = DEFAULT_IMAGE
    pull_secrets: tuple[str, ...] = ()
    namespace: str | None = None
    """The Kubeflow profile, on a multi-user install."""
    service_account: str | None = None
    pipeline_root: str | None = None
    """Where steps' artifacts go, such as s3://bucket/runs. By default, the cluster's own store."""
    resources: Resources = Resources()
    training_resources: Resources = Resources()
    """For the steps that train a network."""
    retries: NonNegativeInt = 1
    retry_policy: Literal["Always", "OnError", "OnFailure", "OnTransientError"] | None = None
    """By default the cluster's, since KFP before 2.18 refuses a pipeline that names one."""
    config_map: str = "ugl-settings"
    """Mounted at /etc/ugl. Its keys in `variables` become environment variables."""
    variables: tuple[str, ...] = (
        "MLFLOW_TRACKING_URI",
        "FEAST_FS_YAML_FILE_PATH",
        "UGL_STORAGE",
        "UGL_PIPELINE_ROOT",
        "UGL_MLFLOW_UI_URL",
        "UGL_RAY_ADDRESS",
        "UGL_RAY_STORAGE",
        "UGL_RAY_TRAINERS",
        "AWS_ENDPOINT_URL",
        "AWS_DEFAULT_REGION",
        "AWS_EC2_METADATA_DISABLED",
        "AWS_REGION",
    )
    secret: str = "ugl-secrets"
    secret_variables: tuple[str, ...] = (
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "MLFLOW_TRACKING_PASSWORD",
        "MLFLOW_TRACKING_TOKEN",
        "MLFLOW_TRACKING_USERNAME",
        "POSTGRES_PASSWORD",
        "RAY_AUTH_TOKEN",
        "REDIS_PASSWORD",
    )
    schedules: Schedules = Schedules()
    retrain_counter: NonNegativeInt = 0
    """Raise it to make `ugl submit` train again with the same config and image."""

    def place(self, title: str, task: PipelineTask, trains: bool = False, retried: bool = True) -> PipelineTask:
        task.set_display_name(title).container_spec.image = self.image
        # KFP's cache knows neither the files' contents nor the champion.
        task.set_caching_options(False)
        (self.training_resources if trains else self.resources).reserve(task)
        if self.retries and retried:
            task.set_retry(self.retries, "30s", backoff_max_duration=_RETRY_WINDOW, policy=self.retry_policy)
        if self.pull_secrets:
            kubernetes.set_image_pull_secrets(task, list(self.pull_secrets))
        kubernetes.set_security_context(task, run_as_non_root=True)
        kubernetes.add_pod_label(task, "app.kubernetes.io/name", "ugl-step")  # For the network policies.
        kubernetes.use_config_map_as_volume(task, self.config_map, _SETTINGS_MOUNT, optional=True)
        kubernetes.use_config_map_as_env(task, self.config_map, {name: name for name in self.variables}, optional=True)
        kubernetes.use_secret_as_env(task, self.secret, {name: name for name in self.secret_variables}, optional=True)
        return task


def load_deployment(source: Deployment | str | Path | None = None, image: str | None = None) -> Deployment:
    settings = source.model_dump() if isinstance(source, Deployment) else read_settings(str(source)) if source else {}
    return validated(Deployment, settings | ({"image": image} if image else {}))
