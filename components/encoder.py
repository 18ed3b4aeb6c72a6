"""The stages that make and judge the shared encoder."""

from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from ugl.components.definition import component


@component
def pretrain(dataset: Input[Dataset], candidate: str, encoder: Output[Model]) -> None:
    """Pretrain one candidate's encoder on the log alone, up to the validation rows."""
    from ugl.components.stage import resumable

    with resumable(f"Pretrain {candidate}", dataset, encoder, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.pretrain import pretrain

            pretrain(work.data, work.config, candidate, work.out, work.checkpoints)


@component
def probe(
    dataset: Input[Dataset],
    candidate: str,
    encoder: Input[Model],
    leader: Output[Model],
    earlier: Input[Model] = None,
) -> None:
    """Judge one candidate frozen, and pass on the better of it and the earlier leader."""
    from pathlib import Path

    from ugl.components.stage import folder_of, resumable

    with resumable(f"Probe {candidate}", dataset, leader, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.pretrain import probe

            probe(work.data, Path(encoder.path), folder_of(earlier), work.out)


@component
def choose(dataset: Input[Dataset], leader: Input[Model], encoders: Output[Model]) -> None:
    """Pretrain the winning candidate again, up to the test rows."""
    from pathlib import Path

    from ugl.components.stage import resumable

    with resumable("Refit the winner", dataset, encoders, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.pretrain import choose

            choose(work.data, work.config, Path(leader.path), work.out, work.checkpoints)


@component
def judge(
    dataset: Input[Dataset], encoders: Input[Model], judgement: Output[Artifact], metrics: Output[Metrics]
) -> None:
    """Probe the encoder beside its controls and the champion, and decide whether it replaces that."""
    from pathlib import Path

    from ugl.components.stage import repeated
    from ugl.components.views import show_judgement

    with repeated("Judge the encoder", dataset, judgement, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.judge import judge

            judge(work.data, work.config, Path(encoders.path), work.out)
            show_judgement(work.out, metrics)


@component
def top_items(dataset: Input[Dataset], ranker: Output[Model]) -> None:
    """Fit the ranker behind `ugl recommend`, and measure it against the bestsellers."""
    from ugl.components.stage import resumable

    with resumable("Top items", dataset, ranker, for_new_encoder=True) as work:
        if work.needed:
            from ugl.steps.top_items import top_items

            top_items(work.data, work.config, work.out)
