"""The scorer's neural members, the fine-tuned encoder and ADFM: built, fitted and stored."""

import copy
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ugl.features.matrix import Examples, FeatureSpec
from ugl.models.adfm import Adfm
from ugl.models.devices import best_device, tensor
from ugl.models.ranker import Network, Ranker
from ugl.models.user_encoder import UserEncoder
from ugl.models.vocabulary import CodedLog
from ugl.schema.results import ModelResult
from ugl.scoring.fold import Fold, auc_or_chance
from ugl.training.distributed import train_anywhere
from ugl.training.loop import Job, Part, Plan

MAX_ROWS_A_HISTORY = 4
CALIBRATION_ROWS = 20_000


def _inputs(name: str, encoder: UserEncoder, coded: CodedLog, examples: Examples) -> Examples:
    config = encoder.info.config
    if name == "adfm":
        return examples.with_counts(config.adfm.counts).with_vectors(encoder.network.embed(coded, examples.rows))
    return examples.with_counts(config.finetune.counts)


def _build(name: str, encoder: UserEncoder, spec: FeatureSpec, numbers: int) -> Network:
    config = encoder.info.config
    vocabulary = encoder.vocabulary
    if name == "adfm":
        return Adfm(vocabulary.size, 1 + len(vocabulary.levels), numbers, spec.category_sizes, config.adfm)
    return Ranker(copy.deepcopy(encoder.network), numbers, spec.category_sizes, config.finetune.frozen)


class Batches:
    """Shuffles histories, not rows: a slate's rows travel together, and their history is encoded once."""

    def __init__(self, history: np.ndarray, histories_a_batch: int, seed: int) -> None:
        self.history = history
        self.seed = seed
        rows = histories_a_batch * min(len(history) / (history.max() + 1), MAX_ROWS_A_HISTORY)
        self.an_epoch = math.ceil(len(history) / rows)
        self._latest: dict[int, list[np.ndarray]] = {}

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        key = np.random.default_rng([self.seed, epoch, 1]).permutation(self.history.max() + 1)[self.history]
        return np.array_split(np.argsort(key, kind="stable"), self.an_epoch)

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, self.an_epoch)
        if epoch not in self._latest:
            self._latest = {epoch: self._shuffled(epoch)}
        return self._latest[epoch][batch]


@dataclass(frozen=True)
class NeuralMember:
    name: str  # "encoder" or "adfm"
    encoder: UserEncoder
    network: Network

    @classmethod
    def fit(cls, name: str, encoder: UserEncoder, fold: Fold, result: ModelResult) -> tuple[Self, ModelResult]:
        """On a final fold, `result` says where validation stopped. Otherwise it is returned with that filled in."""
        config = fold.config
        coded = encoder.coded(fold.log)
        settings = config.adfm if name == "adfm" else config.finetune
        inputs = _inputs(name, encoder, coded, fold.examples)
        fitted = np.flatnonzero(fold.fitted)
        y = fold.y.astype(np.float32)
        valid = np.flatnonzero(fold.valid)
        torch.manual_seed(config.seed)
        network = _build(name, encoder, fold.spec, len(inputs.names)).to(best_device())
        network.calibrate(inputs[fitted[:: len(fitted) // CALIBRATION_ROWS + 1]].numbers, y[fitted])
        batches = Batches(inputs.rows[fitted].distinct_histories()[1], settings.batch_size, config.seed)
        by_epochs = max(math.ceil(settings.epochs * batches.an_epoch), settings.steps // 5)
        steps = network.steps_for(min(settings.steps, by_epochs))

        # These two may be sent to other machines, so they hold on to no more than they need.
        def loss_at(step: int, rng: np.random.Generator, part: Part) -> Tensor:
            rows = fitted[batches[step][part(len(batches[step]))]]
            return network.loss(coded, inputs[rows], tensor(y[rows], network), step, rng)

        def validate() -> float:
            return auc_or_chance(y[valid], network.predict(coded, inputs, valid))

        stop_share = result.chosen.get("stop_share", 1)
        plan = Plan(f"fitting {result.name}", config.seed, steps, settings.learning_rate, fold.checkpoints, stop_share)
        progress = train_anywhere(Job(network, loss_at, None if fold.final else validate, network.trained_at), plan)
        curves = result.curves | {"train_loss": progress.loss_curve, "valid_auc": progress.valid_auc}
        chosen = {"stop_share": progress.best_step / steps}
        return cls(name, encoder, network), result.model_copy(update={"curves": curves, "chosen": chosen})

    @property
    def shared_encoder(self) -> UserEncoder:
        """The encoder that others get: the pretrained one or, if there was no pretraining, the fitted one."""
        info = self.encoder.info
        if isinstance(self.network, Ranker) and not info.config.terms(info.candidate):
            return replace(self.encoder, network=self.network.encoder)
        return self.encoder

    def predict(self, coded: CodedLog, examples: Examples) -> np.ndarray:
        return self.network.predict(coded, _inputs(self.name, self.encoder, coded, examples))

    def held_out_logits(self, fold: Fold) -> np.ndarray:
        return fold.held_out(self.predict(self.encoder.coded(fold.log), fold.examples[fold.later]))

    def save(self, folder: Path) -> None:
        save_file(self.network.state_dict(), folder / f"member-{self.name}.safetensors")

    @classmethod
    def load(cls, name: str, encoder: UserEncoder, spec: FeatureSpec, folder: Path) -> Self:
        weights = load_file(folder / f"member-{name}.safetensors")
        network = _build(name, encoder, spec, len(weights["tabular.unit"]))
        network.load_state_dict(weights)
        return cls(name, encoder, network.to(best_device()))
