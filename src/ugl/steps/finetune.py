"""Fits the networks that stand on the encoder: itself under a head, and ADFM where the labels have an item."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ugl.config import Config
from ugl.data.dataset import Dataset
from ugl.encoding.user_encoder import UserEncoder
from ugl.schema.errors import InputError
from ugl.schema.evaluation import UNTRAINED_ADFM
from ugl.schema.results import ModelResult
from ugl.scoring.encoded import Encoded
from ugl.scoring.members import Fitted
from ugl.scoring.networks import fit_network
from ugl.scoring.training_set import TrainingSet
from ugl.steps.encoders import FINAL, FIRST, encoder_bundle
from ugl.training.loop import failing_alone


def finetune(
    data: Dataset,
    config: Config,
    examples: Path,
    chosen: Path | None,
    out: Path,
    checkpoints: Path | None = None,
    control: bool = False,
) -> None:
    """The `control` is the same networks and fits, from the weights that pretraining starts with."""
    has_item = data.task.definition.has_item
    if config.scorer.members == ("adfm",) and not has_item:
        raise InputError("ADFM scores (user, item) rows, and these labels have no item. Use another preset.")
    rows = TrainingSet(data, examples)

    @cache  # a registered encoder serves both fits
    def encoded(bundle: Path) -> Encoded:
        return Encoded(_for_task(bundle, data, config, control), rows.log, rows.labelled.examples)

    first, final = (encoded(encoder_bundle(data, chosen, which)) for which in (FIRST, FINAL))
    members = {"encoder": ModelResult(name=final.encoder.info.candidate, role="encoder")}
    if "adfm" in config.scorer.members and has_item:
        members["adfm"] = ModelResult(
            name=UNTRAINED_ADFM if control else "adfm", role="ablation" if control else "downstream"
        )
    for name, result in members.items():
        with failing_alone(result, out / name):
            fit_network(name, (first, final), rows, result, Fitted(out / name), checkpoints)


def _for_task(bundle: Path, data: Dataset, config: Config, untrained: bool) -> UserEncoder:
    """As the scorer's bundle will hold it."""
    encoder = UserEncoder.load(bundle)
    info = encoder.info.model_copy(update={"config": config.on_encoder(encoder.info.config)})
    encoder = replace(encoder, info=info, items=data.items)
    return encoder.untrained() if untrained else encoder
