from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.tournament import choose_winner
from ugl.schema.errors import InputError
from ugl.schema.results import ModelResult


def adfm(dataset: Path, config: Config, candidates: list[Path], out: Path, checkpoints: Path | None = None) -> None:
    """Fit ADFM, with the winning encoder's vector as an input. It needs labels with an item."""
    data = Dataset(dataset)
    result = ModelResult(name="adfm", role="downstream")
    if config.scorer.members == ("adfm",) and not data.manifest.task.has_item:
        raise InputError("ADFM scores (user, item) rows, and these labels have no item. Use another preset.")
    if "adfm" not in config.scorer.members or not data.manifest.task.has_item:
        result.write(out)
        return

    from ugl.models.user_encoder import UserEncoder
    from ugl.scoring.fold import Fold
    from ugl.scoring.networks import NeuralMember
    from ugl.training.loop import failing_alone

    folders = {ModelResult.read(folder).name: folder for folder in candidates}
    winner = choose_winner(map(ModelResult.read, candidates))
    fold = Fold(data, config, checkpoints)
    encoder = UserEncoder.load(folders[winner.name] / "encoder")
    with failing_alone(result, out):
        member, result = NeuralMember.fit("adfm", encoder, fold, result)
        fold.report(out, result, member.held_out_logits(fold))
