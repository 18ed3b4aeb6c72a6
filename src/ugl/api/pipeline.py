"""Running, compiling and submitting the DAGs. KFP is imported only once the input has passed its quick checks."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from ugl.config import Config
from ugl.config.loading import ConfigSource, load_config
from ugl.pipelines import runs
from ugl.schema.errors import InputError
from ugl.schema.evaluation import Evaluation, ModelMetrics, Registration
from ugl.schema.serving import Publication, Refresh

if TYPE_CHECKING:
    from ugl.data.tables import TableSource
    from ugl.pipelines.deployment import Deployment
    from ugl.pipelines.submission import Submission

Runner = Literal["subprocess", "docker"]


class RunResult(BaseModel):
    run_id: str
    run_url: str | None
    winner: str
    promoted: bool
    # What this run registered, and what is served after it. They differ when it was not promoted.
    version: int
    encoder_version: int | None
    report: Path
    scorer: ModelMetrics
    candidates: list[ModelMetrics]
    models: list[ModelMetrics]
    sentences: list[str]


def run(
    events: "TableSource | None" = None,
    labels: "TableSource | None" = None,
    items: "TableSource | None" = None,
    users: "TableSource | None" = None,
    config: ConfigSource = None,
    runner: Runner = "subprocess",
    image: str | None = None,
) -> RunResult:
    """Trains, judges, registers and publishes. With no events here or in the config, the log is simulated."""
    settings = load_config(config)

    from ugl.steps.ingest import check_sources

    with runs.new_run("run") as folder:
        files = _event_files(events, folder)
        tables = {
            name: _file(table, folder / f"{name}.parquet")
            for name, table in {"labels": labels, "items": items, "users": users}.items()
            if table is not None
        }
        check_sources(files, tables.get("labels"), tables.get("items"), tables.get("users"), settings)
        sources = [*files, *tables.values()]
        outputs = _execute("training", {"events": files, **tables}, sources, settings, folder, runner, image)
        evaluation = Evaluation.read(outputs["evaluation"])
        registration = Registration.read(outputs["registration"])
        publication = Publication.read(outputs["publication"])
        return RunResult(
            run_id=registration.run_id,
            run_url=registration.run_url,
            winner=evaluation.winner,
            promoted=publication.promoted,
            version=registration.version,
            encoder_version=publication.encoder_version,
            report=shutil.copyfile(outputs["evaluation"] / "report.html", folder / "report.html"),
            scorer=evaluation.scorer,
            candidates=[model for model in evaluation.models if model.role == "encoder"],
            models=[model for model in evaluation.models if model.role not in ("encoder", "scorer")],
            sentences=[*evaluation.sentences, publication.sentence],
        )


def refresh(
    events: "TableSource | None" = None,
    as_of: str | datetime | None = None,
    config: ConfigSource = None,
    runner: Runner = "subprocess",
    image: str | None = None,
) -> Refresh:
    """Serves new features and vectors from the champion."""
    settings = load_config(config)
    with runs.new_run("refresh") as folder:
        files = _event_files(events, folder)
        arguments = {"events": files, "as_of": str(as_of or "")}
        (refreshed,) = _execute("refresh", arguments, files, settings, folder, runner, image).values()
        return Refresh.read(refreshed)


def compile(
    out: str | Path,
    config: ConfigSource = None,
    deployment: "Deployment | str | Path | None" = None,
    image: str | None = None,
    pipeline: Literal["training", "refresh"] = "training",
    component: str | None = None,
    kubernetes: bool = False,
) -> None:
    """Writes a pipeline, or one component, as KFP's YAML or as Pipeline and PipelineVersion resources."""
    settings = load_config(config)

    from ugl.pipelines.compiling import as_manifests, build_component, build_dag, write_yaml
    from ugl.pipelines.deployment import load_deployment

    target = load_deployment(deployment, image)
    built = build_component(component, target) if component else build_dag(pipeline, settings, target)
    write_yaml(built, Path(out), as_manifests(built, target) if kubernetes else None)


def submit(
    config: ConfigSource = None,
    deployment: "Deployment | str | Path | None" = None,
    image: str | None = None,
    host: str | None = None,
) -> "Submission":
    """Uploads both pipelines, starts the run for these settings unless it exists, and reconciles the schedules."""
    settings = load_config(config)

    from ugl.pipelines import submission
    from ugl.pipelines.deployment import load_deployment

    return submission.submit(settings, load_deployment(deployment, image), host)


def clean(keep: int = 3) -> tuple[int, int]:
    """Removes old runs' leftovers, and nothing that is registered or served. Returns their number and bytes."""
    if keep < 0:
        raise InputError("The number of runs to keep cannot be negative.")
    return runs.clean(keep)


def _execute(
    pipeline: str,
    arguments: dict[str, Any],
    sources: list[str],
    config: Config,
    folder: Path,
    runner: Runner,
    image: str | None,
) -> dict[str, Path]:
    from ugl.pipelines.dags import DAGS
    from ugl.pipelines.local import LOCAL, execute, in_containers, in_subprocesses

    if runner != "docker" and (image or runner != "subprocess"):
        raise InputError("The runner is `subprocess` or `docker`, and only `docker` takes an image.")
    if runner == "docker":
        named = (*config.input.events, config.input.labels, config.input.items, config.input.users)
        tasks = in_containers(image or LOCAL.image, sources + [file.path for file in named if file], folder)
    else:
        tasks = in_subprocesses(config, folder)
    return execute(DAGS[pipeline](config, LOCAL), arguments, tasks, folder)


def _event_files(events: "TableSource | None", folder: Path) -> list[str]:
    tables = [] if events is None else events if isinstance(events, list | tuple) else [events]
    return [_file(table, folder / f"events-{position}.parquet") for position, table in enumerate(tables)]


def _file(table: Any, spare: Path) -> str:
    """Stages are processes of their own, so a data frame reaches them as a file."""
    if isinstance(table, str | Path):
        return str(table)
    import pyarrow.parquet as pq

    from ugl.data.reading.formats import frame_table

    pq.write_table(frame_table(table), spare)
    return str(spare)
