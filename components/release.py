"""The stages that judge a model and serve it. They read or change the champion, so none is ever reused."""

from kfp.dsl import HTML, Artifact, ClassificationMetrics, Dataset, Input, Markdown, Metrics, Model, Output

from ugl.components.definition import component


@component
def evaluate(
    dataset: Input[Dataset],
    validation: Input[Artifact],
    candidates: Input[Model],
    trees: Input[Model],
    adfm: Input[Model],
    bundles: Input[Model],
    evaluation: Output[Artifact],
    metrics: Output[Metrics],
    roc: Output[ClassificationMetrics],
    report: Output[HTML],
) -> None:
    """Measure every model on the test rows, and decide whether the scorer replaces the champion."""
    from pathlib import Path

    from ugl.components.stage import repeated, result_folders
    from ugl.components.views import show_evaluation

    with repeated("Evaluate", dataset, evaluation) as work:
        from ugl.steps.evaluate import evaluate

        results = result_folders(candidates, trees, adfm)
        evaluate(work.dataset, Path(validation.path), results, Path(bundles.path), work.config, work.out)
        show_evaluation(work.out, metrics, roc, report)


@component
def register(
    dataset: Input[Dataset],
    candidates: Input[Model],
    trees: Input[Model],
    adfm: Input[Model],
    bundles: Input[Model],
    evaluation: Input[Artifact],
    registration: Output[Artifact],
    mlflow_run: Output[Markdown],
) -> None:
    """Record the run in MLflow, and register the encoder and the scorer under one version number."""
    from pathlib import Path

    from ugl.components.stage import repeated, result_folders
    from ugl.components.views import show_registration

    with repeated("Register", dataset, registration) as work:
        from ugl.steps.register import register

        results = result_folders(candidates, trees, adfm)
        register(work.dataset, results, Path(bundles.path), Path(evaluation.path), work.config, work.out)
        show_registration(work.out, mlflow_run)


@component
def publish(
    dataset: Input[Dataset],
    snapshot: Input[Dataset],
    bundles: Input[Model],
    registration: Input[Artifact],
    publication: Output[Artifact],
) -> None:
    """If the new version won, load its vectors into Feast and make it the champion."""
    from pathlib import Path

    from ugl.components.stage import repeated

    with repeated("Publish", dataset, publication) as work:
        from ugl.steps.publish import publish

        publish(work.dataset, Path(snapshot.path), Path(bundles.path), Path(registration.path), work.config, work.out)


@component
def refresh(
    refreshed: Output[Artifact],
    metrics: Output[Metrics],
    events: list[str] = [],  # noqa: B006 (KFP reads defaults from the signature)
    as_of: str = "",
    config: str = "default",
    run: str = "",
) -> None:
    """Serve new features and vectors from the champion, and measure drift against its training data.

    Args:
        run: Differs for every run, so that no cache key can match an earlier run's.
    """
    from pathlib import Path

    from ugl.components.stage import resolve_config, stage
    from ugl.components.views import show_refresh

    with stage("Refresh"):
        from ugl.steps.refresh import refresh

        refresh(events, as_of or None, resolve_config(config), Path(refreshed.path))
        show_refresh(Path(refreshed.path), metrics)
