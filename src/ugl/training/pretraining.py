"""Pretraining an encoder on the log alone."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import torch

from ugl.config import Config
from ugl.config.objectives import SUMMARY_TERMS
from ugl.data.log import EventLog
from ugl.encoding.bundle import BundleInfo
from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import CodedLog, Vocabulary
from ugl.models.devices import best_device
from ugl.models.encoder import Encoder
from ugl.objectives.corpus import Corpus
from ugl.objectives.objective import Objective, TermFactory
from ugl.objectives.summary import SummaryObjective
from ugl.objectives.terms import find_term
from ugl.schema.errors import InputError
from ugl.schema.results import ModelResult
from ugl.schema.time import instant
from ugl.training.distributed import train_anywhere
from ugl.training.loop import Job, Plan

USERS_A_STEP = 4
FEWEST_STEPS = 300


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
    weights = dict(terms or config.terms(name))
    of_summary = {term: weight for term, weight in weights.items() if isinstance(term, str) and term in SUMMARY_TERMS}
    vocabulary = Vocabulary.fit(past, items, config.encoder.max_items)
    if of_summary:
        vocabulary = vocabulary.for_summary(past, items, config.input)
    torch.manual_seed(config.seed)
    network = Encoder(vocabulary.size, config.encoder).to(best_device())
    result = ModelResult(name=name, role="encoder")
    coded = CodedLog(past, vocabulary, items, config)
    if of_tokens := {find_term(term): weight for term, weight in weights.items() if term not in of_summary}:
        corpus = Corpus(coded, cutoff)
        plan = Plan("pretraining", config.seed, config.pretrain.steps, config.pretrain.learning_rate, checkpoints)
        result.curves["pretrain_loss"] = _minimise(Objective(corpus, network, of_tokens), plan)
        result.notes = corpus.notes
    summary = None
    if of_summary:
        objective = SummaryObjective(coded, cutoff, of_summary)
        settings = config.summary
        # With few users, more steps would only learn each of them by heart.
        steps = min(settings.steps, max(len(past.everyone(cutoff)) // USERS_A_STEP, FEWEST_STEPS))
        plan = Plan("pretraining the summary", config.seed, steps, settings.learning_rate, checkpoints)
        result.curves["pretrain_loss"] = _minimise(objective, plan)
        summary = objective.summary
    info = BundleInfo(
        candidate=name,
        trained=bool(weights),
        cutoff=instant(cutoff),
        encoder_cutoff=instant(cutoff),
        config=config,
        properties=[each.name for each in vocabulary.properties],
    )
    return UserEncoder(info, vocabulary, network, items, summary), result


def _minimise(objective: Objective | SummaryObjective, plan: Plan) -> list[tuple[int, float]]:
    return train_anywhere(Job(objective, lambda _, rng, part: objective(rng, part)), plan).loss_curve
