"""The scorer's neural members, the fine-tuned encoder and ADFM: built, fitted and stored."""

import copy
import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ugl.encoding.user_encoder import UserEncoder
from ugl.encoding.vocabulary import CodedLog
from ugl.features.examples import Examples
from ugl.features.matrix import FeatureSpec
from ugl.models.adfm import Adfm
from ugl.models.devices import best_device, device_of, in_batches, ready, to_device
from ugl.models.ranker import Network, Ranker, SummaryRanker
from ugl.schema.results import ModelResult
from ugl.scoring.batches import Batches, network_input
from ugl.scoring.encoded import Encoded
from ugl.scoring.members import Fitted
from ugl.scoring.training_set import TrainingSet
from ugl.training.distributed import train_anywhere
from ugl.training.loop import Job, Part, Plan, Progress

CALIBRATION_ROWS = 20_000
ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class NeuralMember:
    name: str  # "encoder" or "adfm"
    network: Network

    def logits(self, encoded: Encoded) -> np.ndarray:
        return _predict(self.network, encoded.coded, encoded.inputs(self.name))

    def contributions(self, encoded: Encoded) -> np.ndarray:
        """Of a number, the slope times its distance from the mean. Of a category, the change from an unknown one."""
        inputs = encoded.inputs(self.name)
        parts = (inputs[first : first + ROWS_AT_ONCE] for first in range(0, len(inputs), ROWS_AT_ONCE))
        own, slopes = map(np.vstack, zip(*(self._by_slope(encoded.coded, part) for part in parts), strict=True))
        by_name = dict(zip(inputs.names, own.T, strict=False))
        if (summary := encoded.encoder.summary) and isinstance(self.network, SummaryRanker):
            for name, column in summary.contributions(encoded.coded, inputs.rows, slopes[:, -summary.network.width :]):
                by_name[name] = by_name.get(name, 0) + column
        columns = []
        logits = self.logits(encoded) if inputs.categories.size else 0
        for place in range(inputs.categories.shape[1]):
            unknown = replace(inputs, categories=inputs.categories * (np.arange(inputs.categories.shape[1]) != place))
            columns.append(logits - _predict(self.network, encoded.coded, unknown))
        return np.column_stack(
            [*columns, *(by_name.get(name, np.zeros(len(inputs))) for name in encoded.examples.names)]
        )

    def _by_slope(self, coded: CodedLog, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """What each feature's scaled value and its being missing add, and the slope of each raw number."""
        rows, histories = network_input(self.network.eval(), coded, examples)
        numbers = rows.numbers.clone().requires_grad_()
        scaled: list[Tensor] = []
        with self.network.tabular.linear.register_forward_pre_hook(lambda _, inputs: scaled.extend(inputs)):
            total = self.network(rows._replace(numbers=numbers), histories).sum()
        of_scaled, slopes = torch.autograd.grad(total, [scaled[0], numbers])
        values, gaps = (of_scaled * scaled[0].detach())[:, :-1].chunk(2, 1)
        return (values + gaps).cpu().numpy(), slopes.cpu().numpy()

    def save(self, folder: Path) -> None:
        save_file(self.network.state_dict(), folder / f"member-{self.name}.safetensors")

    @classmethod
    def load(cls, name: str, encoder: UserEncoder, spec: FeatureSpec, folder: Path) -> Self:
        weights = load_file(folder / f"member-{name}.safetensors")
        network = _build(name, encoder, spec, len(weights["tabular.unit"]))
        # A part that an earlier format lacks keeps its initial zeros, which switch it off.
        network.load_state_dict(network.state_dict() | weights)
        return cls(name, network.to(best_device()))


class Fit:
    """One network on one encoder, whose config also has the network's settings."""

    def __init__(self, name: str, encoded: Encoded, rows: TrainingSet, fitted: np.ndarray) -> None:
        encoder = encoded.encoder
        config = encoder.info.config
        settings = config.adfm if name == "adfm" else config.finetune
        self.coded = encoded.coded
        self.inputs = encoded.inputs(name)
        self.y = rows.y.clip(0).astype(np.float32)
        self.target = rows.target
        self.fitted = fitted
        torch.manual_seed(config.seed)
        has_own_path = name == "encoder" and encoder.summary
        features = len(self.inputs.names) - (encoder.width if has_own_path else 0)
        network = _build(name, encoder, rows.spec, features).to(best_device())
        network.is_amount = rows.data.task.definition.is_amount
        sample = self.inputs[fitted[:: len(fitted) // CALIBRATION_ROWS + 1]].numbers
        network.calibrate(to_device(sample, best_device()), to_device(self.y[fitted], best_device()))
        self.member = NeuralMember(name, network)
        self.batches = Batches(self.inputs.rows[fitted].distinct_histories()[1], settings.batch_size, config.seed)
        by_epochs = max(math.ceil(settings.epochs * self.batches.an_epoch), settings.steps // 5)
        steps = network.steps_for(min(settings.steps, by_epochs))
        self.plan = Plan(f"fitting {name}", config.seed, steps, settings.learning_rate)

    def logits(self, which: np.ndarray) -> np.ndarray:
        return _predict(self.member.network, self.coded, self.inputs, which)

    def run(self, checkpoints: Path | None = None, valid: np.ndarray | None = None, stop_share: float = 1) -> Progress:
        """With `valid` rows, the network is left at the step that did best on them."""
        validate = None if valid is None else lambda: self.target.quality(self.y[valid], self.logits(valid))
        network = self.member.network
        plan = replace(self.plan.as_far_as(stop_share), checkpoints=checkpoints)
        return train_anywhere(Job(network, self._loss_at, validate, network.trained_at), plan)

    def _loss_at(self, step: int, rng: np.random.Generator, part: Part) -> Tensor:
        network = self.member.network
        batch = self.batches[step]
        which = self.fitted[batch[part(len(batch))]]
        y = to_device(self.y[which], device_of(network))
        return network.loss(*network_input(network, self.coded, self.inputs[which], rng), y, step)


def fit_network(
    name: str,
    encoded: tuple[Encoded, Encoded],
    rows: TrainingSet,
    result: ModelResult,
    out: Fitted,
    checkpoints: Path | None = None,
) -> None:
    """On the first encoder, validation chooses where to stop. On the second, the refit learns as much."""
    started = datetime.now(UTC)
    first = Fit(name, encoded[0], rows, rows.train)
    progress = first.run(checkpoints and checkpoints / "first", valid=rows.valid)
    valid_logits = first.logits(rows.valid)
    stop_share = progress.best_step / first.plan.steps
    del first

    final = Fit(name, encoded[1], rows, rows.before_test)
    final.run(checkpoints and checkpoints / "final", stop_share=stop_share)
    curves = {"train_loss": progress.loss_curve, f"valid_{rows.target.metric}": progress.valid_auc}
    result = result.model_copy(update={"started": started, "curves": curves, "chosen": {"stop_share": stop_share}})
    out.write(rows, result, valid_logits, final.logits(rows.test), final.member)


def _build(name: str, encoder: UserEncoder, spec: FeatureSpec, numbers: int) -> Network:
    config = encoder.info.config
    vocabulary = encoder.vocabulary
    if name == "adfm":
        return Adfm(vocabulary.size, 1 + len(vocabulary.levels), numbers, spec.category_sizes, config.adfm)
    shape = copy.deepcopy(encoder.network), numbers, spec.category_sizes, config.finetune.frozen
    return SummaryRanker(*shape, encoder.width) if encoder.summary else Ranker(*shape)


def _predict(network: Network, coded: CodedLog, examples: Examples, which: np.ndarray | None = None) -> np.ndarray:
    which = np.arange(len(examples)) if which is None else which
    # By history, so that rows which share one share its encoding.
    order = np.argsort(examples.rows[which].distinct_histories()[1], kind="stable")
    ordered = which[order]

    def infer(part: slice) -> Tensor:
        return network(*network_input(network, coded, examples[ordered[part]]))

    ready(network)
    logits = np.empty(len(which), np.float32)
    if len(which):
        logits[order] = in_batches(infer, len(which), ROWS_AT_ONCE)
    return logits
