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
    gated: bool = False,
) -> None:
    """Check the config and the services, then read, split and fingerprint the data. The dataset carries the config.

    Args:
        candidates: With `tasks` and `pretrains`, what the graph has branches for.
        run: Differs for every run, so that no cache key here or downstream can match an earlier run's.
        gated: Leave it to the component `gate` to fail on bad input.
    """
    from pathlib import Path

    from ugl.components.parameters import check_shape, resolve_config
    from ugl.components.refusals import deferred
    from ugl.components.stage import CONFIG_FILE, stage

    out = Path(dataset.path)
    with stage("Ingest"), deferred(out, gated):
        from ugl.data.sources import Sources
        from ugl.steps.ingest import ingest
        from ugl.steps.preflight import preflight

        settings = resolve_config(config, candidates)
        sources = Sources.of(events, labels or None, items or None, users or None, settings, task or None)
        check_shape(list(sources.labels), tasks, encoder, pretrains)
        preflight()
        ingest(sources, settings, out, encoder)
        (out / CONFIG_FILE).write_text(settings.model_dump_json(exclude_unset=True), encoding="utf-8")


@component
def validate(dataset: Input[Dataset], validation: Output[Artifact], report: Output[HTML], gated: bool = False) -> None:
    """Check every row with Great Expectations. A failure stops the run: here, or if `gated`, at the gate."""
    import shutil
    from pathlib import Path

    from ugl.components.refusals import deferred, pass_on
    from ugl.components.stage import resumable

    if not pass_on(Path(dataset.path), Path(validation.path)):
        with resumable("Validate", dataset, validation) as work, deferred(work.out, gated):
            if work.needed:
                from ugl.steps.validate import validate

                validate(work.data, work.config, work.out)
    shutil.copyfile(Path(validation.path, "validation.html"), report.path)


@component
def gate(validation: Input[Artifact]) -> None:
    """Stop the run, with the cause, if the data was refused."""
    from pathlib import Path

    from ugl.components.refusals import raise_deferred
    from ugl.components.stage import stage

    with stage("Gate"):
        raise_deferred(Path(validation.path))


@component
def features(dataset: Input[Dataset], snapshot: Output[Dataset]) -> None:
    """Compute every user's lifecycle features as of the end of the log."""
    from ugl.components.stage import resumable

    with resumable("Lifecycle features", dataset, snapshot, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.features import features

            features(work.data, work.config, work.out)
