"""The one training loop: it owns the optimiser, the schedule and the checkpoint."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim.adamw import adamw
from tqdm import tqdm

from ugl.models.layers import best_device
from ugl.schema.errors import UglError
from ugl.schema.results import ModelResult

CHECKPOINT_SECONDS, VALIDATIONS, CURVE_POINTS, WEIGHT_DECAY = 10.0, 5, 30, 0.05


class DivergedError(UglError):
    pass


@contextmanager
def failing_alone(result: ModelResult, out: Path) -> Iterator[None]:
    """A model that diverges is recorded as failed, and the run goes on without it."""
    try:
        yield
    except DivergedError as error:
        logging.getLogger(__name__).warning("%s failed. %s", result.name, error)
        result.model_copy(update={"failure": str(error)}).write(out)


@dataclass(frozen=True)
class Plan:
    name: str
    seed: int
    steps: int
    learning_rate: float
    checkpoints: Path | None = None
    stop_share: float = 1.0
    """How far along the schedule to go: a refit stops where validation found the best model."""


@dataclass
class Progress:
    step: int = 0
    losses: list[float] = field(default_factory=list)
    valid_auc: list[tuple[int, float]] = field(default_factory=list)

    @property
    def best_step(self) -> int:
        return max(self.valid_auc, key=lambda point: point[::-1])[0] if self.valid_auc else self.step

    @property
    def loss_curve(self) -> list[tuple[int, float]]:
        parts = np.array_split(np.arange(self.step), min(self.step, CURVE_POINTS)) if self.step else []
        return [(int(part[-1]) + 1, float(np.take(self.losses, part).mean())) for part in parts]


def _save(path: Path, tensors: dict[str, Tensor], progress: Progress) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path.with_suffix(".partial"), {"progress": json.dumps(asdict(progress))})
    path.with_suffix(".partial").replace(path)


def _resume(path: Path, tensors: dict[str, Tensor]) -> Progress:
    for name, saved in load_file(path).items():
        tensors[name].copy_(saved)
    with safe_open(path, "pt") as file:
        stored = json.loads(file.metadata()["progress"])
    return Progress(stored["step"], stored["losses"], [tuple(point) for point in stored["valid_auc"]])


def train(
    model: nn.Module,
    loss_at: Callable[[int, np.random.Generator], Tensor],
    plan: Plan,
    validate: Callable[[], float] | None = None,
    trained_at: Callable[[int], list[nn.Parameter]] | None = None,
) -> Progress:
    """Minimise the loss with AdamW. With `validate`, the model is left at its best.

    A step's randomness comes from the seed and its number alone, so a resumed run ends exactly like a whole one.
    """
    device = best_device()
    model.to(device)
    # Once it has freed a block this large, glibc keeps a step's arrays for the next, with no new page faults.
    np.empty(30 * 2**20, np.uint8)
    weights = model.state_dict()
    best = {name: value.clone() for name, value in weights.items()} if validate else {}
    # The functional optimiser keeps its state in plain tensors, and spares each stage the import of torch's compiler.
    moments = {p: (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in model.parameters()}
    tensors = {f"model.{name}": value for name, value in weights.items()}
    tensors |= {f"best.{name}": value for name, value in best.items()}
    tensors |= {f"adam.{name}.{i}": part for name, p in model.named_parameters() for i, part in enumerate(moments[p])}
    path = plan.checkpoints and plan.checkpoints / f"{plan.name}.safetensors"
    progress = _resume(path, tensors) if path and path.exists() else Progress()

    last_step, saved = max(round(plan.steps * plan.stop_share), 1), time.monotonic()
    checks = {math.ceil(plan.steps * (part + 1) / VALIDATIONS) for part in range(VALIDATIONS)}
    steps = range(progress.step, last_step)
    for step in tqdm(steps, plan.name, last_step, leave=False, disable=None, initial=progress.step):
        rng = np.random.default_rng([plan.seed, step])
        torch.default_generator.manual_seed(seed := int(rng.integers(2**62)))
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if not model.training:
            model.train()
        loss = loss_at(step, rng)
        progress.step = step + 1
        progress.losses.append(loss.item())
        if not math.isfinite(progress.losses[-1]):
            raise DivergedError(f"The loss was not finite at step {step + 1} of {plan.name}. Lower its learning_rate.")
        trained = trained_at(step) if trained_at else list(moments)
        gradients = torch.autograd.grad(loss, trained, allow_unused=True)
        used = [(p, g.contiguous(), *moments[p]) for p, g in zip(trained, gradients, strict=True) if g is not None]
        parameters, grads, means, squares, counts = map(list, zip(*used, strict=True))
        rate = plan.learning_rate * min((step + 1) / (1 + plan.steps / 20), 1 - step / plan.steps)
        with torch.no_grad():
            adamw(
                parameters, grads, means, squares, [], counts, fused=True, amsgrad=False, maximize=False,
                lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=WEIGHT_DECAY,
            )  # fmt: skip
        if validate and progress.step in checks:
            progress.valid_auc.append((progress.step, validate()))
            if progress.best_step == progress.step:
                for name, value in weights.items():
                    best[name].copy_(value)
        if path and (time.monotonic() - saved > CHECKPOINT_SECONDS or progress.step == last_step):
            _save(path, tensors, progress)
            saved = time.monotonic()
    if validate:
        model.load_state_dict(best)
    if not all(value.isfinite().all() for value in weights.values()):
        raise DivergedError(f"The weights of {plan.name} are not finite. Lower its learning_rate.")
    return progress
