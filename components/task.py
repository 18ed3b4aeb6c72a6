"""The stages that fit one task's scorer. `task` is its position among the dataset's tasks."""

from kfp.dsl import Dataset, Input, Model, Output

from ugl.components.definition import component


@component
def examples(dataset: Input[Dataset], matrix: Output[Dataset], task: int = 0) -> None:
    """Compute the point-in-time features of a task's rows."""
    from ugl.components.stage import resumable

    with resumable("Examples", dataset, matrix, task) as work:
        if work.needed:
            from ugl.steps.examples import examples

            examples(work.data, work.config, work.out)


@component
def baselines(dataset: Input[Dataset], matrix: Input[Dataset], models: Output[Model], task: int = 0) -> None:
    """Fit boosted trees on the features."""
    from pathlib import Path

    from ugl.components.stage import resumable

    with resumable("Trees", dataset, models, task) as work:
        if work.needed:
            from ugl.steps.baselines import baselines

            baselines(work.data, work.config, Path(matrix.path), work.out)


@component
def finetune(
    dataset: Input[Dataset],
    matrix: Input[Dataset],
    models: Output[Model],
    encoders: Input[Model] = None,
    task: int = 0,
    control: bool = False,
) -> None:
    """Fit the encoder under a head, and ADFM where the labels have an item. The control has no pretraining."""
    from pathlib import Path

    from ugl.components.stage import folder_of, resumable

    with resumable("Control" if control else "Networks", dataset, models, task, for_new_encoder=control) as work:
        if work.needed:
            from ugl.steps.finetune import finetune

            finetune(
                work.data, work.config, Path(matrix.path), folder_of(encoders), work.out, work.checkpoints, control
            )


@component
def scorer(
    dataset: Input[Dataset],
    matrix: Input[Dataset],
    trees: Input[Model],
    networks: Input[Model],
    blended: Output[Model],
    encoders: Input[Model] = None,
    control: Input[Model] = None,
    task: int = 0,
) -> None:
    """Blend the fitted models into the task's scorer."""
    from pathlib import Path

    from ugl.components.stage import folder_of, resumable

    with resumable("Scorer", dataset, blended, task) as work:
        if work.needed:
            from ugl.steps.scorer import scorer

            fitted = [Path(trees.path), Path(networks.path)]
            scorer(work.data, work.config, Path(matrix.path), folder_of(encoders), fitted, folder_of(control), work.out)
