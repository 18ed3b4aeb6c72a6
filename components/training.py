"""The stages that fit models."""

from kfp.dsl import Dataset, Input, Model, Output

from ugl.components.definition import component


@component
def pretrain(dataset: Input[Dataset], candidate: str, encoder: Output[Model]) -> None:
    """Pretrain one candidate's encoder on the log alone."""
    from ugl.components.stage import resumable

    with resumable(f"Pretrain {candidate}", dataset, encoder) as work:
        if work.needed:
            from ugl.steps.pretrain import pretrain

            pretrain(work.dataset, work.config, candidate, work.out, work.checkpoints)


@component
def finetune(dataset: Input[Dataset], candidate: str, encoder: Input[Model], model: Output[Model]) -> None:
    """Fit one pretrained encoder to the labels."""
    from pathlib import Path

    from ugl.components.stage import resumable

    with resumable(f"Fine-tune {candidate}", dataset, model) as work:
        if work.needed:
            from ugl.steps.finetune import finetune

            finetune(work.dataset, work.config, Path(encoder.path), work.out, work.checkpoints)


@component
def gather(
    first: Input[Model],
    models: Output[Model],
    second: Input[Model] | None = None,
    third: Input[Model] | None = None,
    fourth: Input[Model] | None = None,
) -> None:
    """Join branches into one artifact: KFP has no lists of artifacts outside its loops."""
    import shutil

    from ugl.components.stage import result_folders, stage

    with stage("Gather candidates"):
        for position, folder in enumerate(result_folders(first, second, third, fourth)):
            shutil.copytree(folder, f"{models.path}/{position:03}")


@component
def baselines(dataset: Input[Dataset], model: Output[Model]) -> None:
    """Fit boosted trees on point-in-time counts."""
    from ugl.components.stage import resumable

    with resumable("Counts and trees", dataset, model) as work:
        if work.needed:
            from ugl.steps.baselines import baselines

            baselines(work.dataset, work.config, work.out)


@component
def adfm(dataset: Input[Dataset], candidates: Input[Model], model: Output[Model]) -> None:
    """Fit ADFM on long histories, with the winning encoder's vector as an input."""
    from ugl.components.stage import result_folders, resumable

    with resumable("ADFM", dataset, model) as work:
        if work.needed:
            from ugl.steps.adfm import adfm

            adfm(work.dataset, work.config, result_folders(candidates), work.out, work.checkpoints)


@component
def scorer(
    dataset: Input[Dataset], candidates: Input[Model], trees: Input[Model], adfm: Input[Model], bundles: Output[Model]
) -> None:
    """Choose the winning encoder, and join the fitted models into one scorer."""
    from ugl.components.stage import result_folders, resumable

    with resumable("Scorer", dataset, bundles) as work:
        if work.needed:
            from ugl.steps.scorer import scorer

            scorer(work.dataset, work.config, result_folders(candidates, trees, adfm), work.out, work.checkpoints)
