"""The DAGs and their components as YAML. The same settings always give the same bytes."""

import copy
import json
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from kfp.compiler import Compiler
from kfp.compiler.compiler_utils import KubernetesManifestOptions
from kfp.dsl.base_component import BaseComponent
from kfp.dsl.python_component import PythonComponent

from ugl.components import data, encoder, release, task
from ugl.components.parameters import config_parameter
from ugl.config import Config
from ugl.pipelines.dags import Request, refresh_dag, training_dag
from ugl.pipelines.deployment import Deployment
from ugl.runtime.digest import digest
from ugl.runtime.redaction import redact
from ugl.runtime.spelling import suggestion
from ugl.schema.errors import InputError

PIPELINES = ("training", "refresh")
COMPONENTS = {
    name: member
    for module in (data, encoder, task, release)
    for name, member in vars(module).items()
    if isinstance(member, PythonComponent)
}


def build_dag(name: str, config: Config, deployment: Deployment, request: Request | None = None) -> BaseComponent:
    if name not in PIPELINES:
        raise InputError(f"There is no pipeline {name!r}. {suggestion(name, PIPELINES)}")
    settings = config_parameter(config) + (deployment.pipeline_root or "")
    if redact(settings) != settings:
        raise InputError("A URI holds credentials or a query, which would be compiled in. Give them in the Secret.")
    return training_dag(config, deployment, request) if name == "training" else refresh_dag(config, deployment)


def build_component(name: str, deployment: Deployment) -> BaseComponent:
    if name not in COMPONENTS:
        raise InputError(f"There is no component {name!r}. {suggestion(name, COMPONENTS)}")
    component = copy.deepcopy(COMPONENTS[name])
    component.component_spec.implementation.container.image = deployment.image
    return component


def version_name(dag: BaseComponent) -> str:
    """KFP cannot change a version, so its name follows its content."""
    return hashed_name(dag.name, MessageToDict(dag.pipeline_spec), MessageToDict(dag.platform_spec))


def hashed_name(name: str, *content: object) -> str:
    return f"{name}-{digest(json.dumps(content, sort_keys=True))[:12]}"


def write_yaml(component: BaseComponent, out: Path, manifests: KubernetesManifestOptions | None = None) -> None:
    if out.suffix not in (".yaml", ".yml"):
        raise InputError(f"KFP reads pipelines from .yaml files, and {out} is not one.")
    out.parent.mkdir(parents=True, exist_ok=True)
    Compiler().compile(
        component, str(out), kubernetes_manifest_options=manifests, kubernetes_manifest_format=manifests is not None
    )


def as_manifests(dag: BaseComponent, deployment: Deployment) -> KubernetesManifestOptions:
    version = version_name(dag)
    return KubernetesManifestOptions(
        pipeline_name=dag.name,
        pipeline_version_name=version,
        pipeline_version_display_name=version,
        namespace=deployment.namespace,
        include_pipeline_manifest=True,
    )
