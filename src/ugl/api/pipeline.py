"""Running, compiling and submitting the DAGs. KFP is imported only once the input has passed its quick checks."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ugl.config.loading import ConfigSource, load_config
from ugl.evaluation.report.standing import copy_report
from ugl.pipelines import runs
from ugl.runtime.home import require_home
from ugl.schema.errors import InputError
from ugl.schema.evaluation import Evaluation, Registration
from ugl.schema.models import parse_encoder
from ugl.schema.run import EncoderResult, RunResult, TaskResult
from ugl.schema.serving import Publication, Refresh

if TYPE_CHECKING:
    from ugl.data.tables import TableSource
    from ugl.pipelines.deployment import Deployment
    from ugl.pipelines.submission import Submission

Runner = Literal["subprocess", "docker"]


def run(
    events: TableSource | None = None,
    labels: TableSource | None = None,
    items: TableSource | None = None,
    users: TableSource | None = None,
    config: ConfigSource = None,
    runner: Runner = "subprocess",
    image: str | None = None,
    *,
    task: str | None = None,
    encoder: str | int | None = None,
) -> RunResult:
    """Trains, judges, registers and publishes. With no events here or in the config, the log is simulated.

    `task` names the task of `labels` or of the config's `task`. With `encoder`, "champion" or a version, the tasks
    are fitted on that registered encoder and nothing is pretrained.
    """
    settings = load_config(config)
    if encoder is not None:
        parse_encoder(encoder)

    from ugl.data.sources import Sources

    with runs.new_run("run") as folder:
        files = _event_files(events, folder)
        tables = {
            name: _file(table, folder / f"{name}.parquet")
            for name, table in {"labels": labels, "items": items, "users": users}.items()
            if table is not None
        }
        sources = Sources.of(files, tables.get("labels"), tables.get("items"), tables.get("users"), settings, task)
        sources.check(settings)

        from ugl.pipelines.dags import Request, evaluation_output, training_dag
        from ugl.pipelines.local import LOCAL, execute, local_tasks

        paths = [str(source) for source in (*sources.events, *sources.beside_events) if source]
        tasks = local_tasks(runner, image, settings, paths, folder)
        dag = training_dag(settings, LOCAL, Request(task, encoder, has_labels=labels is not None))
        outputs = execute(dag, {"events": files, **tables}, tasks, folder)
        evaluations = [outputs[evaluation_output(position)] for position in range(len(sources.labels))]
        return _result(
            evaluations, Registration.read(outputs["registration"]), Publication.read(outputs["publication"]), folder
        )


def _result(evaluations: list[Path], registration: Registration, publication: Publication, folder: Path) -> RunResult:
    tasks = {}
    for position, source in enumerate(evaluations):
        evaluation = Evaluation.read(source)
        registered = registration.scorers[evaluation.task]
        report = folder / (f"report-{evaluation.task}.html" if position else "report.html")
        tasks[evaluation.task] = TaskResult(
            task=evaluation.task,
            run_id=registered.run_id,
            run_url=registered.run_url,
            version=registered.version,
            promoted=evaluation.decision.promote,
            report=copy_report(source, registration, evaluation.task, report),
            scorer=evaluation.scorer,
            candidates=[model for model in evaluation.models if model.role == "encoder"],
            models=[model for model in evaluation.models if model.role not in ("encoder", "scorer")],
            sentences=evaluation.sentences,
        )
    main = Evaluation.read(evaluations[0])
    judged = main.encoder
    sentences = [*main.sentences, *(judged.sentences if judged else []), publication.sentence]
    return RunResult(
        **tasks[main.task].model_dump(exclude={"sentences"}),
        sentences=list(filter(None, sentences)),
        winner=main.winner,
        encoder_version=publication.encoder_version,
        encoder=EncoderResult(
            version=registration.encoder_version, promoted=bool(judged and judged.decision.promote), evaluation=judged
        ),
        tasks=tasks,
    )


def refresh(
    events: TableSource | None = None,
    as_of: str | datetime | None = None,
    config: ConfigSource = None,
    runner: Runner = "subprocess",
    image: str | None = None,
) -> Refresh:
    """Serves new features and vectors from the champion."""
    settings = load_config(config)
    require_home()
    with runs.new_run("refresh") as folder:
        files = _event_files(events, folder)

        from ugl.pipelines.dags import refresh_dag
        from ugl.pipelines.local import LOCAL, execute, local_tasks

        tasks = local_tasks(runner, image, settings, files or [file.path for file in settings.input.events], folder)
        arguments = {"events": files, "as_of": str(as_of or "")}
        (refreshed,) = execute(refresh_dag(settings, LOCAL), arguments, tasks, folder).values()
        return Refresh.read(refreshed)


def compile(
    out: str | Path,
    config: ConfigSource = None,
    deployment: Deployment | str | Path | None = None,
    image: str | None = None,
    pipeline: Literal["training", "refresh"] = "training",
    component: str | None = None,
    kubernetes: bool = False,
    *,
    task: str | None = None,
    encoder: str | int | None = None,
) -> None:
    """Writes a pipeline, or one component, as KFP's YAML or as Pipeline and PipelineVersion resources."""
    settings = load_config(config)

    from ugl.pipelines.compiling import as_manifests, build_component, build_dag, write_yaml
    from ugl.pipelines.dags import Request
    from ugl.pipelines.deployment import load_deployment

    target = load_deployment(deployment, image)
    built = (
        build_component(component, target)
        if component
        else build_dag(pipeline, settings, target, Request(task, encoder))
    )
    write_yaml(built, Path(out), as_manifests(built, target) if kubernetes else None)


def submit(
    config: ConfigSource = None,
    deployment: Deployment | str | Path | None = None,
    image: str | None = None,
    host: str | None = None,
    *,
    task: str | None = None,
    encoder: str | int | None = None,
) -> Submission:
    """Uploads both pipelines, starts the run for these settings unless it exists, and reconciles the schedules."""
    settings = load_config(config)

    from ugl.pipelines import submission
    from ugl.pipelines.dags import Request
    from ugl.pipelines.deployment import load_deployment

    return submission.submit(settings, load_deployment(deployment, image), host, Request(task, encoder))


def clean(keep: int = 3) -> tuple[int, int]:
    """Removes old runs' leftovers, and nothing that is registered or served. Returns their number and bytes."""
    if keep < 0:
        raise InputError("The number of runs to keep cannot be negative.")
    return runs.clean(keep)


def _event_files(events: TableSource | None, folder: Path) -> list[str]:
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
