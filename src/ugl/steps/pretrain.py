from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.schema.results import ModelResult
from ugl.scoring.fold import Fold
from ugl.training.loop import failing_alone
from ugl.training.pretraining import pretrain_encoder


def pretrain(dataset: Path, config: Config, candidate: str, out: Path, checkpoints: Path | None = None) -> None:
    """Pretrain one candidate on the events before the validation rows."""
    fold = Fold(Dataset(dataset), config, checkpoints)
    with failing_alone(ModelResult(name=candidate, role="encoder"), out):
        encoder, result = pretrain_encoder(
            fold.past, fold.cutoff, fold.data.items, config, candidate, checkpoints=fold.checkpoints
        )
        encoder.save(out / "encoder")
        result.write(out)
