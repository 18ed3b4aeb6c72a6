from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.evaluation.probe import probe
from ugl.models.user_encoder import UserEncoder
from ugl.schema.results import ModelResult
from ugl.scoring.fold import Fold
from ugl.scoring.networks import NeuralMember
from ugl.training.loop import failing_alone


def finetune(dataset: Path, config: Config, pretrained: Path, out: Path, checkpoints: Path | None = None) -> None:
    """Fit a candidate to the labels, and judge its frozen vectors on the side tasks."""
    result = ModelResult.read(pretrained)
    data = Dataset(dataset)
    if result.failure:
        result.write(out)
        return
    fold = Fold(data, config, checkpoints)
    with failing_alone(result, out):
        member, result = NeuralMember.fit("encoder", UserEncoder.load(pretrained / "encoder"), fold, result)
        for task in data.manifest.side_tasks:
            if (
                valid_auc := probe(member.shared_encoder, data.read_events(), data.side_labels(task.name))[0]
            ) is not None:
                result.side_task_auc[task.name] = valid_auc
        member.shared_encoder.save(out / "encoder")
        fold.report(out, result, member.held_out_logits(fold))
