"""From users' files to a checked dataset and its features."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Output

from ugl.components.definition import component


@component
def ingest(
    dataset: Output[Dataset],
    events: list[str] = [],  # noqa: B006 (KFP reads defaults from the signature)
    labels: str = "",
    items: str = "",
    users: str = "",
    config: str = "default",
    task: str = "",
    encoder: str = "",
    candidates: list[str] = [],  # noqa: B006
    tasks: int = 1,
    pretrains: bool = True,
    run: str = "",
) -> None:
    """Check the config and the services, then read, split and fingerprint the data. The dataset carries the config.

    Args:
        candidates: With `tasks` and `pretrains`, what the graph has branches for.
        run: Differs for every run, so that no cache key here or downstream can match an earlier run's.
    """
    from pathlib import Path

    from ugl.components.parameters import check_shape, resolve_config
    from ugl.components.stage import CONFIG_FILE, stage

    with stage("Ingest"):
        from ugl.data.sources import Sources
        from ugl.steps.ingest import ingest
        from ugl.steps.preflight import preflight

        settings = resolve_config(config, candidates)
        sources = Sources.of(events, labels or None, items or None, users or None, settings, task or None)
        check_shape(list(sources.labels), tasks, encoder, pretrains)
        preflight()
        out = Path(dataset.path)
        ingest(sources, settings, out, encoder)
        (out / CONFIG_FILE).write_text(settings.model_dump_json(exclude_unset=True), encoding="utf-8")


@component
def validate(dataset: Input[Dataset], validation: Output[Artifact], report: Output[HTML]) -> None:
    """Check every row with Great Expectations. A failure stops the run."""
    import shutil

    from ugl.components.stage import resumable

    with resumable("Validate", dataset, validation) as work:
        if work.needed:
            from ugl.steps.validate import validate

            validate(work.data, work.config, work.out)
        shutil.copyfile(work.out / "validation.html", report.path)


@component
def features(dataset: Input[Dataset], snapshot: Output[Dataset]) -> None:
    """Compute every user's lifecycle features as of the end of the log."""
    from ugl.components.stage import resumable

    with resumable("Lifecycle features", dataset, snapshot, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.features import features

            features(work.data, work.config, work.out)
