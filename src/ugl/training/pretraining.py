"""Pretraining an encoder on the log alone."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import torch

from ugl.config import Config
from ugl.data.log import EventLog
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import CodedLog, Vocabulary
from ugl.models.devices import best_device
from ugl.models.encoder import Encoder
from ugl.objectives.corpus import Corpus
from ugl.objectives.objective import Objective, TermFactory
from ugl.objectives.terms import find_term
from ugl.schema.errors import InputError
from ugl.schema.results import ModelResult
from ugl.schema.time import instant
from ugl.training.distributed import train_anywhere
from ugl.training.loop import Job, Plan


def pretrain_encoder(
    log: EventLog,
    cutoff: int,
    items: pa.Table | None,
    config: Config,
    name: str,
    terms: Mapping[str | TermFactory, float] | None = None,
    checkpoints: Path | None = None,
) -> tuple[UserEncoder, ModelResult]:
    """Fit on the events before `cutoff`, with the candidate's terms unless others are given."""
    past = log.before(cutoff)
    if not len(past):
        raise InputError(
            f"The log has no event before {instant(cutoff):%Y-%m-%d %H:%M} to learn from. Give a longer one."
        )
    vocabulary = Vocabulary.fit(past, items, config.encoder.max_items)
    torch.manual_seed(config.seed)
    network = Encoder(vocabulary.size, config.encoder).to(best_device())
    result = ModelResult(name=name, role="encoder")
    if weights := {find_term(term): weight for term, weight in (terms or config.terms(name)).items()}:
        corpus = Corpus(CodedLog(past, vocabulary, items, config), cutoff)
        objective = Objective(corpus, network, weights)
        plan = Plan("pretraining", config.seed, config.pretrain.steps, config.pretrain.learning_rate, checkpoints)
        progress = train_anywhere(Job(objective, lambda _, rng, part: objective(rng, part)), plan)
        result.curves["pretrain_loss"] = progress.loss_curve
        result.notes = corpus.notes
    info = BundleInfo(
        candidate=name, trained=bool(weights), cutoff=instant(cutoff), encoder_cutoff=instant(cutoff), config=config
    )
    return UserEncoder(info, vocabulary, network, items), result
