"""The stages that judge a model and serve it. They read or change the champion, so none is ever reused."""

from kfp.dsl import HTML, Artifact, ClassificationMetrics, Dataset, Input, Markdown, Metrics, Model, Output

from ugl.components.definition import component


@component
def evaluate(
    dataset: Input[Dataset],
    validation: Input[Artifact],
    trees: Input[Model],
    networks: Input[Model],
    blended: Input[Model],
    evaluation: Output[Artifact],
    metrics: Output[Metrics],
    roc: Output[ClassificationMetrics],
    report: Output[HTML],
    encoders: Input[Model] = None,
    judgement: Input[Artifact] = None,
    control: Input[Model] = None,
    ranker: Input[Model] = None,
    task: int = 0,
) -> None:
    """Measure a task's models on its test rows, and decide whether its scorer replaces the champion."""
    from pathlib import Path

    from ugl.components.stage import folder_of, repeated
    from ugl.components.views import show_evaluation

    with repeated("Evaluate", dataset, evaluation, task) as work:
        from ugl.steps.evaluate import evaluate

        fitted = [Path(models.path) for models in (blended, networks, control, trees) if models is not None]
        evaluate(
            work.data,
            work.config,
            Path(validation.path),
            folder_of(encoders),
            folder_of(judgement),
            fitted,
            work.out,
            folder_of(ranker),
        )
        show_evaluation(work.out, metrics, roc, report)


@component
def register(
    dataset: Input[Dataset],
    blended: Input[Model],
    evaluation: Input[Artifact],
    registration: Output[Artifact],
    mlflow_run: Output[Markdown],
    encoders: Input[Model] = None,
    earlier: Input[Artifact] = None,
    ranker: Input[Model] = None,
    task: int = 0,
) -> None:
    """Record a task's run in MLflow and register its scorer; for the main task, also the new encoder."""
    from pathlib import Path

    from ugl.components.stage import folder_of, repeated
    from ugl.components.views import show_registration

    with repeated("Register", dataset, registration, task) as work:
        from ugl.steps.register import register

        scorer = Path(blended.path)
        register(
            work.data,
            work.config,
            folder_of(encoders),
            scorer,
            Path(evaluation.path),
            folder_of(earlier),
            work.out,
            folder_of(ranker),
        )
        show_registration(work.out, work.data.task.name, mlflow_run)


@component
def publish(
    dataset: Input[Dataset],
    registration: Input[Artifact],
    publication: Output[Artifact],
    summary: Output[Markdown],
    snapshot: Input[Dataset] = None,
    encoders: Input[Model] = None,
) -> None:
    """Make each model that won the champion, and load a winning encoder's vectors into Feast."""
    from pathlib import Path

    from ugl.components.stage import folder_of, repeated
    from ugl.components.views import show_publication

    with repeated("Publish", dataset, publication) as work:
        from ugl.steps.publish import publish

        publish(work.data, work.config, folder_of(snapshot), folder_of(encoders), Path(registration.path), work.out)
        show_publication(work.out, Path(registration.path), summary)


@component
def refresh(
    refreshed: Output[Artifact],
    metrics: Output[Metrics],
    summary: Output[Markdown],
    events: list[str] = [],  # noqa: B006 (KFP reads defaults from the signature)
    as_of: str = "",
    config: str = "default",
    run: str = "",
) -> None:
    """Serve new features and vectors from the champion, and each task's scores; measure drift and quality.

    Args:
        run: Differs for every run, so that no cache key can match an earlier run's.
    """
    from pathlib import Path

    from ugl.components.parameters import resolve_config
    from ugl.components.stage import stage
    from ugl.components.views import show_refresh

    with stage("Refresh"):
        from ugl.steps.refresh import refresh

        refresh(events, as_of or None, resolve_config(config), Path(refreshed.path))
        show_refresh(Path(refreshed.path), metrics, summary)
