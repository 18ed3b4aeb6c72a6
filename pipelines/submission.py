"""Brings a cluster in line with a commit. Every name follows from content, so doing it twice changes nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kfp import Client
from kfp.dsl.base_component import BaseComponent
from kfp_server_api import ApiException
from pydantic import BaseModel

from ugl.config import Config
from ugl.pipelines.compiling import build_dag, hashed_name, version_name, write_yaml
from ugl.pipelines.dags import Request
from ugl.pipelines.deployment import Deployment
from ugl.pipelines.kfp_client import listed, open_client
from ugl.pipelines.runs import PIPELINE_ROOT
from ugl.schema.errors import InputError

EXPERIMENT = "ugl"


class Submission(BaseModel):
    run_name: str
    run_id: str
    state: str | None
    # False when an earlier submission started the run.
    started: bool
    schedules: list[str]


def submit(config: Config, deployment: Deployment, host: str | None, request: Request) -> Submission:
    if deployment.schedules.refresh and not config.input.events:
        raise InputError("A scheduled refresh needs the log: name it in the config's `input.events`.")
    deployment = _with_pipeline_root(deployment)
    training, refresh = (build_dag(name, config, deployment, request) for name in ("training", "refresh"))
    experiment_settings = config.model_dump(mode="json"), request.task, str(request.encoder or "")
    run_name = hashed_name(training.name, experiment_settings, deployment.image, deployment.retrain_counter)
    with open_client(host, deployment.namespace) as client:
        experiment = _find_or_create(
            lambda: listed(client.list_experiments, "experiments", EXPERIMENT, namespace=deployment.namespace),
            lambda: client.create_experiment(EXPERIMENT, namespace=deployment.namespace),
        )
        cluster = _Cluster(client, deployment, experiment.experiment_id)
        trainer = cluster.upload(training)
        refresher = cluster.upload(refresh)
        run, started = cluster.run_once(run_name, trainer)
        schedules = [
            cluster.schedule(training.name, trainer, deployment.schedules.retrain),
            cluster.schedule(refresh.name, refresher, deployment.schedules.refresh),
        ]
    return Submission(
        run_name=run_name, run_id=run.run_id, state=run.state, started=started, schedules=list(filter(None, schedules))
    )


def _with_pipeline_root(deployment: Deployment) -> Deployment:
    """`ugl erase` knows only the variable, so the runs must not go anywhere else."""
    if not (root := os.environ.get(PIPELINE_ROOT)):
        return deployment
    if (deployment.pipeline_root or root).rstrip("/") != root.rstrip("/"):
        raise InputError(f"`pipeline_root` in the deployment settings is not {PIPELINE_ROOT}. Remove one of the two.")
    return deployment.model_copy(update={"pipeline_root": root})


@dataclass(frozen=True)
class _Cluster:
    client: Client
    deployment: Deployment
    experiment_id: str

    def upload(self, dag: BaseComponent) -> dict[str, Any]:
        """Returns the arguments with which a run or a schedule uses this version."""
        client = self.client
        namespace = self.deployment.namespace
        name = version_name(dag)
        with TemporaryDirectory() as scratch:
            file = Path(scratch, f"{name}.yaml")
            write_yaml(dag, file)
            pipeline_id = _find_or_create(
                lambda: listed(client.list_pipelines, "pipelines", dag.name, namespace=namespace),
                lambda: client.upload_pipeline(str(file), dag.name, namespace=namespace),
            ).pipeline_id
            version_id = _find_or_create(
                lambda: listed(client.list_pipeline_versions, "pipeline_versions", name, pipeline_id=pipeline_id),
                lambda: client.upload_pipeline_version(str(file), name, pipeline_id),
            ).pipeline_version_id
        return {
            "pipeline_id": pipeline_id,
            "version_id": version_id,
            "service_account": self.deployment.service_account,
            # KFP's driver reads the run's, and not the one that is compiled in.
            "pipeline_root": self.deployment.pipeline_root,
        }

    def run_once(self, name: str, version: dict[str, Any]) -> tuple[Any, bool]:
        """KFP lets runs share a name. If two submissions race, both keep the older run and stop the other."""

        def runs() -> list[Any]:
            return listed(self.client.list_runs, "runs", name, experiment_id=self.experiment_id)

        created = None if runs() else self.client.run_pipeline(self.experiment_id, name, **version)
        kept, *extra = runs()
        for run in extra:
            if run.state in ("PENDING", "RUNNING"):
                self.client.terminate_run(run.run_id)
        return kept, created is not None and created.run_id == kept.run_id

    def schedule(self, pipeline: str, version: dict[str, Any], cron: str | None) -> str | None:
        """A recurring run cannot be edited, so it is replaced. The new one comes first: a failure never leaves none."""
        prefix = f"{pipeline}-schedule"
        name = hashed_name(prefix, version, cron) if cron else None

        def schedules() -> list[Any]:
            found = listed(self.client.list_recurring_runs, "recurring_runs", experiment_id=self.experiment_id)
            return [schedule for schedule in found if schedule.display_name.startswith(prefix)]

        if name and all(schedule.display_name != name for schedule in schedules()):
            # KFP's cron starts with seconds, and by default it makes up for every run that it missed.
            self.client.create_recurring_run(
                self.experiment_id, name, cron_expression=f"0 {cron}", no_catchup=True, **version
            )
        existing = schedules()
        kept = next((schedule for schedule in existing if schedule.display_name == name), None)
        if kept is not None and kept.status != "ENABLED":
            self.client.enable_recurring_run(kept.recurring_run_id)
        for schedule in existing:
            # Disabled, not deleted: a schedule owns its runs, and deleting it would end one that is in progress.
            if schedule is not kept and schedule.status != "DISABLED":
                self.client.disable_recurring_run(schedule.recurring_run_id)
        return name


def _find_or_create(find: Callable[[], list[Any]], create: Callable[[], Any]) -> Any:
    if found := find():
        return found[0]
    try:
        return create()
    except ApiException as error:
        # Another submission got there first.
        if error.status == HTTPStatus.CONFLICT and (found := find()):
            return found[0]
        raise
